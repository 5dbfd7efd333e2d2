#include "coll/account.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "coll/schedule.h"

struct ledger ledger;

static int64_t block_bytes(const struct coll_side *side, int index)
{
    const struct buffer *block = side->blocks ? &side->blocks[index] : &side->first;
    return block->type ? (int64_t)buffer_bytes(block) : 0;
}

static int64_t total_bytes(const struct coll_side *side, int blocks)
{
    int64_t total = 0;
    for (int index = 0; index < blocks; index++)
        total += block_bytes(side, index);
    return total;
}

static int64_t common_bytes(const struct coll_call *call)
{
    enum coll_kind kind = call->kind;
    if (team_is_inter(call->team) || kind >= COLL_NEIGHBOR_ALLGATHER)
        return BYTES_UNKNOWN;
    if (!call->irregular)
        return block_bytes(kind == COLL_BCAST || kind == COLL_SCATTER ? &call->recv : &call->send,
                           0);
    if (kind == COLL_ALLGATHER || kind == COLL_REDUCE_SCATTER)
        return total_bytes(kind == COLL_ALLGATHER ? &call->recv : &call->send, call->team->size);
    return BYTES_UNKNOWN;
}

struct account account_open(const struct coll_call *call, enum coll_form form, uint64_t number,
                            unsigned how)
{
    /* Between two groups, the root's fellows pass no operator. */
    bool sides_differ = team_is_inter(call->team) && coll_has_root(call->kind);
    struct account *account = &ledger.accounts[ledger.count++ % ACCOUNTS_KEPT];
    *account = (struct account){.context = call->team->context,
                                .number = number,
                                .bytes = common_bytes(call),
                                .root = sides_differ ? 0 : call->root,
                                .kind = call->kind,
                                .op = sides_differ ? 0 : account_op(call->op),
                                .form = form,
                                .irregular = call->irregular,
                                .constructs = call->constructs,
                                .direct = (how & BY_DIRECT) != 0,
                                .tentative = (how & TENTATIVELY) != 0};
    return *account;
}

static uint64_t take_bits(uint64_t *word, int count)
{
    uint64_t bits = *word % (UINT64_C(1) << count);
    *word >>= count;
    return bits;
}

struct account account_of_signature(uint64_t signature, uint64_t least)
{
    struct account account = {.direct = true};
    account.number = least + (take_bits(&signature, NUMBER_BITS) - least) % (1 << NUMBER_BITS);
    account.kind = take_bits(&signature, KIND_BITS);
    account.constructs = take_bits(&signature, 1);
    account.op = take_bits(&signature, OP_BITS);
    account.root = (int32_t)take_bits(&signature, ROOT_BITS);
    account.bytes = (int64_t)signature;
    return account;
}

struct account *account_find(uint64_t context, uint64_t number)
{
    for (uint64_t age = 1; age <= MIN(ledger.count, ACCOUNTS_KEPT); age++) {
        struct account *account = &ledger.accounts[(ledger.count - age) % ACCOUNTS_KEPT];
        if (account->context != context || account->number > number)
            continue;
        if (account->kind == UNPACK_ME) {
            *account = account_of_signature((uint64_t)account->bytes, account->number);
            account->context = context;
        }
        return account->number == number ? account : NULL;
    }
    return NULL;
}

void account_confirm(struct account *account)
{
    struct account *entry = account_find(account->context, account->number);
    account->tentative = false;
    if (entry)
        entry->tentative = false;
}

void account_give_up(const struct account *account, enum status status)
{
    struct account *entry = account_find(account->context, account->number);
    if (entry)
        entry->given_up = status;
}

/* What passes between two ranks */

static int64_t neighbor_bytes(const struct coll_side *side, const int *ranks, int degree, int rank)
{
    int64_t total = 0;
    for (int index = 0; index < degree; index++)
        total += ranks[index] == rank ? block_bytes(side, index) : 0;
    return total;
}

static void state_rooted(struct statement *statement, const struct coll_call *call, int partner)
{
    bool outward = call->kind == COLL_BCAST || call->kind == COLL_SCATTER;
    bool is_root = call->root == (statement->across ? RANK_ROOT : call->team->rank);
    const struct coll_side *send = call->kind == COLL_BCAST ? &call->recv : &call->send;
    bool gives = outward ? is_root : partner == call->root;
    bool takes = outward ? partner == call->root : is_root;
    statement->gives = gives ? block_bytes(send, partner) : BYTES_NONE;
    statement->takes = takes ? block_bytes(&call->recv, partner) : BYTES_NONE;
}

struct statement account_state(const struct account *account, const struct coll_call *call,
                               int partner)
{
    struct statement statement = account_plain(account, call->team->rank, false);
    if (partner == NOBODY)
        return statement;
    statement.across = team_is_inter(call->team);
    const struct neighbors *near = call->neighbors;
    if (coll_has_root(call->kind)) {
        state_rooted(&statement, call, partner);
    } else if (call->kind >= COLL_NEIGHBOR_ALLGATHER) {
        statement.gives =
            neighbor_bytes(&call->send, near->destinations, near->out_degree, partner);
        statement.takes = neighbor_bytes(&call->recv, near->sources, near->in_degree, partner);
    } else if (call->kind == COLL_REDUCE_SCATTER && statement.across) {
        statement.gives = statement.takes = total_bytes(&call->send, call->team->size);
    } else {
        statement.gives = block_bytes(&call->send, partner);
        statement.takes =
            block_bytes(call->kind == COLL_EXSCAN ? &call->send : &call->recv, partner);
    }
    return statement;
}

