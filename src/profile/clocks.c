#include "profile/clocks.h"

#include "base/clock.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "profile/talk.h"

enum { ROUND_TRIPS = 20 };

/* From the quickest round trip: at `theirs`, our clock was within `error` of `ours`. */
struct reading {
    int64_t theirs, ours, error;
};

static struct reading (*readings)[2]; /* by a host's lowest rank, and then by moment */

static enum status ask(struct team *team, int rank, struct reading *best)
{
    for (int i = 0; i < ROUND_TRIPS; i++) {
        int64_t asked_at = clock_now(), theirs;
        TRY(tell(team, rank, NULL, 0));
        TRY(hear(team, rank, &theirs, sizeof theirs));
        int64_t half = (clock_now() - asked_at) / 2 + 1;
        if (!best->error || half < best->error)
            *best = (struct reading){theirs, asked_at + half, half};
    }
    return OK;
}

static enum status answer(struct team *team)
{
    for (int i = 0; i < ROUND_TRIPS; i++) {
        TRY(hear(team, 0, NULL, 0));
        TRY(tell(team, 0, &(int64_t){clock_now()}, sizeof(int64_t)));
    }
    return OK;
}

void clocks_compare(struct team *team, enum moment moment)
{
    if (job.rank == 0) {
        if (!readings)
            readings = memory_new(job.size, sizeof *readings);
        for (int rank = 1; rank < job.size; rank++)
            if (boot_host_leader(rank) == rank)
                (void)ask(team, rank, &readings[rank][moment]);
    } else if (job.local_rank == 0) {
        (void)answer(team);
    }
}

int64_t clocks_convert(int rank, int64_t time)
{
    const struct reading *start = &readings[boot_host_leader(rank)][AT_START], *end = start + 1;
    int64_t since = time - start->theirs, between = end->theirs - start->theirs;
    if (!start->error || !end->error) /* our own host, or one whose lowest rank is lost */
        return start->ours + since;
    double drift = (double)(end->ours - start->ours - between) / (double)between;
    return start->ours + since + (int64_t)(drift * (double)since);
}

int64_t clocks_error(int rank)
{
    const struct reading *both = readings[boot_host_leader(rank)];
    return MAX(both[AT_START].error, both[AT_END].error);
}

void clocks_free(void)
{
    free(readings);
    readings = NULL;
}
