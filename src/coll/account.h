/* What a rank says of a collective call, so that ranks can find out whether they made the same. */
#pragma once

#include "coll/coll.h"

enum coll_form { COLL_BLOCKING, COLL_NONBLOCKING, COLL_PERSISTENT, COLL_QUEUED };

/* Bytes that ranks need not share, or that are not known; and those between two ranks of which one
 * sends the other no block at all. */
enum { BYTES_UNKNOWN = -1, BYTES_NONE = -2 };

enum { ACCOUNT_AVERAGE = OP_USER + 1 };

/* All but the last two fields are the same on all ranks of a correct call. */
struct account {
    uint64_t context, number; /* `number` counts the team's calls of all forms, from 0 */
    int64_t bytes;            /* of the vector or of a block; in a v form, of all blocks */
    int32_t root;             /* 0 between two groups, where each side names it differently */
    uint8_t kind, op;
    uint8_t form, irregular, constructs;
    uint8_t direct; /* it is meant for the direct path */
    /* A check or a vote for the kernel comes first, and may end it on all ranks alike. */
    uint8_t tentative;
    uint8_t given_up; /* with this status; or OK */
};

/* An account as one rank gives it to one other. */
struct statement {
    struct account account;
    int64_t gives, takes; /* the bytes that the call has for that rank, and expects of it */
    int64_t segments;     /* these two are 0 if unknown */
    int32_t algorithm;    /* from 1 */
    int32_t rank;
    bool across; /* the two are in different groups */
};

/* The latest accounts of all teams. A rank this many calls ahead can only say that it is.
 * To spare the direct path the work, an entry whose kind is UNPACK_ME has its signature in `bytes`,
 * and besides only a context and a number. */
enum { ACCOUNTS_KEPT = 512, UNPACK_ME = COLL_KINDS };

extern INTERNAL struct ledger {
    uint64_t count;
    struct account accounts[ACCOUNTS_KEPT];
} ledger;

static inline uint8_t account_op(const struct op *op)
{
    return !op ? 0 : op->averages ? ACCOUNT_AVERAGE : op->kind;
}

/* A signature is an account in one word, for the direct path. From its lowest bits up, it holds
 * the end of the number, the terms and the bytes. */
enum { NUMBER_BITS = 4, KIND_BITS = 4, OP_BITS = 5, ROOT_BITS = 10 };
enum { BYTES_SHIFT = NUMBER_BITS + KIND_BITS + 1 + OP_BITS + ROOT_BITS };

_Static_assert(COLL_KINDS <= 1 << KIND_BITS && ACCOUNT_AVERAGE < 1 << OP_BITS, "");

static inline uint64_t account_terms(const struct account *account)
{
    uint64_t operands = (uint64_t)account->root << OP_BITS | account->op;
    return (operands << 1 | account->constructs) << KIND_BITS | account->kind;
}

static inline uint64_t account_signature(const struct account *account)
{
    return (uint64_t)account->bytes << BYTES_SHIFT | account_terms(account) << NUMBER_BITS |
           account->number % (1 << NUMBER_BITS);
}

/* Its number is the first from `least` on that fits. */
struct account account_of_signature(uint64_t signature, uint64_t least);

/* account_open for a call that direct_serves, and that is no average. Returns its signature. */
static inline uint64_t account_open_direct(const struct coll_call *call, uint64_t number)
{
    const struct buffer *block = call->kind == COLL_BCAST ? &call->recv.first : &call->send.first;
    struct account account = {call->team->context,
                              number,
                              block->type ? (int64_t)buffer_bytes(block) : 0,
                              call->root,
                              call->kind,
                              call->op ? call->op->kind : 0,
                              .constructs = call->constructs};
    uint64_t signature = account_signature(&account);
    struct account *entry = &ledger.accounts[ledger.count++ % ACCOUNTS_KEPT];
    entry->context = account.context;
    entry->number = number;
    entry->bytes = (int64_t)signature;
    entry->kind = UNPACK_ME;
    return signature;
}

enum { BY_SCHEDULE = 0, BY_DIRECT = 1, TENTATIVELY = 2 };

/* Enters a call in the ledger. `how` is a sum of the above. */
struct account account_open(const struct coll_call *call, enum coll_form form, uint64_t number,
                            unsigned how);

/* Notes, also in the ledger, that the call is no longer tentative. */
void account_confirm(struct account *account);

/* NULL if the call has not begun, or is forgotten. */
struct account *account_find(uint64_t context, uint64_t number);

/* Notes in the ledger that the call has failed on this rank. */
void account_give_up(const struct account *account, enum status status);

/* For `partner`, one of the team's; or for NOBODY in particular, without `gives` and `takes`. */
struct statement account_state(const struct account *account, const struct coll_call *call,
                               int partner);

/* One that tells no more than the account. */
static inline struct statement account_plain(const struct account *account, int rank, bool across)
{
    return (struct statement){*account, BYTES_UNKNOWN, BYTES_UNKNOWN, .rank = rank,
                              .across = across};
}

/* Fails, with both sides named, unless the two are of one call. Unless `strictly`, a v form may
 * send less than is expected. */
enum status statements_compare(const struct statement *ours, const struct statement *theirs,
                               bool strictly);

/* statements_compare for two ranks of one group. */
enum status accounts_compare(const struct account *ours, int our_rank, const struct account *theirs,
                             int their_rank);

/* Whether ranks that differ so are out of step for all later calls too. */
bool accounts_differ_for_good(const struct account *a, const struct account *b);
