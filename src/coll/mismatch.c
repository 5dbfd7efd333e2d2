#include "coll/mismatch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"
#include "coll/executor.h"
#include "coll/schedule.h"
#include "pml/failure.h"

enum {
    /* Calls, so that a program with thousands in flight does not flood its peers. */
    ASKED_AT_ONCE = 16,
    /* On the direct path, no rank gets further ahead of another. */
    HISTORY = 10,
    LATE = 100 * MILLISECOND,
};

enum purpose { ASK_IN_STEP, ASK_ALL, ANSWER_DIFFERS, ANSWER_ENDED, ANSWER_FORGOTTEN, PURPOSES };

struct note {
    struct statement statement;
    int32_t purpose;
    int32_t addressee; /* its rank */
    uint32_t history_count;
    struct account history[HISTORY]; /* up to the call in question, the latest first */
};

_Static_assert(sizeof(struct note) <= NOTICE_MAX_BYTES, "a note must fit a notice");

struct question {
    struct list link;
    int peer;
    bool begun; /* the call, here */
    struct note note;
};

struct list watches = LIST_INIT(watches);

static struct list questions = LIST_INIT(questions); /* that have no answer yet */
static const struct watch_hooks *hooks;

/* Asking */

static void ask(const struct team *team, int peer, enum purpose purpose, struct statement statement)
{
    bool across = peer >= team->size;
    struct note note = {statement, purpose, .addressee = across ? peer - team->size : peer};
    note.statement.across = across;
    for (const struct account *earlier;
         note.history_count < MIN(HISTORY, statement.account.number + 1) &&
         (earlier = account_find(team->context, statement.account.number - note.history_count));)
        note.history[note.history_count++] = *earlier;
    pml_notify(roster_peer(across ? team->partners : team->members, note.addressee),
               NOTICE_MISMATCH, &note, sizeof note);
}

bool mismatch_is_late(const struct waiter *waiter)
{
    return waiter->idle_since && !waiter->armed && clock_now() - waiter->idle_since > LATE;
}

void mismatch_ask(const struct team *team, int rank)
{
    const struct account *latest = account_find(team->context, coll_calls_made(team) - 1);
    if (latest)
        ask(team, rank, ASK_IN_STEP, account_plain(latest, team->rank, false));
}

enum status mismatch_of_signatures(const struct team *team, uint64_t ours, int rank,
                                   uint64_t theirs)
{
    struct account own = account_of_signature(ours, coll_calls_made(team) - 1);
    struct account other = account_of_signature(theirs, own.number);
    enum status status = accounts_compare(&own, team->rank, &other, rank);
    if (accounts_differ_for_good(&own, &other))
        die("%s", status_message());
    return status;
}

/* Returns whether there was anyone new to ask. */
static bool ask_awaited(struct watch *watch)
{
    const struct team *team = watch->team;
    bool any = false;
    for (int next = 0, peer; (peer = hooks->next_awaited(watch, &next)) != NOBODY;) {
        if (!watch->asked)
            watch->asked = memory_new(team->size + team->partners->size, sizeof *watch->asked);
        if (watch->asked[peer])
            continue;
        any = watch->asked[peer] = true;
        if (watch->role == WATCH_RUN)
            ask(team, peer, ASK_ALL, hooks->state(watch, peer));
        else
            ask(team, peer, ASK_IN_STEP, account_plain(&watch->account, team->rank, false));
    }
    return any;
}

/* Answering */

/* The call's own run, if it has one by now. */
static struct watch *find_watch(const struct account *account, int rank)
{
    struct watch *found = NULL;
    LIST_FOR_EACH (link, &watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (watch->account.context == account->context &&
            watch->account.number == account->number && watch->team->rank == rank)
            found = watch;
        if (found && found->role == WATCH_RUN)
            break;
    }
    return found;
}

static int number_of(const struct watch *watch, const struct statement *theirs)
{
    const struct team *team = watch->team;
    if (theirs->rank >= (theirs->across ? team->partners : team->members)->size)
        die("a peer sent an account of a collective that names rank %d", theirs->rank);
    return theirs->rank + (theirs->across ? team->size : 0);
}

static void check_in_step(const struct note *note)
{
    bool across = note->statement.across;
    for (int age = (int)note->history_count - 1; age >= 0; age--) {
        const struct account *account = &note->history[age];
        const struct account *own = account_find(account->context, account->number);
        if (!own || !accounts_differ_for_good(own, account))
            continue;
        struct statement ours = account_plain(own, note->addressee, across);
        struct statement theirs = account_plain(account, note->statement.rank, across);
        statements_compare(&ours, &theirs, false);
        die("%s", status_message());
    }
}

enum ruling { PENDING, SETTLED, ANSWERED };

/* Fills in `*answer` if there is one to send. */
static enum ruling examine(struct question *question, struct note *answer)
{
    const struct statement *theirs = &question->note.statement;
    const struct account *asked = &theirs->account;
    const struct account *own = account_find(asked->context, asked->number);
    int rank = question->note.addressee;
    struct team *team = coll_find_team(asked->context, rank);
    /* After a failure, which the peer will hear of too, ranks may rightly go different ways. */
    if (team ? team_check(team) != OK : own && failures.count)
        return SETTLED;
    check_in_step(&question->note);
    question->begun |= team ? coll_calls_made(team) > asked->number : own != NULL;
    const struct watch *watch = find_watch(asked, rank);
    if (!question->begun || (watch && watch->role != WATCH_RUN))
        return PENDING;
    if (question->note.purpose == ASK_IN_STEP)
        return SETTLED;

