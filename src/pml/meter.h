/* What a profile hears from the layers below it (src/profile).
 *
 * In a job that is profiled, every packet ends in a stamp for the meter's own use. The stamps are
 * put on by a copy of each transport's table, so other jobs send and poll with no test for all
 * this. */
#pragma once

#include "base/param.h"
#include "pml/request.h"
#include "pml/wire.h"

enum { METER_STAMP_BYTES = 56 };

struct coll_call;

struct meter {
    /* Packets. A stamp is not aligned, and is all zeroes if its sender's meter was not running.
     * `kept`: the packet is a message that found no receive. */
    void (*leaving)(const struct link *link, const struct header *header, void *stamp);
    void (*refused)(const struct link *link);
    void (*arrived)(int peer, const struct header *header, const void *stamp, bool kept);

    /* What the current call does, beyond what the record of it says. `team` may be NULL. */
    void (*sends)(size_t bytes);
    void (*collects)(const struct team *team, const struct outcome *outcome);
    void (*probes)(const struct team *team, const struct outcome *outcome);
    void (*joins)(const struct coll_call *call);

    /* Collectives that need no messages: one begins in shared memory, has waited there for a peer,
     * or has run in a GPU's kernel. */
    void (*meets)(const struct coll_call *call);
    void (*awaited)(int peer);
    void (*ran_kernel)(const struct coll_call *call);
};

/* NULL unless a profile is being taken. */
extern INTERNAL const struct meter *meter;

#define METER(event, ...) (unlikely(meter) ? meter->event(__VA_ARGS__) : (void)0)

/* The same on all ranks. */
static inline bool meter_is_wanted(void)
{
    return params.profile || *params.trace;
}

/* For the rest of this layer. These change nothing unless a meter is wanted. */
btl_deliver *meter_wrap_delivery(btl_deliver *deliver);
void meter_wrap_link(struct link *link);
