#include "coll/cuda/ballot.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "coll/executor.h"
#include "coll/mismatch.h"
#include "pml/failure.h"
#include "pml/waits.h"

enum { ROUND_ABORT = -1 };

struct slip {
    uint64_t context, number;
    int round;
    int from, to; /* ranks in the team */
    struct vote vote;
};

static_assert(sizeof(struct slip) <= NOTICE_MAX_BYTES, "a vote must fit a notice");

struct waiting_slip {
    struct list link;
    int peer;
    struct slip slip;
};

/* Contexts that follow each other, as those of a loop that makes and frees teams do. */
struct context_run {
    uint64_t first, last;
};

static struct {
    bool running;
    struct context_run *retired;
    size_t retired_count;
    struct list open, waiting;
} box;

static bool is_for(const struct ballot *ballot, const struct slip *slip)
{
    return ballot->team->context == slip->context && ballot->team->rank == slip->to &&
           ballot->number == slip->number;
}

static struct ballot *open_ballot_for(const struct slip *slip)
{
    LIST_FOR_EACH (link, &box.open)
        if (is_for(CONTAINER_OF(link, struct ballot, link), slip))
            return CONTAINER_OF(link, struct ballot, link);
    return NULL;
}

static void discard(struct waiting_slip *waiting)
{
    list_remove(&waiting->link);
    free(waiting);
    executor_questions--;
}

static void refuse(int peer, const struct slip *question)
{
    if (question->round > 0 || !question->vote.yes) /* a failure has ended the ballot */
        return;
    if (context_is_revoked(question->context)) /* the news will end it; a no might come first */
        return;
    struct slip answer = {question->context, question->number, .from = question->to,
                          .to = question->from,
                          .vote.reason = "it has host memory, or its own log says why"};
    pml_notify(peer, NOTICE_COLLECTIVE, &answer, sizeof answer);
}

void ballot_retire(uint64_t context)
{
    enum { RUNS_TRIED = 8, GROWTH = 64 };
    if (!box.running)
        return;
    for (size_t i = box.retired_count - MIN(box.retired_count, RUNS_TRIED); i < box.retired_count;
         i++)
        if (box.retired[i].last + LANES == context) {
            box.retired[i].last = context;
            return;
        }
    if (box.retired_count % GROWTH == 0)
        box.retired = memory_resize(box.retired, box.retired_count + GROWTH, sizeof *box.retired);
    box.retired[box.retired_count++] = (struct context_run){context, context};
}

static bool has_passed(const struct slip *slip)
{
    if (!box.running || coll_has_begun(slip->context, slip->to, slip->number) ||
        context_is_revoked(slip->context))
        return true;
    for (size_t i = 0; i < box.retired_count; i++)
        if (box.retired[i].first <= slip->context && slip->context <= box.retired[i].last)
            return true;
    return false;
}

void ballot_refuse_waiting(void)
{
    /* Sending may take in further notices, so the list is not walked while we send. */
    struct list passed = LIST_INIT(passed);
    LIST_FOR_EACH (link, &box.waiting) {
        const struct slip *slip = &CONTAINER_OF(link, struct waiting_slip, link)->slip;
        if (!open_ballot_for(slip) && has_passed(slip)) {
            list_remove(link);
            list_append(&passed, link);
        }
    }
    LIST_FOR_EACH (link, &passed) {
        struct waiting_slip *waiting = CONTAINER_OF(link, struct waiting_slip, link);
        refuse(waiting->peer, &waiting->slip);
        discard(waiting);
    }
}

static void receive(int peer, const void *data, size_t bytes)
{
    struct waiting_slip arrived = {.peer = peer};
    memcpy(&arrived.slip, data, MIN(bytes, sizeof arrived.slip));
    if (arrived.slip.round == ROUND_ABORT) {
        struct ballot *ballot = open_ballot_for(&arrived.slip);
        if (ballot)
            ballot->aborted_by = arrived.slip.from;
    } else {
        struct waiting_slip *waiting = memory_clone(&arrived, sizeof arrived);
        list_append(&box.waiting, &waiting->link);
        executor_questions++;
        ballot_refuse_waiting();
    }
    progress_wake();
}

void ballot_init(void)
{
    box.running = true;
    list_init(&box.open);
    list_init(&box.waiting);
    pml_on_notice(NOTICE_COLLECTIVE, receive);
}

void ballot_finalize(void)
{
    box.running = false;
    ballot_refuse_waiting();
    free(box.retired);
    box.retired = NULL;
    box.retired_count = 0;
}

void ballot_open(struct ballot *ballot, struct team *team, uint64_t number)
{
    ballot->team = team;
    ballot->number = number;
    ballot->round = 0;
    ballot->aborted_by = NOBODY;
    list_append(&box.open, &ballot->link);
}

void ballot_close(struct ballot *ballot)
{
    list_remove(&ballot->link);
}

static void send_to_all(const struct ballot *ballot, int round)
{
    const struct team *team = ballot->team;
    for (int rank = 0; rank < team->size; rank++) {
        struct slip slip = {team->context, ballot->number, round,
                            team->rank,    rank,           ballot->votes[rank]};
        if (rank != team->rank)
            pml_notify(roster_peer(team->members, rank), NOTICE_COLLECTIVE, &slip, sizeof slip);
    }
}

/* Takes the votes of this round, and returns whether all are in. A rank whose ballot has failed may
 * refuse after it has voted. That does not count, as others may not have heard it. */
static bool collect(struct ballot *ballot)
{
    LIST_FOR_EACH (link, &box.waiting) {
        struct waiting_slip *waiting = CONTAINER_OF(link, struct waiting_slip, link);
        if (is_for(ballot, &waiting->slip) && waiting->slip.round == ballot->round) {
            if (ballot->missing >> waiting->slip.from & 1)
                ballot->votes[waiting->slip.from] = waiting->slip.vote;
            ballot->missing &= ~(UINT64_C(1) << waiting->slip.from);
            discard(waiting);
        }
    }
    return !ballot->missing;
}

static void describe(const void *subject, struct wait *wait)
{
    const struct ballot *ballot = subject;
    wait->mark = ballot->round;
    for (int rank = 0; rank < ballot->team->size; rank++)
        if (ballot->missing >> rank & 1)
            wait_for_rank(wait, ballot->team, rank, false);
}

static enum status await_votes(struct ballot *ballot)
{
    struct team *team = ballot->team;
    ballot->missing = (UINT64_MAX >> (64 - team->size)) ^ UINT64_C(1) << team->rank;
    bool asked = false;
    for (struct waiter waiter = {.describe = describe, .subject = ballot}; !collect(ballot);
         progress_wait(&waiter)) {
        TRY(team_check(team));
        if (asked || !mismatch_is_late(&waiter))
            continue;
        asked = true;
        for (int rank = 0; rank < team->size; rank++)
            if (ballot->missing >> rank & 1)
                mismatch_ask(team, rank);
    }
    return OK;
}

enum status ballot_round(struct ballot *ballot)
{
    TRY(team_check(ballot->team));
    send_to_all(ballot, ballot->round);
    TRY(await_votes(ballot));
    ballot->round++;
    for (int rank = 0; rank < ballot->team->size; rank++)
        if (!ballot->votes[rank].yes)
            return decline("rank %d declined: %s", rank, ballot->votes[rank].reason);
    return OK;
}

void ballot_abort(struct ballot *ballot)
{
    send_to_all(ballot, ROUND_ABORT);
}
