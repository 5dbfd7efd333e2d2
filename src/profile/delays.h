/* Who kept a call waiting.
 *
 * A call cannot end before the calls that it depends on have begun. So each packet says when its
 * sender's call began, or a later beginning that this call has itself had to wait for. The latest
 * that a call hears of is its delay: up to then it was waiting for that rank, and from then on data
 * was moving. In a collective this finds the last rank to enter, whatever the algorithm. */
#pragma once

#include "base/list.h"
#include "pml/meter.h"
#include "record/record.h"

enum { NO_RANK = -1 };

struct span {
    int64_t from, until;
};

/* `rank` began its call `at` this time; or else `at` is 0. It had spent `excused` waiting for the
 * rank `excuse`, which therefore takes the blame for that part. */
struct delay {
    int64_t at;
    int32_t rank, excuse;
    struct span excused;
};

/* A call in progress. */
struct dependent {
    struct list link;
    const struct call *call;
    uint64_t serial;
    int64_t began;
    struct delay delay;
    struct delay tentative; /* counts if the call completes a send or a collective */
};

/* The parts of a call that were spent waiting. One may be empty, with the rank NO_RANK. */
struct blame {
    struct share {
        int rank;
        int64_t time;
    } larger, smaller;
};

void delays_start(void);
void delays_stop(void);

/* `resumes`: the call polls, right after another that did. */
void delays_enter(struct dependent *call, const struct call *what, int64_t now, bool resumes);
struct blame delays_leave(struct dependent *call, int64_t now);

/* The events of struct meter. `current` is the calling thread's call, or NULL. */
void delays_stamp(struct dependent *current, int peer, const struct header *header, void *stamp,
                  int64_t now);
void delays_refused(int peer);
/* Returns whether `current` has, or may have, waited for the packet. */
bool delays_arrived(struct dependent *current, int peer, const struct header *header,
                    const void *stamp, bool kept, int64_t now);
void delays_collect(struct dependent *current, int peer); /* NO_RANK: not a receive */
void delays_probe(struct dependent *current, int peer);
void delays_meet(const struct dependent *current);
void delays_awaited(struct dependent *current, int peer);
