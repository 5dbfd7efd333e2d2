/* What idle waits put into the record: whom they wait for, and the counts of packets that show
 * whether any is on its way. A describer may name too many ranks that could end a wait, or say
 * nothing; it must never name too few. */
#pragma once

#include "pml/request.h"
#include "record/record.h"

/* For describers. Each adds something that the wait needs, or under wait->any, that would do. */

/* `rank` is one of team->partners, or ANY_SOURCE. `by_progress` is as in struct term. */
void wait_for_rank(struct wait *wait, const struct team *team, int rank, bool by_progress);
void wait_for_request(struct wait *wait, const struct request *request);

/* A message on this team's lane, with `rank` and `tag` as in an envelope. */
void wait_for_message(struct wait *wait, const struct team *team, enum lane lane, int rank, int tag,
                      bool sends);

/* Whoever puts work on a GPU's streams says here how to ask for it, under the runtime lock. */
void waits_ask_device(void (*ask)(struct device_work *work));

/* For the rest of this layer. */

extern INTERNAL struct traffic {
    uint32_t sent, received;
} * traffic; /* by peer */

static inline void count_packet(uint32_t *count)
{
    ++*count;
    record.packets++;
}

void waits_init(void);
void waits_finalize(void);

/* After a poll that found nothing. `busy`: this rank has work that needs no packet. */
void waits_look(struct waiter *waiter, int64_t now, bool busy) COLD;

/* Around a wait's giving up the runtime lock, so that it still knows which call is its own. */
void waits_step_aside(void);
void waits_step_in(void);
