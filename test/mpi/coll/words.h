/* What the trials send: 32-bit words, the datatypes that lay them out, and operators on them. */
#pragma once

#include <stdint.h>

#include "support/harness.h"

/* Element e has its word i at e * extent + offsets[i], counted in words from the buffer's address.
 * Offsets lie from -MARGIN to before extent + MARGIN. */
struct layout {
    int words, extent;
    int offsets[6];
};

enum { LAYOUTS = 7, MARGIN = 4 };

/* The first is a plain word. */
extern const struct layout layouts[LAYOUTS];
MPI_Datatype layout_type(const struct layout *layout);

enum word_op { WORD_SUM, WORD_MAX, WORD_USER_COMMUTING, WORD_USER_ORDERED, WORD_OPS };

MPI_Op word_op_handle(enum word_op op);
uint32_t word_combine(enum word_op op, uint32_t left, uint32_t right);

/* Make and free the handles. */
void words_open(void);
void words_close(void);
