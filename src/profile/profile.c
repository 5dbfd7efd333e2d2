#include "profile/profile.h"

#include "base/log.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "pml/meter.h"
#include "profile/clocks.h"
#include "profile/table.h"
#include "profile/talk.h"
#include "profile/timeline.h"
#include "profile/visits.h"

static struct totals own;

static void form_team(struct team *team)
{
    struct roster *everyone = roster_strided(job.size, 0, 1);
    team_init(team, CONTEXT_PROFILE, job.rank, everyone, NULL, NULL);
    roster_release(everyone);
}

enum status profile_start(void)
{
    if (*params.trace) {
        TRY(timeline_start());
        struct team team;
        form_team(&team);
        clocks_compare(&team, AT_START);
        /* Or else the others would start without rank 0, and blame it. A loss does no harm here. */
        (void)coll_run(&(struct coll_call){.kind = COLL_BARRIER, .team = &team});
        team_release(&team);
    }
    if (meter_is_wanted())
        visits_start();
    return OK;
}

void profile_name_team(uint64_t context, const char *name)
{
    if (*params.trace)
        timeline_name_team(context, name);
}

void profile_stop(void)
{
    if (meter)
        visits_stop(&own);
}

static enum status take(struct team *team, int rank, const struct totals *totals)
{
    if (params.profile)
        table_add(rank, totals);
    return *params.trace ? timeline_take(team, rank, totals) : OK;
}

/* A rank sends when it is asked, so rank 0 holds the results of only one at a time. */
static enum status fetch(struct team *team, int rank)
{
    TRY(tell(team, rank, NULL, 0));
    struct totals totals;
    enum status status = totals_hear(team, rank, &totals);
    if (status == OK)
        status = take(team, rank, &totals);
    totals_free(&totals);
    return status;
}

static void gather(struct team *team)
{
    int missing = 0;
    (void)take(team, 0, &own);
    for (int rank = 1; rank < job.size; rank++)
        missing += fetch(team, rank) != OK;
    if (params.profile)
        table_print();
    if (missing)
        log_warn("the %s lacks %d lost rank%s", params.profile ? "profile" : "trace", missing,
                 missing == 1 ? "" : "s");
}

static enum status contribute(struct team *team)
{
    TRY(hear(team, 0, NULL, 0));
    TRY(totals_tell(team, &own));
    return *params.trace ? timeline_tell(team) : OK;
}

void profile_report(void)
{
    if (!meter_is_wanted())
        return;
    struct team team;
    form_team(&team);
    if (*params.trace)
        clocks_compare(&team, AT_END);
    if (job.rank == 0)
        gather(&team);
    else if (contribute(&team) != OK)
        boot_warn("profile", "there is no profile or trace, since rank 0 is lost");
    team_release(&team);
    timeline_finish();
    clocks_free();
    totals_free(&own);
}
