#include "rma/access.h"

#include <inttypes.h>

#include "boot/boot.h"
#include "btl/shm/remote.h"
#include "rma/epoch.h"
#include "rma/origin.h"

enum {
    /* A shorter copy is not worth a system call, if the target is about to call us anyway. */
    MIN_SINGLE_COPY = 8 * KiB,
    MAX_SINGLE_COPY = 1024 * MiB, /* the kernel stops at 2 GiB */
};

enum status access_refuse_unattached(int rank, uint64_t address)
{
    return fail(ERR_RMA_RANGE,
                "the access at address %#" PRIx64 " of rank %d reaches memory that is not attached "
                "to the window",
                address, rank);
}

/* Sets the target's address to its offset in the window. */
static enum status place_target(const struct win *win, struct access *access)
{
    const struct target *target = &win->targets[access->rank];
    const struct datatype *type = access->target.type;
    int128 offset = (int128)access->displacement * target->unit;
    int128 reach = (int128)(access->target.count - 1) * type->extent;
    int128 low = offset + type->true_lower_bound + MIN(reach, 0);
    int128 high = offset + type->true_lower_bound + type->true_extent + MAX(reach, 0);
    if (win->flavor != FLAVOR_DYNAMIC && (low < 0 || high > target->bytes))
        return fail(ERR_RMA_RANGE,
                    "the access spans %.0f bytes from byte %.0f (displacement %" PRId64
                    " in units of %" PRId64 "), but rank %d's window has %" PRId64 " bytes",
                    (double)(high - low), (double)low, access->displacement, target->unit,
                    access->rank, target->bytes);
    access->target.address = (char *)(uintptr_t)offset;
    return OK;
}

static enum status do_here(struct win *win, struct access *access)
{
    struct buffer *target = &access->target;
    bool own = access->rank == window_team(win)->rank;
    uintptr_t base = (uintptr_t)(own ? win->base : win->targets[access->rank].mapped);
    target->address = (char *)(base + (uintptr_t)target->address);
    target->memory = own ? win->memory : MEMORY_HOST;
    if (win->flavor == FLAVOR_DYNAMIC &&
        !regions_hold(&win->attached, target, access->taken ? access->taken : access->given))
        return access_refuse_unattached(access->rank, (uintptr_t)target->address);

    if (access->kind == COMMAND_ACCUMULATE)
        return combine(&(struct combination){access->arithmetic, target, &access->operand,
                                             &access->result, access->given, access->taken},
                       win->direct ? &win->locks[access->rank] : NULL, window_team(win));
    if (access->kind == COMMAND_GET) {
        buffer_copy(&access->result, target, access->taken);
    } else {
        buffer_copy(target, &access->operand, access->given);
        win->stored = true;
    }
    return OK;
}

static bool try_single_copy(const struct win *win, const struct access *access)
{
    const struct target *target = &win->targets[access->rank];
    bool puts = access->kind == COMMAND_PUT, passive = win->locked_all || win->locked;
    const struct buffer *ours = puts ? &access->operand : &access->result;
    size_t bytes = access->given + access->taken;
    if (win->flavor == FLAVOR_DYNAMIC || target->on_device || !buffer_is_plain(ours) ||
        !access->target.type->contiguous || (bytes < MIN_SINGLE_COPY && !passive) ||
        !pml_uses_shared_memory())
        return false;
    int local_rank = boot_local_rank(roster_peer(window_team(win)->members, access->rank));
    struct place theirs = {.address =
                               target->place.address + (uintptr_t)buffer_start(&access->target)};
    if (local_rank < 0 || !remote_reaches(local_rank, &theirs))
        return false;
    for (size_t done = 0; done < bytes; done += MAX_SINGLE_COPY)
        if (!remote_copy(local_rank, &theirs, puts ? REMOTE_WRITE : REMOTE_READ, buffer_start(ours),
                         done, MIN(bytes - done, MAX_SINGLE_COPY)))
            return false;
    return true;
}

static enum status route(struct win *win, struct access *access, struct request **request)
{
    const struct target *target = &win->targets[access->rank];
    if (win->direct || access->rank == window_team(win)->rank)
        return do_here(win, access);
    if (access->kind != COMMAND_ACCUMULATE && !target->lock_pending) {
        if (target->mapped)
            return do_here(win, access);
        if (try_single_copy(win, access))
            return OK;
    }
    return origin_access(win, access, request);
}

enum status access_start(struct win *win, struct access *access, struct request **request)
{
    bool moves = access->rank != RANK_NULL && (access->given || access->taken);
    if (moves && access->displacement < 0 && win->flavor != FLAVOR_DYNAMIC)
        return fail(ERR_DISP, "the target's displacement is negative (%" PRId64 ")",
                    access->displacement);
    TRY(epoch_check_access(win, access->rank));
    if (moves)
        TRY(place_target(win, access));
    TRY(epoch_admit(win, access->rank));
    if (moves)
        TRY(route(win, access, request));
    window_tick();
    return OK;
}
