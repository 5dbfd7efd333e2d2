/* What an origin asks of a target. A command is a notice, and a target obeys each origin in order.
 *
 * The shape of the target's datatype and then the operand follow the command, each if it fits the
 * notice. What does not fit is a message with TAG_TO_TARGET. A command that takes bytes is answered
 * by one with TAG_TO_ORIGIN, which is empty if the access was refused. */
#pragma once

#include "pml/pml.h"
#include "rma/combine.h"

enum command_kind {
    COMMAND_PUT,
    COMMAND_GET,
    COMMAND_ACCUMULATE,
    COMMAND_LOCK_SHARED, /* later commands wait until the lock is granted */
    COMMAND_LOCK_EXCLUSIVE,
    COMMAND_FLUSH, /* these two wait for all earlier ones, and take a struct refusal */
    COMMAND_UNLOCK,
};

struct command {
    uint64_t window;      /* the target's handle */
    uint64_t offset;      /* from the window's base */
    uint64_t shape_bytes; /* 0: the bytes lie side by side */
    uint64_t given, taken;
    int32_t origin;
    struct arithmetic arithmetic;
    uint64_t kind;
};

/* The first access without an answer that the target has refused since the last flush. */
struct refusal {
    int64_t status;
    uint64_t offset;
};

enum { COMMAND_ROOM = NOTICE_MAX_BYTES - sizeof(struct command) };

static inline bool command_carries_shape(const struct command *command)
{
    return command->shape_bytes <= COMMAND_ROOM;
}

static inline bool command_carries_operand(const struct command *command)
{
    return command->shape_bytes + command->given <= COMMAND_ROOM;
}