/* Comparing */

/* Such as "rank 3 calls nonblocking reduce (MPI_SUM, root 0, 8 bytes)". The caller frees it. */
static char *describe(const struct statement *statement, bool foreign)
{
    static const char *const FORMS[] = {"", "nonblocking ", "persistent ", "stream-ordered "};
    const struct account *account = &statement->account;
    const char *group = foreign && statement->across ? " of the other group" : "";
    if (account->constructs)
        return text_format("rank %d%s makes a communicator", statement->rank, group);
    char terms[96] = "";
    int used = 0;
    bool has_root = coll_has_root(account->kind), one_group = account->bytes != BYTES_UNKNOWN;
    if (coll_reduces(account->kind) && (one_group || !has_root))
        used += sprintf(terms + used, ", %s",
                        account->op < OP_USER    ? predefined_ops[account->op].name
                        : account->op == OP_USER ? "a user's operator"
                                                 : op_average.name);
    if (has_root && !statement->across)
        used += sprintf(terms + used, ", root %d", account->root);
    if (account->kind != COLL_BARRIER && one_group)
        used += sprintf(terms + used, ", %" PRId64 " bytes%s", account->bytes,
                        account->irregular ? " in all" : "");
    return text_format("rank %d%s calls %s%s%s%s%s%s", statement->rank, group, FORMS[account->form],
                       coll_name(account->kind), account->irregular ? "v" : "", used ? " (" : "",
                       terms + (used ? 2 : 0), used ? ")" : "");
}

static enum status disagree(enum status status, const char *what, const struct statement *ours,
                            const struct statement *theirs)
{
    char *first = describe(ours, false), *second = describe(theirs, true);
    status_record("mismatch of %s in collective %" PRIu64 " of the communicator: %s, but %s", what,
                  ours->account.number + 1, first, second);
    free(first);
    free(second);
    return status;
}

static enum status compare_flow(const struct statement *from, const struct statement *to,
                                bool strictly)
{
    const struct account *account = &from->account;
    int64_t gives = from->gives, takes = to->takes;
    bool may_be_short = !strictly && account->irregular && !coll_reduces(account->kind);
    if (gives == takes || gives == BYTES_UNKNOWN || takes == BYTES_UNKNOWN ||
        (may_be_short && gives > 0 && gives < takes))
        return OK;
    const char *group = from->across ? " of the other group" : "";
    if (gives == BYTES_NONE || takes == BYTES_NONE)
        return fail(ERR_ROOT,
                    "mismatch of the root in collective %" PRIu64
                    " of the communicator: in %s, rank "
                    "%d sends %s to rank %d%s, which expects %s from it",
                    account->number + 1, coll_name(account->kind), from->rank,
                    gives == BYTES_NONE ? "nothing" : "data", to->rank, group,
                    takes == BYTES_NONE ? "nothing" : "data");
    return fail(ERR_TRUNCATE,
                "mismatch of sizes in collective %" PRIu64 " of the communicator: in %s%s, rank %d "
                "sends %" PRId64 " bytes to rank %d%s, which expects %" PRId64,
                account->number + 1, coll_name(account->kind), account->irregular ? "v" : "",
                from->rank, gives, to->rank, group, takes);
}

enum status statements_compare(const struct statement *ours, const struct statement *theirs,
                               bool strictly)
{
    const struct account *a = &ours->account, *b = &theirs->account;
    if (a->number != b->number)
        return disagree(ERR_NOT_SAME, "earlier calls (PLAIT_CHECK=1 finds them), which shows", ours,
                        theirs);
    if (a->kind != b->kind || a->form != b->form || a->irregular != b->irregular ||
        a->constructs != b->constructs)
        return disagree(ERR_NOT_SAME, "calls", ours, theirs);
    if (a->root != b->root)
        return disagree(ERR_ROOT, "the root", ours, theirs);
    if (a->op != b->op)
        return disagree(ERR_OP, "the operator", ours, theirs);
    if (a->bytes != b->bytes)
        return disagree(ERR_TRUNCATE, "sizes", ours, theirs);
    if (a->direct != b->direct)
        return disagree(ERR_TYPE, "datatypes", ours, theirs);
    TRY(compare_flow(ours, theirs, strictly));
    TRY(compare_flow(theirs, ours, strictly));
    if (ours->algorithm && theirs->algorithm &&
        (ours->algorithm != theirs->algorithm || ours->segments != theirs->segments))
        return disagree(ERR_TRUNCATE, "counts, datatypes or operators", ours, theirs);
    return OK;
}

enum status accounts_compare(const struct account *ours, int our_rank, const struct account *theirs,
                             int their_rank)
{
    struct statement first = account_plain(ours, our_rank, false);
    struct statement second = account_plain(theirs, their_rank, false);
    return statements_compare(&first, &second, false);
}

/* Each form counts its own tickets, and the direct path its own rounds. There, a mismatch ends the
 * call in its first round for every rank but a broadcast's root, which looks at no one. */
bool accounts_differ_for_good(const struct account *a, const struct account *b)
{
    if (a->form != b->form || a->number != b->number)
        return true;
    if (a->tentative || b->tentative)
        return false;
    if (a->direct != b->direct)
        return true;
    return a->direct && (a->kind == COLL_BCAST || b->kind == COLL_BCAST) &&
           account_terms(a) != account_terms(b);
}
