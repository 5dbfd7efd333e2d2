/* The leader is the lowest rank not known to be lost. Each survivor sends it a CONTRIBUTION; it
 * answers all with a PROPOSAL; once each has sent its ASSENT, it sends a COMMIT. When the leader is
 * lost, all contribute again to the next, which repeats the proposal that it holds, if any.
 *
 * Nobody finishes before every survivor holds the proposal, so that no other can follow it. And
 * nothing is kept afterwards. A proposal shows that every survivor has begun, so a rank that hears
 * of one for an agreement that it does not have must have finished that, and answers accordingly.
 *
 * This relies on no living rank ever being taken for lost: see boot/losses.h. */
#include "comm/consensus.h"

#include "base/memory.h"
#include "boot/boot.h"

enum step { CONTRIBUTION, PROPOSAL, ASSENT, COMMIT };

struct note {
    uint64_t context, number;
    int32_t step, rank;
    int32_t proposed; /* whether the sender holds a proposal */
    int32_t unused;
    struct verdict verdict;
};

/* The leader's count of the answers to one step. */
struct tally {
    enum step awaited;
    int first_silent; /* the ranks before it have answered, or are lost */
    struct verdict sum;
    bool answered[];
};

/* A contribution to an agreement that has not begun here. */
struct early {
    struct list link;
    struct note note;
};

static struct list running = LIST_INIT(running), earlies = LIST_INIT(earlies);

static bool is_lost(const struct consensus *consensus, int rank)
{
    return peer_is_lost(roster_peer(consensus->team->members, rank));
}

static void send_to(const struct consensus *consensus, int rank, enum step step)
{
    const struct team *team = consensus->team;
    struct note note = {.context = team->context,
                        .number = consensus->number,
                        .step = step,
                        .rank = team->rank,
                        .proposed = consensus->proposed,
                        .verdict = step == CONTRIBUTION ? consensus->own : consensus->verdict};
    pml_notify(roster_peer(team->members, rank), NOTICE_CONSENSUS, &note, sizeof note);
}

static void send_to_all(const struct consensus *consensus, enum step step)
{
    for (int rank = 0; rank < consensus->team->size; rank++)
        send_to(consensus, rank, step);
}

static struct tally *restart_tally(struct consensus *consensus, enum step awaited)
{
    free(consensus->tally);
    consensus->tally = memory_new(1, sizeof *consensus->tally + consensus->team->size);
    consensus->tally->awaited = awaited;
    consensus->tally->sum = consensus->own;
    return consensus->tally;
}

static void count(struct consensus *consensus, const struct note *note)
{
    struct tally *tally =
        consensus->tally ? consensus->tally : restart_tally(consensus, CONTRIBUTION);
    if (note->step != (int)tally->awaited)
        return;
    tally->answered[note->rank] = true;
    tally->sum.flags[0] &= note->verdict.flags[0];
    tally->sum.flags[1] &= note->verdict.flags[1];
    tally->sum.losses = MAX(tally->sum.losses, note->verdict.losses);
    tally->sum.acknowledged = MIN(tally->sum.acknowledged, note->verdict.acknowledged);
}

static bool all_have_answered(const struct consensus *consensus)
{
    struct tally *tally = consensus->tally;
    for (; tally->first_silent < consensus->team->size; tally->first_silent++)
        if (!tally->answered[tally->first_silent] && !is_lost(consensus, tally->first_silent))
            return false;
    return true;
}

static int ranks_lost(void)
{
    int count = 0;
    for (int i = 0; i < failures.lost_count; i++)
        count += failures.lost[i] < job.size;
    return count;
}

static void lead(struct consensus *consensus)
{
    struct tally *tally = consensus->tally;
    if (tally->awaited == CONTRIBUTION && (consensus->proposed || all_have_answered(consensus))) {
        if (!consensus->proposed) {
            consensus->verdict = tally->sum;
            consensus->verdict.losses = MAX(tally->sum.losses, ranks_lost());
            consensus->verdict.contexts[0] = team_draw_context();
            consensus->verdict.contexts[1] = team_draw_context();
            consensus->proposed = true;
        }
        restart_tally(consensus, ASSENT);
        send_to_all(consensus, PROPOSAL);
    } else if (tally->awaited == ASSENT && all_have_answered(consensus)) {
        tally->awaited = COMMIT;
        send_to_all(consensus, COMMIT);
    }
}

