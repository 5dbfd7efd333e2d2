/* Setting a station up, and taking it down. */
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "coll/cuda/station.h"

/* One try at connecting. */
struct meeting {
    struct station *station;
    struct ballot *ballot;
    const struct survey *survey;
    const struct program *program;
    int count; /* of the links that are not yet connected */
    struct {
        int rank;
        struct link *link;
    } missing[KERNEL_MAX_LINKS];
    char warning[REASON_BYTES];
};

struct link *station_link(const struct station *station, int peer)
{
    struct link *link = station->links;
    while (link && link->peer != peer)
        link = link->next;
    return link;
}

bool station_is_ready(const struct station *station, const struct survey *survey,
                      const struct program *program)
{
    for (unsigned i = 0; i < program->work.link_count; i++) {
        const struct link *link = station_link(station, survey->peers[program->neighbours[i]]);
        if (!link || !link->connected)
            return false;
    }
    return station->scratch || !program->uses_scratch;
}

static enum status load_kernel(struct station *station)
{
    if (!station->module)
        TRY(DRIVER(cuModuleLoadData, &station->module, kernel_fatbin));
    TRY(DRIVER(cuModuleGetFunction, &station->kernel, station->module, KERNEL_NAME));
    /* A driver that loads lazily must do so now, and not in a launch that other GPUs spin on. */
    int threads;
    TRY(DRIVER(cuFuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
               station->kernel));
    if (threads < KERNEL_MAX_THREADS)
        return fail(ERR_OTHER, "its GPU runs the kernel with only %d threads", threads);
    return OK;
}

/* Goes on where an earlier try failed. */
static enum status equip(struct station *station)
{
    if (station->stream)
        return OK;
    if (!station->witness) {
        TRY(DRIVER(cuMemAlloc, &station->witness, 1));
        station->witness_id = gpu_describe((void *)station->witness).buffer_id;
    }
    TRY(load_kernel(station));
    if (!station->abort_flag)
        TRY(DRIVER(cuMemHostAlloc, (void **)&station->abort_flag, sizeof *station->abort_flag,
                   CU_MEMHOSTALLOC_DEVICEMAP));
    *station->abort_flag = 0;
    TRY(DRIVER(cuMemHostGetDevicePointer, &station->abort_flag_on_device,
               (void *)station->abort_flag, 0));
    return DRIVER(cuStreamCreate, &station->stream, CU_STREAM_NON_BLOCKING);
}

static bool shares_host(const struct survey *survey, int rank)
{
    return survey->placement->host_of[rank] == survey->placement->host_of[survey->rank];
}

static struct path path_to(const struct survey *survey, int rank)
{
    return path_between(&survey->cards[survey->rank], &survey->cards[rank]);
}

static struct link *add_link(struct station *station, const struct survey *survey, int rank)
{
    struct link *link = memory_new(1, sizeof *link);
    link->peer = survey->peers[rank];
    link->next = station->links;
    if (!shares_host(survey, rank))
        snprintf(link->refusal, sizeof link->refusal, "it is on another host");
    else if (!path_allows_peers(path_to(survey, rank), params.p2p_level))
        snprintf(link->refusal, sizeof link->refusal, "PLAIT_P2P_LEVEL rules out their path, %s",
                 distance_name(path_to(survey, rank).distance));
    return station->links = link;
}

static void find_missing_links(struct meeting *meeting)
{
    for (unsigned i = 0; i < meeting->program->work.link_count; i++) {
        int rank = meeting->program->neighbours[i];
        struct link *link = station_link(meeting->station, meeting->survey->peers[rank]);
        if (!link)
            link = add_link(meeting->station, meeting->survey, rank);

        meeting->missing[meeting->count].rank = rank;
        meeting->missing[meeting->count].link = link;
        meeting->count += !link->connected;
    }
}

static enum status make_offers(struct meeting *meeting)
{
    struct station *station = meeting->station;
    TRY(equip(station));
    if (meeting->program->uses_scratch && !station->scratch) {
        CUdeviceptr scratch;
        TRY(DRIVER(cuMemAlloc, &scratch, program_scratch_bytes()));
        station->scratch = scratch;
    }
    for (int i = 0; i < meeting->count; i++)
        link_offer(meeting->missing[i].link, station->stream,
                   &meeting->ballot->votes[meeting->missing[i].rank].offer);
    return OK;
}

static enum status accept_offers(struct meeting *meeting)
{
    for (int i = 0; i < meeting->count; i++) {
        struct link *link = meeting->missing[i].link;
        struct vote *vote = &meeting->ballot->votes[meeting->missing[i].rank];
        link_accept(link, &vote->offer);
        snprintf(vote->reason, sizeof vote->reason, "%s", link->refusal);
    }
    return OK;
}

