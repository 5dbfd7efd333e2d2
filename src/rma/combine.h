/* The arithmetic of accumulates, wherever it is done. */
#pragma once

#include "datatype/buffer.h"
#include "datatype/op.h"
#include "rma/locks.h"

/* Users' operators are not allowed, so their place is free. The operand is then the new value,
 * followed by the one to compare with. */
#define OP_COMPARE_AND_SWAP OP_USER

/* An operator on a predefined type, in terms that mean the same in any process. */
struct arithmetic {
    uint8_t op;           /* enum op_kind */
    uint8_t value, index; /* enum predefined_datatype; `index` only for a pair */
    bool pair;
};

struct arithmetic arithmetic_of(enum op_kind op, const struct datatype *basic);

/* Each buffer may be of any layout and kind of memory. */
struct combination {
    struct arithmetic arithmetic;
    const struct buffer *target, *operand, *result;
    size_t given, taken; /* bytes of the operand, and of the target's old values; either may be 0 */
};

/* Under the latch of `locks`, unless that is NULL. Only taking the latch can fail. */
enum status combine(const struct combination *what, struct locks *locks, struct team *team);
