/* Data representations: how numbers are written in a file. */
#pragma once

#include "datatype/buffer.h"

struct datarep {
    const char *name;

    /* Both are NULL if the file holds the bytes of memory. They may drop the runtime lock. */

    /* The bytes of a basic type in the file. */
    enum status (*measure)(struct datarep *datarep, struct datatype *basic, int64_t *bytes);

    /* Converts the first `items` basic elements of `buffer`. `packed` has room for all of it. */
    enum status (*convert)(struct datarep *datarep, bool writing, const struct buffer *buffer,
                           int64_t items, char *packed);

    struct datarep *next;
};

extern INTERNAL struct datarep datarep_native;

/* NULL if there is none. */
struct datarep *datarep_find(const char *name);

/* Under a new name, for good. */
void datarep_register(struct datarep *datarep);

/* The bytes that one element of `type` takes in the file, without its holes. */
enum status datarep_size(struct datarep *datarep, struct datatype *type, int64_t *bytes);

/* How many whole basic elements there are in the first `bytes` of a file's stream of `type`. */
enum status datarep_items_in(struct datarep *datarep, struct datatype *type, int64_t bytes,
                             int64_t *items);