static void find_warning(struct meeting *meeting)
{
    const struct survey *survey = meeting->survey;
    if (meeting->station->warned || params.p2p_level < DISTANCE_NVL)
        return;
    if (paths_find_links_down(&survey->cards[survey->rank], 1) >= 0)
        snprintf(meeting->warning, sizeof meeting->warning,
                 "%d of the NVLinks of this rank's GPU are down; see `nvidia-smi nvlink --status`",
                 survey->cards[survey->rank].links_down);
    for (int i = 0; i < meeting->count; i++) {
        int rank = meeting->missing[i].rank;
        const char *refusal = meeting->missing[i].link->refusal;
        if (*refusal && shares_host(survey, rank) && path_to(survey, rank).distance == DISTANCE_NVL)
            snprintf(meeting->warning, sizeof meeting->warning,
                     "the NVLink to rank %d goes unused: %.120s", survey->peers[rank], refusal);
    }
}

static enum status settle(struct meeting *meeting)
{
    struct vote *votes = meeting->ballot->votes;
    enum status status = OK;
    for (int i = 0; i < meeting->count; i++) {
        enum status settled =
            link_settle(meeting->missing[i].link, votes[meeting->missing[i].rank].reason);
        status = settled == OK ? status : settled;
    }
    find_warning(meeting);
    for (int rank = 0; rank < meeting->survey->size; rank++)
        snprintf(votes[rank].reason, sizeof votes[rank].reason, "%s", meeting->warning);
    return status;
}

/* Does `step` in the context, and votes on how it went. */
static int agree_on(enum status (*step)(struct meeting *), struct meeting *meeting)
{
    enum status status = gpu_enter(meeting->station->context);
    if (status == OK) {
        status = step(meeting);
        gpu_leave();
    }
    for (int rank = 0; rank < meeting->survey->size; rank++) {
        struct vote *vote = &meeting->ballot->votes[rank];
        vote->yes = status == OK;
        if (!vote->yes)
            snprintf(vote->reason, sizeof vote->reason, "%s", status_message());
    }
    return ballot_round(meeting->ballot);
}

/* Of the ranks that have a warning, the first speaks for all. */
static void warn_once(const struct meeting *meeting)
{
    for (int rank = 0; rank < meeting->survey->size; rank++)
        if (*meeting->ballot->votes[rank].reason) {
            if (rank == meeting->survey->rank)
                log_warn("collectives on device memory will be slower than they could be: %s.",
                         meeting->warning);
            meeting->station->warned = true;
            return;
        }
}

static void conclude(const struct meeting *meeting)
{
    bool entered = gpu_enter(meeting->station->context) == OK;
    for (int i = 0; i < meeting->count; i++) {
        struct link *link = meeting->missing[i].link;
        link->connected = true;
        if (entered)
            link_drop_unused_end(link);
        if (link->proxy)
            log_info("the GPU of rank %d is reached through host memory: %s", link->peer,
                     link->refusal);
        else
            log_info("the GPU of rank %d is reached peer to peer", link->peer);
    }
    if (entered)
        gpu_leave();
    warn_once(meeting);
}

int station_connect(struct station *station, struct gpu_context *context, struct ballot *ballot,
                    const struct survey *survey, const struct program *program)
{
    station->context = context;
    struct meeting meeting = {station, ballot, survey, .program = program};
    find_missing_links(&meeting);
    int objector = agree_on(make_offers, &meeting);
    if (objector == NOBODY)
        objector = agree_on(accept_offers, &meeting);
    if (objector == NOBODY)
        objector = agree_on(settle, &meeting);
    if (objector == NOBODY)
        conclude(&meeting);
    return objector;
}

/* False if the context is gone, and all that was in it. */
static bool enter_if_alive(const struct station *station)
{
    return station->witness &&
           gpu_describe((void *)station->witness).buffer_id == station->witness_id &&
           gpu_enter(station->context) == OK;
}

static void free_equipment(const struct station *station)
{
    for (struct link *link = station->links; link; link = link->next)
        link_free_ends(link);
    if (station->scratch)
        driver.cuMemFree(station->scratch);
    if (station->stream)
        driver.cuStreamDestroy(station->stream);
    if (station->abort_flag)
        driver.cuMemFreeHost((void *)station->abort_flag);
    if (station->module)
        driver.cuModuleUnload(station->module);
    driver.cuMemFree(station->witness);
}

void station_close(struct station *station)
{
    if (enter_if_alive(station)) {
        for (struct link *link = station->links; link; link = link->next)
            link_unmap(link);
        gpu_leave();
    }
    int neighbours = 0;
    for (struct link *link = station->links; link; link = link->next, neighbours++) {
        if (link->proxy)
            proxy_free(link->proxy);
        ballot_part_from(link->peer);
    }
    ballot_await_parting(neighbours);
    if (enter_if_alive(station)) {
        free_equipment(station);
        gpu_leave();
    }
    for (struct link *next; station->links; station->links = next) {
        next = station->links->next;
        free(station->links);
    }
    *station = (struct station){0};
}
