/* A square sparse matrix whose rows are divided among the ranks in blocks. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

struct entry {
    int row, column;
    double value;
};

struct matrix {
    int order;       /* rows in all */
    int first, rows; /* ours */
    /* Ours, in any order; repeats add up. After matrix_finish, rows count from `first`, and
     * columns are places in a vector from vector_new. */
    struct entry *entries;
    size_t entry_count, capacity;

    /* The halo: other ranks' elements that our rows touch. Counts and starts are by rank. */
    int halo_size, *receive_counts, *receive_starts;
    int send_size, *send_counts, *send_starts, *send_rows;
    double *send_values;
    MPI_Request *requests;
};

extern int rank, size;

/* Zeroed. Ends the job if there is no memory. */
void *allocate(size_t count, size_t bytes);

/* All ranks start a matrix, add entries (those of others' rows are dropped) and finish it. */
void matrix_start(struct matrix *matrix, int order);
void matrix_add(struct matrix *matrix, int row, int column, double value);
void matrix_finish(struct matrix *matrix);
void matrix_free(struct matrix *matrix);

/* Our elements of a vector, followed by room for the halo. */
double *vector_new(const struct matrix *matrix);

/* y = A x. Fills in the halo of x. */
void matrix_multiply(const struct matrix *matrix, double *x, double *y);

/* Starts a matrix and adds the entries of a Matrix Market file, or says in `error` why not. */
bool matrix_read(struct matrix *matrix, const char *path, char *error, size_t room);
