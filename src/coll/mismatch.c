#include "coll/mismatch.h"

#include "coll/algorithm.h"
#include "pml/pml.h"

/* A peer that has begun this many other calls since can no longer answer. */
enum { ACCOUNTS_KEPT = 512 };

/* Calls, so that a program with thousands in flight does not flood its peers. */
enum { ASKED_AT_ONCE = 16 };

static struct account accounts[ACCOUNTS_KEPT];
static uint64_t recorded;
static struct list watches = LIST_INIT(watches);
static const struct watch_hooks *hooks;

void mismatch_record(const struct account *account)
{
    accounts[recorded++ % ACCOUNTS_KEPT] = *account;
}

void mismatch_watch(struct watch *watch)
{
    mismatch_record(&watch->account);
    watch->age = 0;
    list_append(&watches, &watch->link);
}

void mismatch_ask(const struct watch *watch, int peer)
{
    pml_notify(peer, NOTICE_MISMATCH, &watch->account, sizeof watch->account);
}

/* A peer may not have begun the call yet, so it is asked again, at ever longer intervals. */
static void on_idle(void)
{
    int asked = 0;
    LIST_FOR_EACH (link, &watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        watch->age++;
        if (watch->age == 1 || watch->age & (watch->age - 1) || watch->account.given_up)
            continue;
        hooks->ask_peers(watch);
        if (++asked == ASKED_AT_ONCE)
            return;
    }
}

static bool same_call(const struct account *a, const struct account *b)
{
    return a->context == b->context && a->ticket == b->ticket;
}

static bool same_schedule(const struct account *a, const struct account *b)
{
    return a->kind == b->kind && a->algorithm == b->algorithm && a->segments == b->segments;
}

static void on_question(int peer, const struct account *theirs)
{
    for (uint64_t age = 1; age <= MIN(recorded, ACCOUNTS_KEPT); age++) {
        struct account ours = accounts[(recorded - age) % ACCOUNTS_KEPT];
        if (!same_call(&ours, theirs))
            continue;
        ours.is_answer = true;
        if (ours.given_up || !same_schedule(&ours, theirs))
            pml_notify(peer, NOTICE_MISMATCH, &ours, sizeof ours);
        return;
    }
}

static void on_answer(const struct account *theirs)
{
    LIST_FOR_EACH (link, &watches) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        struct account *ours = &watch->account;
        if (!same_call(ours, theirs) || ours->given_up)
            continue;
        if (same_schedule(ours, theirs))
            status_record("%s: rank %d gave the call up, after an error that it has reported",
                          coll_name(ours->kind), theirs->rank);
        else
            status_record("rank %d calls %s with %lld bytes, but rank %d calls %s with %lld; all "
                          "ranks must make the same call, with counts and datatypes that match",
                          ours->rank, coll_name(ours->kind), (long long)ours->bytes, theirs->rank,
                          coll_name(theirs->kind), (long long)theirs->bytes);
        ours->given_up = same_schedule(ours, theirs) ? theirs->given_up : ERR_TRUNCATE;
        mismatch_record(ours);
        hooks->give_up(watch);
        return;
    }
}

static void on_notice(int peer, const void *data, size_t bytes)
{
    struct account theirs = {.kind = COLL_KINDS};
    if (bytes == sizeof theirs)
        memcpy(&theirs, data, bytes);
    if (theirs.kind >= COLL_KINDS)
        die("rank %d sent a malformed account of a collective", peer);
    if (theirs.is_answer)
        on_answer(&theirs);
    else
        on_question(peer, &theirs);
}

void mismatch_init(const struct watch_hooks *given)
{
    hooks = given;
    pml_on_notice(NOTICE_MISMATCH, on_notice);
    progress_on_idle(on_idle);
}
