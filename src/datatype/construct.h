/* Derived datatypes. Each constructor checks its arguments, and gives a type that has one
 * reference and is not committed. Displacements and strides are in bytes. */
#pragma once

#include "datatype/datatype.h"

/* Copying and freeing recurse once for each level. */
enum { DATATYPE_MAX_DEPTH = 10000 };

/* `length` elements of `type`, side by side. */
struct block {
    int64_t length, displacement;
    struct datatype *type;
};

enum status datatype_blocks(const struct block *blocks, int64_t count, struct datatype **made);

/* `count` of `block`, `stride` apart. */
enum status datatype_vector(struct block block, int64_t count, int64_t stride,
                            struct datatype **made);

static inline enum status datatype_contiguous(int64_t count, struct datatype *old,
                                              struct datatype **made)
{
    return datatype_vector((struct block){1, 0, old}, count, old->extent, made);
}

enum status datatype_resized(struct datatype *old, int64_t lower_bound, int64_t extent,
                             struct datatype **made);

/* Another type with the same map, committed if `old` is. Its one part is `old`, even if that is
 * empty. It is no deeper than `old`, so do not make an alias of an alias. */
struct datatype *datatype_alias(struct datatype *old);

/* The bytes in `count` extents of `type`. */
enum status datatype_scale(const struct datatype *type, int64_t count, int64_t *bytes);

/* What is taken from one dimension of an array: of its `size` indices, `length` from `start` on,
 * and again every `period` indices until the dimension ends. A period of 0: just once. */
struct slice {
    int64_t size, start, length, period;
};

/* Part of an array of `old`, with the bounds of the whole. The first dimension varies fastest. */
enum status datatype_slices(const struct slice *slices, int dimensions, struct datatype *old,
                            struct datatype **made);
