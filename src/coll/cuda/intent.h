/* What a rank is about to do in a collective, in the form that the ranks compare. */
#pragma once

#include "coll/account.h"

struct intent {
    struct account account;
    uint64_t bytes;                      /* of the vector, or of one block */
    uint32_t number, operation, divisor; /* as the kernel takes them */
};

/* The reason why a call on device memory does not run in the kernel. */
#define decline(...) fail(ERR_UNSUPPORTED_OPERATION, __VA_ARGS__)

/* The buffer that tells a regular call's size: that of the vector, or of one block. */
static inline const struct buffer *intent_block(const struct coll_call *call)
{
    return call->recv.first.type ? &call->recv.first : &call->send.first;
}

/* Fills in the intent of a regular call, and declines unless the kernel can do such a thing. */
enum status intent_of(const struct coll_call *call, const struct account *account,
                      struct intent *intent);

/* Kernels that disagreed would wait for each other for ever. */
enum status intents_compare(const struct intent *first, int first_rank, const struct intent *other,
                            int other_rank);

/* Logs the message of a decline, the first time that it comes up. */
void intent_explain_staging(void);
void intent_forget_reasons(void);
