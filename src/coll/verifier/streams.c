#include "base/memory.h"
#include "coll/pass.h"
#include "coll/verifier/parts.h"

struct streams {
    const struct trial *trial;
    int *next;     /* by rank: its next step */
    uint8_t *held; /* by sender and receiver: the messages in their FIFO */
};

/* The messages in the FIFO of that end, or NULL if it is no message. */
static uint8_t *fifo_of(const struct streams *streams, int rank, struct pass_end end, bool sends)
{
    size_t ranks = trial_ranks(streams->trial);
    if (end.peer == NOBODY)
        return NULL;
    return &streams->held[sends ? rank * ranks + end.peer : end.peer * ranks + rank];
}

static bool are_ready(const struct streams *streams, int rank, const struct pass_end *ends,
                      int count, bool sends)
{
    for (int i = 0; i < count; i++) {
        const uint8_t *held = fifo_of(streams, rank, ends[i], sends);
        if (held && *held == (sends ? FIFO_DEPTH : 0))
            return false;
    }
    return true;
}

static enum status use(struct streams *streams, int rank, const struct pass_end *ends, int count,
                       bool sends)
{
    for (int i = 0; i < count; i++) {
        if (ends[i].span.count != 1)
            return fail(ERR_INTERN, "rank %d: the pass from step %d needs several chunks", rank,
                        streams->next[rank]);
        uint8_t *held = fifo_of(streams, rank, ends[i], sends);
        if (held)
            *held += sends ? 1 : -1;
    }
    return OK;
}

/* A pass holds the messages that it reads until it has room for those that it writes. */
static enum status run_passes(struct streams *streams, int rank, bool *moved)
{
    const struct schedule *schedule = streams->trial->schedules[rank];
    struct pass pass;
    for (int next = streams->next[rank]; schedule_next_pass(schedule, &next, &pass);) {
        if (!are_ready(streams, rank, pass.sources, pass.source_count, false) ||
            !are_ready(streams, rank, pass.destinations, pass.destination_count, true))
            return OK;
        TRY(use(streams, rank, pass.sources, pass.source_count, false));
        TRY(use(streams, rank, pass.destinations, pass.destination_count, true));
        streams->next[rank] = next;
        *moved = true;
    }
    streams->next[rank] = schedule->step_count;
    return OK;
}

static enum status run_streams(struct streams *streams)
{
    int ranks = trial_ranks(streams->trial);
    for (bool moved = true; moved;) {
        moved = false;
        for (int rank = 0; rank < ranks; rank++)
            TRY(run_passes(streams, rank, &moved));
    }
    for (int rank = 0; rank < ranks; rank++) {
        const struct schedule *schedule = streams->trial->schedules[rank];
        if (streams->next[rank] < schedule->step_count)
            return fail(ERR_INTERN, "deadlock on full FIFOs: rank %d stays at step %d", rank,
                        streams->next[rank]);
        /* Then channels that share a FIFO cannot take each other's messages. */
        for (int i = 1; i < schedule->step_count; i++)
            if (schedule->steps[i].channel < schedule->steps[i - 1].channel)
                return fail(ERR_INTERN, "rank %d goes back to a channel at step %d", rank, i);
    }
    return OK;
}

enum status check_streams(const struct trial *trial)
{
    size_t ranks = trial_ranks(trial);
    struct streams streams = {trial, memory_new(ranks, sizeof(int)), memory_new(ranks * ranks, 1)};
    enum status status = run_streams(&streams);
    free(streams.next);
    free(streams.held);
    return status;
}
