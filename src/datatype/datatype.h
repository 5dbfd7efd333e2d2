/* A datatype: where the bytes of one element lie in memory, and what they mean. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/handle.h"
#include "datatype/element.h"
#include "datatype/layout.h"

/* A stretch of a type's signature. Never empty. */
struct part {
    int64_t count;
    struct datatype *type; /* retained */
};

/* The call that made a type, which an API keeps so that users can decode the type. One block from
 * malloc, which the type owns, as it does a reference to each of `types`. */
struct recipe {
    int combiner;
    int64_t integer_count, address_count, large_count, type_count;
    struct datatype **types;
    int64_t numbers[]; /* the integers, then the addresses, then the large counts */
};

struct datatype {
    int64_t size; /* of one element, packed */
    int64_t lower_bound, extent;
    int64_t true_lower_bound, true_extent;
    bool contiguous; /* any number of elements is one run, from true_lower_bound on */
    bool committed;
    bool predefined;
    bool resized;   /* the bounds come from markers, and not from the data */
    int references; /* not counted if predefined */

    /* If the type is made of one predefined type only: that type, and how it is represented. */
    struct datatype *basic;
    enum element element;
    enum family family;

    struct layout layout;
    int alignment;
    int depth; /* of nesting */

    /* The signature. A basic type has no parts, and a pair has two. */
    struct part *parts;
    int64_t part_count;
    int64_t basic_count; /* of basic elements in one element */
    int64_t external_size;

    const char *name; /* of a predefined type, as the standard gives it; otherwise NULL */
    struct recipe *recipe;
    struct dressing dressing; /* the handle is freed with the type */
    int handle_users;         /* see datatype_show_handle */
};

enum predefined_datatype {
#define BASIC(prefix, name, ...) TYPE_##name,
#define PAIR(name, ...) TYPE_##name,
#include "datatype/predefined.def"
#undef BASIC
#undef PAIR
    PREDEFINED_DATATYPES
};

/* Ready without any start-up. */
extern INTERNAL struct datatype predefined_datatypes[PREDEFINED_DATATYPES];

#define datatype_byte (&predefined_datatypes[TYPE_BYTE])
#define datatype_int (&predefined_datatypes[TYPE_INT])
#define datatype_int64 (&predefined_datatypes[TYPE_INT64_T])
#define datatype_uint64 (&predefined_datatypes[TYPE_UINT64_T])
#define datatype_float (&predefined_datatypes[TYPE_FLOAT])
#define datatype_double (&predefined_datatypes[TYPE_DOUBLE])

void datatype_destroy(struct datatype *type);

static inline void datatype_retain(struct datatype *type)
{
    if (!type->predefined)
        type->references++;
}

static inline void datatype_release(struct datatype *type)
{
    if (!type->predefined && --type->references == 0)
        datatype_destroy(type);
}

/* A derived type's handle finds it only between these calls, which nest: from its creation until
 * the user frees it, and again while a user's operator works on it. */
void datatype_show_handle(struct datatype *type);
void datatype_hide_handle(struct datatype *type);

/* How many basic elements make up the first `bytes` of a stream of `type`; -1 if that cuts one. */
int64_t datatype_elements_in(const struct datatype *type, int64_t bytes);

/* The inverse. ERR_COUNT if no stream of `type` has so many. */
enum status datatype_bytes_of(const struct datatype *type, int64_t elements, int64_t *bytes);

/* Memory for `count` elements, with a C structure's padding, which a user's operator may write.
 * The buffer's address lies `origin` bytes from its start. Both are multiples of CACHE_LINE, and
 * `bytes` stops at 2^56, which no allocation gets, so that callers can add several. */
struct datatype_room {
    size_t bytes;
    int64_t origin;
};

struct datatype_room datatype_room(const struct datatype *type, int64_t count);
