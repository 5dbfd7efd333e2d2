#include "rma/window.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "comm/agree.h"
#include "comm/attribute.h"
#include "comm/create.h"
#include "comm/errhandler.h"
#include "pml/failure.h"
#include "rma/epoch.h"
#include "rma/hints.h"
#include "rma/service.h"

enum { MODEL_UNIFIED = 321 }; /* the MPI ABI's */

int windows_served;
unsigned window_ticks;

/* What a member tells the others. */
struct card {
    int64_t bytes, unit;
    uint64_t handle, alignment;
    struct place place;
    int32_t flavor;
    bool on_device, out_of_memory, wants_apart;
};

void window_poll(void)
{
    progress_test();
}

void window_keep_failure(struct win *win, enum status status)
{
    if (status == OK || win->failure != OK)
        return;
    win->failure = status;
    win->failure_text = text_clone(status_message());
}

enum status window_take_failure(struct win *win)
{
    if (likely(win->failure == OK))
        return OK;
    enum status status = fail(win->failure, "%s", win->failure_text);
    free(win->failure_text);
    win->failure_text = NULL;
    win->failure = OK;
    return status;
}

static bool shares_segment(const struct win *win, int rank)
{
    int peer = roster_peer(window_team(win)->members, rank);
    return pml_uses_shared_memory() && boot_local_rank(peer) >= 0;
}

static bool all_share_segment(const struct win *win)
{
    for (int rank = 0; rank < win->size; rank++)
        if (!shares_segment(win, rank))
            return false;
    return true;
}

static struct card bring_memory(struct win *win, const struct window_plan *plan, size_t alignment)
{
    bool allocates = plan->flavor == FLAVOR_ALLOCATE && plan->bytes > 0;
    if (plan->flavor == FLAVOR_CREATE) {
        win->base = plan->base;
        win->memory = plan->bytes ? gpu_memory_kind(plan->base) : MEMORY_HOST;
    } else if (allocates) {
        void *base = shared_allocate(plan->bytes, alignment);
        if (base || posix_memalign(&base, alignment, plan->bytes) == 0)
            win->base = base;
    }
    struct card card;
    memset(&card, 0, sizeof card); /* its padding travels too */
    card.bytes = plan->bytes;
    card.unit = plan->unit;
    card.handle = win->comm->dressing.handle;
    card.alignment = alignment;
    card.place = shared_find(win->base, plan->bytes);
    card.flavor = plan->flavor;
    card.on_device = win->memory == MEMORY_DEVICE;
    card.out_of_memory = allocates && !win->base;
    card.wants_apart = window_hint_is_true(win->hints, "alloc_shared_noncontig");
    return card;
}

static enum status read_cards(struct win *win, const struct card *cards)
{
    for (int rank = 0; rank < win->size; rank++) {
        const struct card *card = &cards[rank];
        if (card->flavor != cards[0].flavor)
            return fail(ERR_RMA_FLAVOR, "ranks 0 and %d are making different kinds of window",
                        rank);
        if (card->out_of_memory)
            return fail(ERR_NO_MEM, "rank %d cannot allocate its %" PRId64 " bytes of the window",
                        rank, card->bytes);
        win->targets[rank] = (struct target){.bytes = card->bytes,
                                             .unit = card->unit,
                                             .on_device = card->on_device,
                                             .handle = card->handle,
                                             .place = card->place};
    }
    return OK;
}

/* One area has the locks, and then each member's part. */
static enum status lay_out_shared(struct win *win, const struct card *cards, size_t *offsets)
{
    size_t alignment = (size_t)getpagesize(), end = win->size * sizeof *win->locks;
    bool apart = true;
    for (int rank = 0; rank < win->size; rank++) {
        alignment = MAX(alignment, cards[rank].alignment);
        apart &= cards[rank].wants_apart;
    }
    for (int rank = 0; rank < win->size; rank++) {
        offsets[rank] = apart || rank == 0 ? round_up(end, alignment) : end;
        end = offsets[rank] + cards[rank].bytes;
        if (end < offsets[rank] || end > (size_t)1 << 56)
            return fail(ERR_NO_MEM, "the parts of the window add up to more than 2^56 bytes");
    }
    info_set(win->hints, "alloc_shared_noncontig", apart ? "true" : "false");
    return area_share(window_team(win), all_share_segment(win), end, win->size * sizeof *win->locks,
                      alignment, &win->area);
}

