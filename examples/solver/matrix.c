/* The distributed matrix, and the halo exchange in its product with a vector. */
#include "matrix.h"

#include <stdio.h>
#include <stdlib.h>

static void *or_abort(void *memory)
{
    if (memory)
        return memory;
    fprintf(stderr, "solver: rank %d is out of memory\n", rank);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *allocate(size_t count, size_t bytes)
{
    return or_abort(calloc(count ? count : 1, bytes));
}

static int first_row(const struct matrix *matrix, int owner)
{
    return (int)((long long)matrix->order * owner / size);
}

static bool is_ours(const struct matrix *matrix, int row)
{
    return row >= matrix->first && row - matrix->first < matrix->rows;
}

void matrix_start(struct matrix *matrix, int order)
{
    *matrix = (struct matrix){.order = order};
    matrix->first = first_row(matrix, rank);
    matrix->rows = first_row(matrix, rank + 1) - matrix->first;
}

void matrix_add(struct matrix *matrix, int row, int column, double value)
{
    if (!is_ours(matrix, row))
        return;
    if (matrix->entry_count == matrix->capacity) {
        matrix->capacity = 2 * matrix->capacity + 1024;
        matrix->entries =
            or_abort(realloc(matrix->entries, matrix->capacity * sizeof *matrix->entries));
    }
    matrix->entries[matrix->entry_count++] = (struct entry){row, column, value};
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Returns the halo's columns in order, and renumbers the entries. */
static int *find_halo(struct matrix *matrix)
{
    int *halo = allocate(matrix->entry_count, sizeof *halo);
    size_t count = 0;
    for (size_t i = 0; i < matrix->entry_count; i++)
        if (!is_ours(matrix, matrix->entries[i].column))
            halo[count++] = matrix->entries[i].column;
    qsort(halo, count, sizeof *halo, ascending);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || halo[i] != halo[i - 1])
            halo[matrix->halo_size++] = halo[i];

    for (size_t i = 0; i < matrix->entry_count; i++) {
        struct entry *entry = &matrix->entries[i];
        int *place = bsearch(&entry->column, halo, matrix->halo_size, sizeof *halo, ascending);
        entry->row -= matrix->first;
        entry->column = place ? matrix->rows + (int)(place - halo) : entry->column - matrix->first;
    }
    return halo;
}

static int *starts_of(const int *counts)
{
    int *starts = allocate(size + 1, sizeof *starts);
    for (int i = 0; i < size; i++)
        starts[i + 1] = starts[i] + counts[i];
    return starts;
}

/* Each rank knows which elements it needs, and tells their owners. */
void matrix_finish(struct matrix *matrix)
{
    int *halo = find_halo(matrix);
    matrix->receive_counts = allocate(size, sizeof(int));
    matrix->send_counts = allocate(size, sizeof(int));
    for (int i = 0, owner = 0; i < matrix->halo_size; i++) {
        while (halo[i] >= first_row(matrix, owner + 1))
            owner++;
        matrix->receive_counts[owner]++;
    }
    MPI_Alltoall(matrix->receive_counts, 1, MPI_INT, matrix->send_counts, 1, MPI_INT,
                 MPI_COMM_WORLD);

    matrix->receive_starts = starts_of(matrix->receive_counts);
    matrix->send_starts = starts_of(matrix->send_counts);
    matrix->send_size = matrix->send_starts[size];
    matrix->send_rows = allocate(matrix->send_size, sizeof(int));
    matrix->send_values = allocate(matrix->send_size, sizeof(double));
    matrix->requests = allocate(2 * (size_t)size, sizeof(MPI_Request));
    MPI_Alltoallv(halo, matrix->receive_counts, matrix->receive_starts, MPI_INT, matrix->send_rows,
                  matrix->send_counts, matrix->send_starts, MPI_INT, MPI_COMM_WORLD);
    free(halo);
}

void matrix_free(struct matrix *matrix)
{
    free(matrix->entries);
    free(matrix->receive_counts);
    free(matrix->receive_starts);
    free(matrix->send_counts);
    free(matrix->send_starts);
    free(matrix->send_rows);
    free(matrix->send_values);
    free(matrix->requests);
}

double *vector_new(const struct matrix *matrix)
{
    return allocate((size_t)matrix->rows + matrix->halo_size, sizeof(double));
}

static void exchange_halo(const struct matrix *matrix, double *x)
{
    for (int i = 0; i < matrix->send_size; i++)
        matrix->send_values[i] = x[matrix->send_rows[i] - matrix->first];

    MPI_Request *request = matrix->requests;
    for (int peer = 0; peer < size; peer++) {
        if (matrix->receive_counts[peer])
            MPI_Irecv(x + matrix->rows + matrix->receive_starts[peer], matrix->receive_counts[peer],
                      MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, request++);
        if (matrix->send_counts[peer])
            MPI_Isend(matrix->send_values + matrix->send_starts[peer], matrix->send_counts[peer],
                      MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, request++);
    }
    MPI_Waitall((int)(request - matrix->requests), matrix->requests, MPI_STATUSES_IGNORE);
}

void matrix_multiply(const struct matrix *matrix, double *x, double *y)
{
    exchange_halo(matrix, x);
    for (int i = 0; i < matrix->rows; i++)
        y[i] = 0;
    for (size_t i = 0; i < matrix->entry_count; i++) {
        const struct entry *entry = &matrix->entries[i];
        y[entry->row] += entry->value * x[entry->column];
    }
}
