/* Solves A x = b by conjugate gradients, for a symmetric positive definite A. It takes b such that
 * the answer is all ones, and prints how close it came.
 *
 *     cd examples/solver && mpicc -O2 solver.c matrix.c market.c -o solver -lm
 *     mpirun -n 4 ./solver [FILE.mtx | --poisson SIDE] [--iterations N] */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matrix.h"

enum { MAX_SIDE = 46340 }; /* its square fits an int */
static const double TOLERANCE = 1e-10;

int rank, size;
static char error[1024];

/* Whether any rank has an error. The first that has one prints it. */
static bool anyone_failed(void)
{
    int first = *error ? rank : size;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (first == rank)
        fprintf(stderr, "solver: %s\n", error);
    return first < size;
}

/* The five-point Laplacian on a square grid. */
static void make_poisson(struct matrix *a, int side)
{
    matrix_start(a, side * side);
    for (int row = a->first; row < a->first + a->rows; row++) {
        matrix_add(a, row, row, 4);
        if (row % side > 0)
            matrix_add(a, row, row - 1, -1);
        if (row % side < side - 1)
            matrix_add(a, row, row + 1, -1);
        if (row >= side)
            matrix_add(a, row, row - side, -1);
        if (row < a->order - side)
            matrix_add(a, row, row + side, -1);
    }
}

static double dot(const struct matrix *a, const double *x, const double *y)
{
    double sum = 0;
    for (int i = 0; i < a->rows; i++)
        sum += x[i] * y[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* Dividing by the diagonal speeds convergence: it is Jacobi's preconditioner. */
static double *inverse_diagonal(const struct matrix *a)
{
    double *diagonal = vector_new(a);
    for (size_t i = 0; i < a->entry_count; i++)
        if (a->entries[i].row == a->entries[i].column)
            diagonal[a->entries[i].row] += a->entries[i].value;
    for (int i = 0; i < a->rows; i++) {
        if (diagonal[i] <= 0 && !*error)
            snprintf(error, sizeof error,
                     "the matrix is not positive definite: row %d has %g on the diagonal",
                     a->first + i + 1, diagonal[i]);
        diagonal[i] = 1 / diagonal[i];
    }
    return diagonal;
}

/* If A is symmetric, then u . A v = v . A u for any u and v. */
static void check_symmetry(const struct matrix *a)
{
    double *u = vector_new(a), *v = vector_new(a), *au = vector_new(a), *av = vector_new(a);
    for (int i = 0; i < a->rows; i++) {
        u[i] = sin(a->first + i + 1.0);
        v[i] = cos(pow(a->first + i, 1.5));
    }
    matrix_multiply(a, u, au);
    matrix_multiply(a, v, av);
    if (fabs(dot(a, u, av) - dot(a, v, au)) > TOLERANCE * sqrt(dot(a, u, u) * dot(a, av, av)))
        snprintf(error, sizeof error, "the matrix is not symmetric");
    free(u);
    free(v);
    free(au);
    free(av);
}

/* Starts from x = 0, and returns the number of iterations. */
static int iterate(const struct matrix *a, const double *scale, const double *b, double *x,
                   int most)
{
    double *r = vector_new(a), *z = vector_new(a), *p = vector_new(a), *ap = vector_new(a);
    memcpy(r, b, a->rows * sizeof *r);
    double goal = TOLERANCE * TOLERANCE * dot(a, b, b), previous = INFINITY;
    int done = 0;
    for (; done < most && dot(a, r, r) > goal; done++) {
        for (int i = 0; i < a->rows; i++)
            z[i] = scale[i] * r[i];
        double rz = dot(a, r, z);
        for (int i = 0; i < a->rows; i++)
            p[i] = z[i] + rz / previous * p[i];
        matrix_multiply(a, p, ap);
        double curvature = dot(a, p, ap);
        if (!(curvature > 0))
            break;
        for (int i = 0; i < a->rows; i++) {
            x[i] += rz / curvature * p[i];
            r[i] -= rz / curvature * ap[i];
        }
        previous = rz;
    }
    if (!(goal > 0 && isfinite(goal)) || (done < most && dot(a, r, r) > goal))
        snprintf(error, sizeof error, "the matrix is not positive definite, or out of range");
    free(r);
    free(z);
    free(p);
    free(ap);
    return done;
}

static void report(const struct matrix *a, const double *b, double *x, int iterations)
{
    double *r = vector_new(a), worst = 0;
    matrix_multiply(a, x, r);
    for (int i = 0; i < a->rows; i++) {
        r[i] = b[i] - r[i];
        worst = fmax(worst, fabs(x[i] - 1));
    }
    double residual = sqrt(dot(a, r, r) / dot(a, b, b));
    MPI_Allreduce(MPI_IN_PLACE, &worst, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d unknowns, %d iterations: relative residual %.9e, largest error %.2e\n", a->order,
               iterations, residual, worst);
    free(r);
}

static bool solve(struct matrix *a, int most_iterations)
{
    matrix_finish(a);
    double *scale = inverse_diagonal(a), *x = vector_new(a), *b = vector_new(a);
    for (size_t i = 0; i < a->entry_count; i++)
        b[a->entries[i].row] += a->entries[i].value;
    check_symmetry(a);
    bool solved = !anyone_failed();
    if (solved) {
        int iterations = iterate(a, scale, b, x, most_iterations);
        solved = !anyone_failed();
        if (solved)
            report(a, b, x, iterations);
    }
    free(scale);
    free(x);
    free(b);
    return solved;
}

static int parse_option(char **words, int most)
{
    char *rest = NULL;
    long number = words[1] ? strtol(words[1], &rest, 10) : 0;
    if (number < 1 || number > most || *rest)
        snprintf(error, sizeof error, "%s takes a whole number from 1 to %d", words[0], most);
    return (int)number;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const char *path = NULL;
    int side = 0, most_iterations = 10000;
    for (int i = 1; i < argc && !*error; i++) {
        if (!strcmp(argv[i], "--iterations"))
            most_iterations = parse_option(&argv[i++], INT_MAX);
        else if (!strcmp(argv[i], "--poisson") && !path)
            side = parse_option(&argv[i++], MAX_SIDE);
        else if (argv[i][0] != '-' && !path && !side)
            path = argv[i];
        else
            snprintf(error, sizeof error, "usage: [FILE.mtx | --poisson SIDE] [--iterations N]");
    }

    struct matrix a = {0};
    if (!*error && path)
        matrix_read(&a, path, error, sizeof error);
    else if (!*error)
        make_poisson(&a, side ? side : 100);
    bool solved = !anyone_failed() && solve(&a, most_iterations);
    matrix_free(&a);
    MPI_Finalize();
    return solved ? 0 : 1;
}
