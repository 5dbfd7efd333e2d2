/* The last calls that the application made. An entry point brackets its work, under the runtime
 * lock and with a literal name:
 *
 *     struct call *call = CALL_ENTER("MPI_Send", .traits = CALL_TO, .peer = dest);
 *     ...
 *     call_leave(call);
 *
 * That is a few plain stores: the sentry adds the times, and waits describe themselves when idle.
 */
#pragma once

#include <string.h>

#include "record/record.h"

/* Told of every call, on the caller's thread and under the runtime lock. Calls nest when a user's
 * callback makes one. `call` lasts only while `enter` runs. */
struct call_observer {
    void (*enter)(const struct call *call);
    void (*leave)(void);
    struct call_observer *next;
};

/* From the next call on, although `leave` may first come for the call in progress. */
void call_observe(struct call_observer *observer);
void call_stop_observing(struct call_observer *observer);

/* What reports call the team with this context. The last few names are kept. */
void call_name_team(uint64_t context, const char *name);

extern INTERNAL struct call_observer *call_observers;
void call_tell_entered(const struct call *call);
void call_tell_left(void);

/* The padding lets a short name travel in one vector. */
#define CALL_ENTER(literal, ...)                                                        \
    call_enter(literal "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", sizeof literal > 16 ? 32 : 16, \
               &(struct call){__VA_ARGS__})

/* The traits are a constant, so only the stores that they ask for remain. */
static inline __attribute__((always_inline)) struct call *
call_enter(const char *name, size_t name_bytes, const struct call *given)
{
    struct call *call = &record.calls[record.call_count++ % RECORD_CALLS];
    memcpy(call->name, name, name_bytes);
    call->traits = given->traits;
    call->returned = false;
    if (given->traits & CALL_ON_TEAM)
        call->context = given->context;
    if (given->traits & (CALL_TO | CALL_FROM | CALL_ROOT))
        call->peer = given->peer;
    if (given->traits & (CALL_TAGGED | CALL_NUMBERED))
        call->tag = given->tag;
    if (given->traits & CALL_COUNTED) {
        call->count = given->count;
        call->type = given->type;
    }
    if (given->traits & (CALL_POLLS | CALL_LOCAL))
        record.vain_calls++;
    if (unlikely(call_observers))
        call_tell_entered(call);
    return call;
}

static inline void call_leave(struct call *call)
{
    call->returned = true;
    if (unlikely(call_observers))
        call_tell_left();
}