static void follow_first_survivor(struct consensus *consensus)
{
    do
        consensus->leader++;
    while (is_lost(consensus, consensus->leader));
    send_to(consensus, consensus->leader, CONTRIBUTION);
}

/* A verdict waits until this rank has heard of the losses that it counts. */
static void advance(struct consensus *consensus)
{
    if (!consensus->committed && is_lost(consensus, consensus->leader))
        follow_first_survivor(consensus);
    if (consensus->leader == consensus->team->rank && consensus->tally)
        lead(consensus);
    if (!consensus->committed || ranks_lost() < consensus->verdict.losses)
        return;
    list_remove(&consensus->link);
    free(consensus->tally);
    consensus->reached(consensus);
}

static bool concerns(const struct note *note, const struct consensus *consensus)
{
    return note->context == consensus->team->context && note->number == consensus->number &&
           note->rank >= 0 && note->rank < consensus->team->size;
}

/* For an agreement that is final here, or has not begun. */
static void take_stray(int peer, struct note note)
{
    if (note.step == CONTRIBUTION && !note.proposed) {
        struct early *early = memory_new(1, sizeof *early);
        early->note = note;
        list_append(&earlies, &early->link);
    } else if (note.step == CONTRIBUTION || note.step == PROPOSAL) {
        note.step = COMMIT;
        pml_notify(peer, NOTICE_CONSENSUS, &note, sizeof note);
    }
}

static void take(struct consensus *consensus, const struct note *note)
{
    if (note->step == COMMIT) {
        consensus->committed = true;
        if (consensus->tally && consensus->tally->awaited != COMMIT) { /* some wait for us */
            consensus->tally->awaited = COMMIT;
            send_to_all(consensus, COMMIT);
        }
    } else if (note->step != PROPOSAL) {
        count(consensus, note);
    } else if (note->rank >= consensus->leader) {
        consensus->leader = note->rank;
        consensus->verdict = note->verdict;
        consensus->proposed = true;
        send_to(consensus, note->rank, ASSENT);
    }
}

static void on_note(int peer, const void *data, size_t bytes)
{
    const struct note *note = data;
    if (bytes != sizeof *note)
        return;
    LIST_FOR_EACH (link, &running) {
        struct consensus *consensus = CONTAINER_OF(link, struct consensus, link);
        if (concerns(note, consensus) && !consensus->committed) {
            take(consensus, note);
            advance(consensus);
            return;
        }
    }
    take_stray(peer, *note);
}

void consensus_start(struct consensus *consensus, uint64_t number)
{
    consensus->number = number;
    consensus->own = (struct verdict){.flags = {~0, ~0},
                                      .losses = ranks_lost(),
                                      .acknowledged = team_fate(consensus->team)->acknowledged};
    consensus->own.flags[consensus->side] = consensus->flag;
    consensus->proposed = consensus->committed = false;
    consensus->tally = NULL;
    consensus->leader = -1;
    list_append(&running, &consensus->link);
    LIST_FOR_EACH (link, &earlies) {
        struct early *early = CONTAINER_OF(link, struct early, link);
        if (concerns(&early->note, consensus)) {
            count(consensus, &early->note);
            list_remove(link);
            free(early);
        }
    }
    follow_first_survivor(consensus);
}

static void on_failure(struct listener *listener UNUSED)
{
    LIST_FOR_EACH (link, &running)
        advance(CONTAINER_OF(link, struct consensus, link));
}

static struct listener listener = {.heard = on_failure};

void consensus_init(void)
{
    pml_on_notice(NOTICE_CONSENSUS, on_note);
    failures_listen(&listener);
}

/* The handler stays, for those who have yet to finish an agreement that is over here. */
void consensus_finalize(void)
{
    list_remove(&listener.link);
    LIST_FOR_EACH (link, &earlies)
        free(CONTAINER_OF(link, struct early, link));
    list_init(&earlies);
}
