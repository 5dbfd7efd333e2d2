/* The table of predefined datatypes, filled in by the compiler. */
#include "datatype/datatype.h"

_Static_assert(sizeof(long) == 8 && sizeof(wchar_t) == 4, "predefined.def assumes LP64 Linux");

#define COMMON(text, packed, external)                                          \
    .name = text, .size = packed, .external_size = external, .layout.count = 1, \
    .layout.bytes = packed, .committed = true, .predefined = true

#define BASIC(prefix, id, c_type, parts, representation, meaning, external)   \
    [TYPE_##id] = {COMMON(#prefix "_" #id, parts * sizeof(c_type), external), \
                   .extent = parts * sizeof(c_type),                          \
                   .true_extent = parts * sizeof(c_type),                     \
                   .contiguous = true,                                        \
                   .alignment = _Alignof(c_type),                             \
                   .basic = &predefined_datatypes[TYPE_##id],                 \
                   .element = ELEMENT_##representation,                       \
                   .family = FAMILY_##meaning,                                \
                   .basic_count = 1},

/* In every pair, the wider member sets the index's place, the alignment and half the extent. */
#define WIDER(v, i) \
    sizeof(union {  \
        v value;    \
        i index;    \
    })

/* Only a value narrower than its index leaves a gap, and only MPI_SHORT_INT has one. */
static struct layout_list short_int_runs = {
    .references = 1,
    .count = 2,
    .starts = (int64_t[]){0, sizeof(short), sizeof(short) + sizeof(int)},
    .offsets = (int64_t[]){0, sizeof(int)},
};

#define PAIR(id, value, v, index, i, external)                                         \
    [TYPE_##id] = {COMMON("MPI_" #id, sizeof(v) + sizeof(i), external),                \
                   .layout.list = WIDER(v, i) > sizeof(v) ? &short_int_runs : NULL,    \
                   .extent = 2 * WIDER(v, i),                                          \
                   .true_extent = WIDER(v, i) + sizeof(i),                             \
                   .contiguous = 2 * WIDER(v, i) == sizeof(v) + sizeof(i),             \
                   .alignment = WIDER(v, i),                                           \
                   .basic = &predefined_datatypes[TYPE_##id],                          \
                   .family = FAMILY_PAIR,                                              \
                   .parts = (struct part[]){{1, &predefined_datatypes[TYPE_##value]},  \
                                            {1, &predefined_datatypes[TYPE_##index]}}, \
                   .part_count = 2,                                                    \
                   .basic_count = 2},

struct datatype predefined_datatypes[PREDEFINED_DATATYPES] = {
#include "datatype/predefined.def"
};
