/* Setting a station up, and taking it down. */
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "coll/cuda/station.h"
#include "gpu/kit.h"

/* One try at connecting. */
struct meeting {
    struct station *station;
    struct ballot *ballot;
    const struct survey *survey;
    struct needs needs;
    struct gpu_link *links[PROGRAM_MAX_RANKS];      /* by rank: those that were not connected */
    char refusals[PROGRAM_MAX_RANKS][REASON_BYTES]; /* ours, of the way that each is trying */
};

struct gpu_link *station_link(const struct station *station, int peer, int rank)
{
    for (int i = 0; i < station->link_count; i++)
        if (station->links[i]->peer == peer &&
            (!station->of_one_team || station->links[i]->seat == rank))
            return station->links[i];
    return NULL;
}

bool station_is_ready(const struct station *station, const struct survey *survey,
                      struct needs needs)
{
    for (uint64_t ranks = needs.ranks; ranks; ranks &= ranks - 1) {
        int rank = __builtin_ctzll(ranks);
        const struct gpu_link *link = station_link(station, survey->peers[rank], rank);
        if (!link || !link->connected)
            return false;
    }
    return station->scratch || !needs.scratch;
}

static enum status load_kernel(struct gpu_kit *kit)
{
    CUmodule module = NULL;
    CUfunction kernel;
    enum status status = UNLOCKED(
        driver_load_kernel(kernel_fatbin, KERNEL_NAME, KERNEL_MAX_THREADS, &module, &kernel));
    if (status == OK && !kit->run_passes) { /* or another thread was faster */
        kit->collectives = module;
        kit->run_passes = kernel;
    } else if (module) {
        runtime_unlock();
        driver.cuModuleUnload(module);
        runtime_lock();
    }
    return status;
}

/* Goes on where an earlier try failed. */
static enum status equip(struct station *station, bool scratch)
{
    TRY(kit_make(station->context));
    GPU_ENTER(station->context);
    if (!station->context->kit->run_passes)
        TRY(load_kernel(station->context->kit));
    TRY(pinned_make(station->context, &station->abort_flag, sizeof(uint32_t)));
    if (scratch && !station->scratch) {
        CUdeviceptr made;
        TRY(UNLOCKED(DRIVER(cuMemAlloc, &made, program_scratch_bytes())));
        station->scratch = made;
    }
    return station->stream ? OK : DRIVER(cuStreamCreate, &station->stream, CU_STREAM_NON_BLOCKING);
}

static bool shares_host(const struct survey *survey, int rank)
{
    return survey->placement->host_of[rank] == survey->placement->host_of[survey->rank];
}

static struct path path_to(const struct survey *survey, int rank)
{
    return path_between(&survey->cards[survey->rank], &survey->cards[rank]);
}

static struct gpu_link *add_link(struct station *station, const struct survey *survey, int rank)
{
    bool local = shares_host(survey, rank);
    int peer = survey->peers[rank];
    bool first = peer == job.rank ? survey->rank < rank : boot_comes_before(peer);
    struct gpu_link *link =
        gpu_link_new(station->context, peer, first, local ? WAY_PEER : WAY_DIRECT);
    link->seat = rank;
    if (local && path_check_level(path_to(survey, rank)) != OK)
        gpu_link_settle(link, status_message());
    station->links = memory_resize(station->links, station->link_count + 1, sizeof link);
    return station->links[station->link_count++] = link;
}

static void find_missing_links(struct meeting *meeting)
{
    for (uint64_t ranks = meeting->needs.ranks; ranks; ranks &= ranks - 1) {
        int rank = __builtin_ctzll(ranks);
        struct gpu_link *link = station_link(meeting->station, meeting->survey->peers[rank], rank)
                                    ?: add_link(meeting->station, meeting->survey, rank);
        meeting->links[rank] = link->connected ? NULL : link;
    }
}

static bool is_trying(const struct meeting *meeting, int rank)
{
    return meeting->links[rank] && !meeting->links[rank]->connected;
}

static void note_refusal(struct meeting *meeting, int rank, enum status status)
{
    snprintf(meeting->refusals[rank], REASON_BYTES, "%s", status == OK ? "" : status_message());
}

/* Fails if a link has no way left. */
static enum status make_offers(struct meeting *meeting, bool *unfinished)
{
    TRY(equip(meeting->station, meeting->needs.scratch));
    for (int rank = 0; rank < meeting->survey->size; rank++) {
        if (!is_trying(meeting, rank))
            continue;
        struct offer_of_end *offer = &meeting->ballot->votes[rank].offer;
        enum status status = gpu_link_offer(meeting->links[rank], meeting->station->stream, offer);
        if (meeting->links[rank]->way == WAY_PINNED)
            TRY(status);
        offer->made = status == OK;
        note_refusal(meeting, rank, status);
        *unfinished = true;
    }
    return OK;
}