static enum status allocate_together(struct win *win, const struct card *cards)
{
    size_t *offsets = memory_new(win->size, sizeof *offsets);
    enum status status = lay_out_shared(win, cards, offsets);
    bool apart = window_hint_is_true(win->hints, "alloc_shared_noncontig");
    for (int rank = 0; status == OK && rank < win->size; rank++)
        if (cards[rank].bytes || !apart)
            win->targets[rank].mapped = win->area.start + offsets[rank];
    free(offsets);
    win->base = win->targets[window_team(win)->rank].mapped;
    win->direct = true;
    return status;
}

/* Returns whether all of the target's memory is now within reach of loads and stores. */
static bool map_target(struct win *win, int rank)
{
    struct target *target = &win->targets[rank];
    if (target->on_device || win->flavor == FLAVOR_DYNAMIC)
        return false;
    if (rank == window_team(win)->rank) {
        target->mapped = win->base;
    } else if (target->bytes && target->place.block.bytes && shares_segment(win, rank)) {
        char *start = shared_map(target->place.block);
        if (start) {
            target->mapping = target->place.block;
            target->mapped = start + target->place.within;
        }
    }
    return target->mapped || target->bytes == 0;
}

/* Nobody leaves the last agreement before all have entered it, and so are ready for commands. */
static enum status map_targets(struct win *win)
{
    bool together = win->size == 1 || all_share_segment(win);
    size_t bytes = win->size * sizeof *win->locks;
    if (together)
        TRY(area_share(window_team(win), true, bytes, bytes, CACHE_LINE, &win->area));
    win->direct = together;
    for (int rank = 0; rank < win->size; rank++)
        win->direct &= map_target(win, rank);
    return agree_on_all(window_team(win), &win->direct);
}

static enum status set_up(struct win *win, const struct window_plan *plan, size_t alignment)
{
    struct card mine = bring_memory(win, plan, alignment);
    struct card *cards = memory_new(win->size, sizeof *cards);
    enum status status = agree_allgather(window_team(win), &mine, cards, sizeof mine);
    if (status == OK)
        status = read_cards(win, cards);
    if (status == OK)
        status = win->flavor == FLAVOR_SHARED ? allocate_together(win, cards) : map_targets(win);
    free(cards);
    win->locks = (struct locks *)win->area.start;
    return status;
}

static void destroy(struct win *win)
{
    service_close(win);
    for (const struct target *target = win->targets; target < win->targets + win->size; target++)
        if (target->mapping.bytes)
            munmap(target->mapped - target->place.within, target->mapping.bytes);
    if (win->flavor == FLAVOR_ALLOCATE && !shared_free(win->base))
        free(win->base);
    area_free(&win->area);
    regions_free(&win->attached);
    info_free(win->hints);
    comm_free(win->comm);
    free(win->failure_text);
    free(win->targets);
    free(win);
}

enum status window_create(struct comm *parent, const struct window_plan *plan, struct win **result)
{
    size_t alignment = CACHE_LINE;
    struct comm *comm;
    if (plan->flavor == FLAVOR_ALLOCATE || plan->flavor == FLAVOR_SHARED)
        TRY(info_alignment(plan->info, &alignment));
    service_start();
    TRY(comm_clone(parent, &comm));

    struct win *win = memory_new(1, sizeof *win);
    *win = (struct win){.comm = comm,
                        .targets = memory_new(comm->team.size, sizeof *win->targets),
                        .size = comm->team.size,
                        .lock_queue = LIST_INIT(win->lock_queue),
                        .bytes = plan->bytes,
                        .unit = (int)MIN(plan->unit, INT32_MAX),
                        .flavor = plan->flavor,
                        .model = MODEL_UNIFIED,
                        .hints = window_hints_new(plan->info, plan->flavor == FLAVOR_SHARED)};
    comm_lend(comm, HANDLE_WIN, win, &errhandler_fatal);
    enum status status = set_up(win, plan, alignment);
    if (status != OK) {
        destroy(win);
        return status;
    }
    windows_served += !win->direct;
    *result = win;
    return OK;
}

/* After a loss, no epoch can be closed in order. Revoking ends whatever is still under way. */
enum status window_free(struct win *win, bool *freed)
{
    struct team *team = window_team(win);
    if (team_check(team) == OK)
        TRY(epoch_check_closed(win));
    TRY(attributes_delete(&win->comm->dressing));
    window_keep_failure(win, epoch_barrier(win));
    if (team_check(team) != OK) {
        if (win->open || win->serving || win->awaited || win->posted)
            team_revoke(team, NULL);
        service_abandon(win);
        epoch_abandon(win);
    }
    for (struct waiter waiter = {0}; win->open || win->serving || win->awaited;)
        progress_wait(&waiter);
    enum status status = window_take_failure(win);
    windows_served -= !win->direct;
    destroy(win);
    *freed = true;
    return status;
}
