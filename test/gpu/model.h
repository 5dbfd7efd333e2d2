/* One collective to check: each rank's input, the result by a plain model, and buffers for them.
 * The inputs give the same result in any order. Among reals they include zeroes, infinities and
 * NaN. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
enum number {
    INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64,
    FLOAT8_E4M3, FLOAT8_E5M2, FLOAT16, BFLOAT16, FLOAT32, FLOAT64, NUMBERS
};
/* clang-format on */

enum operation { SUM, PRODUCT, LEAST, GREATEST, AVERAGE, OPERATIONS };
enum collective { ALLREDUCE, REDUCE, BCAST, ALLGATHER, REDUCE_SCATTER, ALLTOALL, COLLECTIVES };

struct example {
    enum number number;
    enum operation operation;
    size_t count;                       /* of the vector, or of a block */
    size_t input_offset, output_offset; /* in bytes, from aligned addresses */
    bool in_place;
    bool host_input, host_output;
    enum collective collective;
    int root;
    bool scaled; /* each rank's input counts example_factor times */
};

struct buffers {
    char *input, *output;
};

size_t number_bytes(enum number number);

uint64_t example_factor(const struct example *example, int rank);

/* The input ends where its allocation does, and the output has guard bytes on both sides. */
struct buffers example_prepare(const struct example *example, int rank, int ranks);

/* In a reduction to a root, only that can be in place. */
bool example_is_in_place(const struct example *example, int rank);

/* Exits, naming the first wrong byte, unless only the output has changed, and rightly. Frees the
 * buffers. */
void example_check(const struct example *example, struct buffers buffers, int rank, int ranks);
