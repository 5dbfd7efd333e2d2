#include "launcher/survival.h"

#include <string.h>

#include "base/memory.h"
#include "launcher/console.h"
#include "launcher/loop.h"
#include "launcher/tree.h"

/* Complaints about broken links gather for this long, to show which host they have in common. */
static const double HEARING_SECONDS = 1.5;

enum standing { STARTING, RUNNING, LEAVING, LEFT, CONDEMNED, LOST };

struct accusation {
    int accuser, accused;
    char *cause;
};

static struct {
    const struct plan *plan;
    enum standing *standings;
    int *lost, lost_count, leaving_count;
    struct accusation *accusations;
    int accusation_count;
    struct watch hearing;
} survival;

static void say(char *text)
{
    console_say(text, strlen(text));
    free(text);
}

static void stand(int rank, enum standing standing)
{
    survival.leaving_count += (standing == LEAVING) - (survival.standings[rank] == LEAVING);
    survival.standings[rank] = standing;
}

static void release_if_all_are_leaving(void)
{
    int size = survival.plan->size;
    if (survival.leaving_count + survival.lost_count < size)
        return;
    for (int rank = 0; rank < size; rank++)
        if (survival.standings[rank] == LEAVING)
            stand(rank, LEFT);
    tree_send(&(struct message){.kind = MESSAGE_ALL_LEFT});
}

static bool is_victim(const struct message *death, int rank)
{
    int host = survival.plan->host_of[rank];
    if (death->kind == MESSAGE_DEATH)
        return rank == death->subject;
    return death->subject <= host && host < death->value;
}

static bool survive(const struct message *death)
{
    int size = survival.plan->size, survivors = 0;
    for (int rank = 0; rank < size; rank++) {
        bool victim = is_victim(death, rank);
        if (victim && survival.standings[rank] == STARTING)
            return false;
        survivors += !victim && survival.standings[rank] != LOST;
    }
    if (survivors == 0)
        return false;
    for (int rank = 0; rank < size; rank++) {
        if (is_victim(death, rank) && survival.standings[rank] != LOST) {
            stand(rank, LOST);
            survival.lost[survival.lost_count++] = rank;
        }
    }
    say(text_format("%.*s\n  The job goes on with %d of its %d ranks.", (int)death->bytes,
                    death->bytes ? (const char *)death->body : "", survivors, size));
    tree_send(&(struct message){MESSAGE_LOST, .body = survival.lost,
                                .bytes = survival.lost_count * sizeof *survival.lost});
    release_if_all_are_leaving();
    return true;
}

/* Of the two ends of a broken link, the one goes whose host has trouble with more other hosts. At a
 * tie the lower rank stays, so that of two halves of a network one is left whole. */
static void condemn_one_end(const struct accusation *accusation, const int *troubles)
{
    const struct plan *plan = survival.plan;
    int low = MIN(accusation->accuser, accusation->accused);
    int high = MAX(accusation->accuser, accusation->accused);
    if (survival.standings[low] >= LEFT || survival.standings[high] >= LEFT)
        return;
    int rank = troubles[plan->host_of[low]] > troubles[plan->host_of[high]] ? low : high;
    say(text_format("rank %d (%s): %s\n  Ending rank %d, so that the others can go on.",
                    accusation->accuser, plan->hosts.at[plan->host_of[accusation->accuser]],
                    accusation->cause, rank));
    stand(rank, CONDEMNED);
    tree_send(&(struct message){.kind = MESSAGE_KILL, .subject = rank});
}

static bool joins_same_hosts(const struct accusation *one, const struct accusation *other)
{
    const int *host_of = survival.plan->host_of;
    int a = host_of[one->accuser], b = host_of[one->accused];
    int c = host_of[other->accuser], d = host_of[other->accused];
    return (a == c && b == d) || (a == d && b == c);
}

static void judge(void *unused UNUSED)
{
    const struct accusation *all = survival.accusations, *end = all + survival.accusation_count;
    int *troubles = memory_new(survival.plan->hosts.count, sizeof *troubles);
    for (const struct accusation *each = all; each < end; each++) {
        const struct accusation *first = all;
        while (!joins_same_hosts(first, each))
            first++;
        troubles[survival.plan->host_of[each->accuser]] += first == each;
        troubles[survival.plan->host_of[each->accused]] += first == each;
    }
    for (const struct accusation *each = all; each < end; each++) {
        condemn_one_end(each, troubles);
        free(each->cause);
    }
    survival.accusation_count = 0;
    free(troubles);
}

static void hear(const struct message *message)
{
    int count = ++survival.accusation_count;
    survival.accusations = memory_resize(survival.accusations, count, sizeof *survival.accusations);
    survival.accusations[count - 1] =
        (struct accusation){message->subject, message->value,
                            text_format("%.*s", (int)message->bytes,
                                        message->bytes ? (const char *)message->body : "")};
    if (count == 1)
        watch_after(&survival.hearing, HEARING_SECONDS);
}

static bool is_rank(int rank)
{
    return rank >= 0 && rank < survival.plan->size;
}

bool survival_takes(const struct message *message)
{
    int rank = message->subject;
    if (!survival.plan->survives || !is_rank(rank)) /* a host's number is a rank's too */
        return false;
    switch (message->kind) {
    case MESSAGE_DEATH:
    case MESSAGE_HOSTS_LOST:
        return survive(message);
    case MESSAGE_READY:
    case MESSAGE_LEAVING:
        if (survival.standings[rank] < CONDEMNED)
            stand(rank, message->kind == MESSAGE_READY ? RUNNING : LEAVING);
        release_if_all_are_leaving();
        return true;
    case MESSAGE_ACCUSATION:
        if (is_rank(message->value))
            hear(message);
        return true;
    default:
        return false;
    }
}

char *survival_outcome(void)
{
    int size = survival.plan->size, lost = survival.lost_count;
    return lost ? text_format("the job has finished with %d of its %d ranks", size - lost, size)
                : NULL;
}

void survival_init(const struct plan *plan)
{
    survival.plan = plan;
    if (!plan->survives)
        return;
    survival.standings = memory_new(plan->size, sizeof *survival.standings);
    survival.lost = memory_new(plan->size, sizeof *survival.lost);
    watch_timer(&survival.hearing, judge, NULL);
}
