/* MPI_Dims_create, against a search of every shape. */
#include <limits.h>
#include <stddef.h>

#include "support/harness.h"

/* The least difference between the first and the last of `count` falling factors of `rest`. */
static int least_spread(int rest, int count, int first, int previous)
{
    if (count == 0)
        return rest == 1 ? first - previous : INT_MAX;
    int least = INT_MAX;
    for (int factor = 1; factor <= previous && factor <= rest; factor++) {
        if (rest % factor)
            continue;
        int spread = least_spread(rest / factor, count - 1, first ? first : factor, factor);
        least = spread < least ? spread : least;
    }
    return least;
}

/* Returns the spread. */
static int check_shape(int nodes, int count)
{
    int dims[100] = {0};
    long long product = 1;
    CHECK_OK(MPI_Dims_create(nodes, count, dims));
    for (int i = 0; i < count; i++) {
        CHECK(dims[i] > 0 && (i == 0 || dims[i] <= dims[i - 1]));
        product *= dims[i];
    }
    CHECK_EQUAL(product, nodes);
    return dims[0] - dims[count - 1];
}

TEST(dimensions_are_as_close_as_can_be)
{
    for (int nodes = 1 + world_rank; nodes <= 1500; nodes += world_size)
        for (int count = 1; count <= 5; count++)
            CHECK_EQUAL(check_shape(nodes, count), least_spread(nodes, count, 0, nodes));
}

TEST(any_int_has_a_shape)
{
    CHECK_EQUAL(check_shape(INT_MAX, 3), INT_MAX - 1); /* a prime */
    CHECK_EQUAL(check_shape(46337 * 46337, 2), 0);
    CHECK_EQUAL(check_shape(1000 * 1000 * 1000, 3), 0);
    CHECK_EQUAL(check_shape(1 << 30, 30), 0);
    CHECK_EQUAL(check_shape(1 << 30, 100), 1);
    CHECK_EQUAL(check_shape(2095133040, 40), 18); /* has the most divisors, and a factor of 19 */
}

TEST(given_dimensions_stay)
{
    int dims[] = {0, 2, 0, 7};
    CHECK_OK(MPI_Dims_create(168, 4, dims));
    CHECK(dims[0] == 4 && dims[1] == 2 && dims[2] == 3 && dims[3] == 7);
    CHECK_OK(MPI_Dims_create(168, 4, dims));
    CHECK_OK(MPI_Dims_create(1, 0, NULL));
    CHECK_ERROR(MPI_Dims_create(336, 4, dims), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){-1, 0}), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Dims_create(0, 1, (int[]){0}), MPI_ERR_ARG);
}