    *answer =
        (struct note){account_plain(own ? own : asked, rank, theirs->across),
                      .purpose = own ? ANSWER_ENDED : ANSWER_FORGOTTEN, .addressee = theirs->rank};
    if (!watch)
        return ANSWERED;
    answer->statement = hooks->state(watch, number_of(watch, theirs));
    answer->statement.across = theirs->across;
    bool differs = statements_compare(&answer->statement, theirs, false) != OK;
    answer->purpose = differs ? ANSWER_DIFFERS : ANSWER_ENDED;
    bool round_ended = watch->account.given_up && asked->form == COLL_PERSISTENT;
    return differs || round_ended ? ANSWERED : PENDING;
}

static void settle(struct question *question)
{
    struct note answer;
    enum ruling ruling = examine(question, &answer);
    if (ruling == PENDING)
        return;
    list_remove(&question->link);
    if (ruling == ANSWERED)
        pml_notify(question->peer, NOTICE_MISMATCH, &answer, sizeof answer);
    free(question);
}

static void settle_all(struct task *task UNUSED)
{
    LIST_FOR_EACH (link, &questions)
        settle(CONTAINER_OF(link, struct question, link));
}

static struct task answering = {LIST_INIT(answering.link), settle_all};

/* A persistent call asks again in each round that is slow. */
static bool is_asked_already(const struct question *fresh)
{
    const struct account *asked = &fresh->note.statement.account;
    if (asked->form != COLL_PERSISTENT)
        return false;
    LIST_FOR_EACH (link, &questions) {
        const struct question *old = CONTAINER_OF(link, struct question, link);
        if (old->peer == fresh->peer && old->note.statement.account.context == asked->context &&
            old->note.statement.account.number == asked->number &&
            old->note.purpose == fresh->note.purpose)
            return true;
    }
    return false;
}

void mismatch_retire(const struct team *team, uint64_t calls)
{
    LIST_FOR_EACH (link, &questions) {
        struct question *question = CONTAINER_OF(link, struct question, link);
        const struct account *asked = &question->note.statement.account;
        question->begun |= asked->context == team->context && asked->number < calls;
    }
}

static bool awaits(const struct watch *watch, int peer)
{
    for (int next = 0, awaited; (awaited = hooks->next_awaited(watch, &next)) != NOBODY;)
        if (awaited == peer)
            return true;
    return false;
}

static enum status explain_end(const struct statement *ours, const struct note *note)
{
    const struct statement *theirs = &note->statement;
    const char *name = coll_name(ours->account.kind);
    const char *group = theirs->across ? " of the other group" : "";
    if (note->purpose == ANSWER_ENDED && theirs->account.given_up)
        return fail(theirs->account.given_up,
                    "%s: rank %d%s gave the call up, after an error that it has reported", name,
                    theirs->rank, group);
    return fail(ERR_NOT_SAME,
                "mismatch in collective %" PRIu64 " of the communicator: rank %d waits in %s%s for "
                "rank %d%s, which has ended %s. PLAIT_CHECK=1 finds the argument that differs",
                ours->account.number + 1, ours->rank, name, ours->account.irregular ? "v" : "",
                theirs->rank, group,
                note->purpose == ANSWER_ENDED ? "the same call with other counts or another root"
                                              : "its own call long ago");
}

static void on_answer(const struct note *note)
{
    struct watch *watch = find_watch(&note->statement.account, note->addressee);
    if (!watch || watch->role != WATCH_RUN || !watch->asked || watch->account.given_up)
        return;
    int peer = number_of(watch, &note->statement);
    struct statement ours = hooks->state(watch, peer);
    enum status status = statements_compare(&ours, &note->statement, false);
    if (status == OK && note->purpose != ANSWER_DIFFERS && awaits(watch, peer))
        status = explain_end(&ours, note);
    watch->asked[peer] = false;
    watch->account.given_up = status;
    if (status != OK)
        hooks->give_up(watch);
}

static bool is_sound(const struct account *account)
{
    return account->kind < COLL_KINDS && account->op <= ACCOUNT_AVERAGE &&
           account->form <= COLL_QUEUED;
}

static void on_notice(int peer, const void *data, size_t bytes)
{
    struct question question = {.peer = peer};
    struct note *note = &question.note;
    memcpy(note, data, MIN(bytes, sizeof *note));
    bool sound = bytes == sizeof *note && (uint32_t)note->purpose < PURPOSES &&
                 note->statement.rank >= 0 && is_sound(&note->statement.account) &&
                 note->history_count <= HISTORY;
    for (int age = 0; age < HISTORY; age++)
        sound &= is_sound(&note->history[age]);
    if (!sound)
        die("a peer sent a malformed account of a collective");
    if (note->purpose >= ANSWER_DIFFERS) {
        on_answer(note);
    } else if (!is_asked_already(&question)) {
        struct question *kept = memory_clone(&question, sizeof question);
        list_append(&questions, &kept->link);
        progress_schedule(&answering);
    }
}

static void on_idle(void)
{
    settle_all(NULL);
    int asked = 0;
    LIST_FOR_EACH (link, &watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (watch->role == WATCH_SILENT || watch->age++ == 0 || watch->account.given_up)
            continue;
        if (ask_awaited(watch) && ++asked == ASKED_AT_ONCE)
            return;
    }
}

void mismatch_init(const struct watch_hooks *given)
{
    hooks = given;
    pml_on_notice(NOTICE_MISMATCH, on_notice);
    progress_on_idle(on_idle);
}
