#include "coll/cuda/intent.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "coll/cuda/program.h"

enum { MAX_REASONS = 64 };

static char *reasons_given[MAX_REASONS];

static bool has_kernel(enum coll_kind kind)
{
    for (const struct algorithm *each = algorithms_for(kind); each->name; each++)
        if (each->traits & ALGORITHM_STREAMS)
            return true;
    return false;
}

/* A side that means nothing on this rank has no type. */
static enum status check_side(const struct buffer *side, const struct intent *intent)
{
    if (side->type && !side->type->contiguous)
        return decline("the datatype is not contiguous");
    if (side->type && buffer_bytes(side) != intent->bytes)
        return decline("this rank sends blocks of another size than it receives");
    return OK;
}

enum status intent_of(const struct coll_call *call, const struct account *account,
                      struct intent *intent)
{
    const struct buffer *block = intent_block(call);
    *intent = (struct intent){.account = *account,
                              .bytes = block->type ? buffer_bytes(block) : 0,
                              .divisor = coll_averages(call) ? call->team->size : 0};
    if (params.gpu_kernels == WHEN_NEVER)
        return decline("PLAIT_GPU_KERNELS is never");
    if (!has_kernel(call->kind) || call->irregular)
        return decline("%s%s has no kernel", call->irregular ? "an irregular " : "",
                       coll_name(call->kind));
    if (team_is_inter(call->team))
        return decline("the kernel does not run between two groups");
    if (call->team->size > PROGRAM_MAX_RANKS)
        return decline("the kernel serves at most %d ranks", PROGRAM_MAX_RANKS);
    const struct datatype *type = block->type;
    if (type && coll_reduces(call->kind) &&
        !program_reduction(call->op, type, &intent->number, &intent->operation))
        return decline("the kernel lacks %s on %s",
                       call->op->predefined ? call->op->name : "user-defined operators",
                       type->basic && type->basic->name ? type->basic->name : "derived datatypes");
    TRY(check_side(&call->send.first, intent));
    return check_side(&call->recv.first, intent);
}

enum status intents_compare(const struct intent *first, int first_rank, const struct intent *other,
                            int other_rank)
{
    TRY(accounts_compare(&first->account, first_rank, &other->account, other_rank));
    if (other->number == first->number && other->operation == first->operation &&
        other->bytes == first->bytes)
        return OK;
    return fail(ERR_TYPE,
                "mismatch of datatypes in collective %" PRIu64
                " of the communicator: rank %d and rank %d give %s different ones",
                first->account.number + 1, first_rank, other_rank, coll_name(first->account.kind));
}

void intent_explain_staging(void)
{
    for (int i = 0; log_enabled(LOG_INFO) && i < MAX_REASONS; i++) {
        if (!reasons_given[i]) {
            reasons_given[i] = text_clone(status_message());
            log_info("a collective on device memory is staged through the host: %s",
                     reasons_given[i]);
            return;
        }
        if (!strcmp(reasons_given[i], status_message()))
            return;
    }
}

void intent_forget_reasons(void)
{
    for (int i = 0; i < MAX_REASONS; i++) {
        free(reasons_given[i]);
        reasons_given[i] = NULL;
    }
}
