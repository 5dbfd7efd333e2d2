/* A send and a receive that run at once and end as one. Either rank may be RANK_NULL. */
#pragma once

#include "pml/pml.h"

/* What a receive from RANK_NULL gets. */
#define OUTCOME_NULL ((struct outcome){.source = RANK_NULL, .tag = ANY_TAG})

struct exchange {
    struct buffer sent, received;
    struct envelope to, from;
    bool replace; /* the two buffers are the same */
};

/* The outcome is that of the receive. */
enum status exchange_run(const struct exchange *exchange, struct outcome *outcome);
enum status exchange_start(const struct exchange *exchange, struct request **request);

/* Frees a part of a larger request. The whole fails as its first failed part did. */
static inline void request_absorb(struct request *whole, struct request *part)
{
    if (unlikely(part->outcome.status != OK) && whole->outcome.status == OK)
        request_set_failure(whole, request_status(part));
    request_free(part);
}

/* As request_absorb, for the part whose outcome the whole reports. */
static inline void request_inherit(struct request *whole, struct request *part)
{
    enum status status = whole->outcome.status;
    whole->outcome = part->outcome;
    whole->outcome.status = status;
    request_absorb(whole, part);
}