/* Sets `*unfinished` if any rank has offered anything. */
static enum status exchange_offers(struct meeting *meeting, bool *unfinished)
{
    struct vote *votes = meeting->ballot->votes;
    int size = meeting->survey->size;
    memset(votes, 0, size * sizeof *votes);
    *unfinished = false;
    bool ready = make_offers(meeting, unfinished) == OK;
    for (int rank = 0; rank < size; rank++) {
        votes[rank].yes = ready;
        votes[rank].unfinished = *unfinished;
        snprintf(votes[rank].reason, REASON_BYTES, "%s", ready ? "" : status_message());
    }
    TRY(ballot_round(meeting->ballot));
    for (int rank = 0; rank < size; rank++) {
        *unfinished |= votes[rank].unfinished;
        if (!meeting->links[rank])
            continue;
        meeting->links[rank]->id = meeting->links[rank]->id ?: votes[rank].offer.id;
        gpu_link_tidy(meeting->links[rank]);
    }
    return OK;
}

static enum status exchange_answers(struct meeting *meeting)
{
    struct vote *votes = meeting->ballot->votes;
    for (int rank = 0; rank < meeting->survey->size; rank++) {
        if (is_trying(meeting, rank) && votes[rank].offer.made && !*meeting->refusals[rank])
            note_refusal(meeting, rank, gpu_link_accept(meeting->links[rank], &votes[rank].offer));
        memcpy(votes[rank].reason, meeting->refusals[rank], REASON_BYTES);
    }
    TRY(ballot_round(meeting->ballot));
    for (int rank = 0; rank < meeting->survey->size; rank++)
        if (is_trying(meeting, rank))
            gpu_link_settle(meeting->links[rank], *meeting->refusals[rank] ? meeting->refusals[rank]
                                                                           : votes[rank].reason);
    return OK;
}

/* Its rank in the job, if that says anything. */
static int name_of(const struct survey *survey, int rank)
{
    return job.size && !boot_is_stranger(survey->peers[rank]) ? survey->peers[rank] : rank;
}

/* The caller frees the text. NULL if all is well. */
static char *find_unused_nvlink(const struct meeting *meeting)
{
    const struct survey *survey = meeting->survey;
    for (int rank = 0; rank < survey->size; rank++) {
        const struct gpu_link *link = meeting->links[rank];
        if (link && link->way != WAY_PEER && shares_host(survey, rank) &&
            path_to(survey, rank).distance == DISTANCE_NVL)
            return text_format("the NVLink from rank %d to rank %d goes unused: %s",
                               name_of(survey, survey->rank), name_of(survey, rank), link->refusal);
    }
    const struct placement *placement = survey->placement;
    int host = placement->host_of[survey->rank], count = 0;
    struct gpu_card *cards = memory_new(placement->most, sizeof *cards);
    const int *ranks = placement->ranks + placement->starts[host];
    for (; count < placement->starts[host + 1] - placement->starts[host]; count++)
        cards[count] = survey->cards[ranks[count]];
    int down = paths_find_links_down(cards, count);
    char *text = down < 0
                     ? NULL
                     : text_format("%d of the NVLinks of the GPU of rank %d are down; see "
                                   "`nvidia-smi nvlink --status` on %s",
                                   cards[down].links_down, name_of(survey, ranks[down]), job.host);
    free(cards);
    return text;
}

static void warn_of_unused_nvlink(const struct meeting *meeting)
{
    char *cause = params.p2p_level >= DISTANCE_NVL ? find_unused_nvlink(meeting) : NULL;
    if (cause)
        passage_warn_of_nvlink(cause);
    free(cause);
}

static enum status meet(struct meeting *meeting)
{
    find_missing_links(meeting);
    for (;;) {
        bool unfinished;
        TRY(exchange_offers(meeting, &unfinished));
        if (!unfinished)
            return OK;
        TRY(exchange_answers(meeting));
    }
}

enum status station_connect(struct station *station, struct gpu_context *context,
                            struct ballot *ballot, const struct survey *survey, struct needs needs)
{
    station->context = context;
    struct meeting meeting = {station, ballot, survey, .needs = needs};
    enum status status = meet(&meeting);
    if (status == OK)
        warn_of_unused_nvlink(&meeting);
    station->broken |= status != OK && status != ERR_UNSUPPORTED_OPERATION;
    return status;
}

void station_abort(struct station *station)
{
    station->broken = true;
    if (station->abort_flag.host)
        __atomic_store_n((uint32_t *)station->abort_flag.host, 1, __ATOMIC_RELEASE);
}

static void drop_link(struct station *station, int index)
{
    gpu_link_retire(station->links[index]);
    station->links[index] = station->links[--station->link_count];
}

void station_restart(struct station *station)
{
    while (station->link_count > 0)
        drop_link(station, 0);
    station->restarts++;
    station->broken = false;
    if (station->abort_flag.host)
        __atomic_store_n((uint32_t *)station->abort_flag.host, 0, __ATOMIC_RELEASE);
}

void station_drop_stale(struct station *station, int peer, unsigned peer_restarts)
{
    for (int i = 0; i < station->link_count; i++)
        if (station->links[i]->peer == peer && station->links[i]->peer_restarts != peer_restarts)
            drop_link(station, i);
}

void station_close(struct station *station)
{
    for (int i = 0; i < station->link_count; i++)
        gpu_link_retire(station->links[i]);
    free(station->links);
    if (station->stream && kit_is_alive(station->context))
        driver.cuStreamDestroy(station->stream);
    kit_release(station->context, driver.cuMemFree, &station->scratch);
    pinned_free(station->context, &station->abort_flag);
    *station = (struct station){0};
}
