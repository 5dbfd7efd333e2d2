#include "gpu/kit.h"

#include "base/log.h"
#include "base/memory.h"

/* A thread moves about so many bytes, in at most enough blocks to fill a large GPU. */
enum { BYTES_PER_THREAD = 64, MOST_BLOCKS = 512 };

extern INTERNAL const char pack_fatbin[];
EMBED_FATBIN(pack_fatbin, "src/gpu/pack.fatbin");

enum status kit_make(struct gpu_context *context)
{
    if (!context->kit)
        context->kit = memory_new(1, sizeof *context->kit);
    struct gpu_kit *kit = context->kit;
    if (kit->whole)
        return OK;
    GPU_ENTER(context);
    if (!kit->pinned) {
        void *pinned;
        TRY(DRIVER(cuMemHostAlloc, &pinned, (size_t)KIT_BAYS * BAY_BYTES,
                   CU_MEMHOSTALLOC_DEVICEMAP));
        kit->pinned = pinned;
        kit->pinned_id = gpu_describe(pinned).buffer_id;
    }
    for (struct bay *bay = kit->bays; bay < kit->bays + KIT_BAYS; bay++) {
        if (!bay->data)
            TRY(DRIVER(cuEventCreate, &bay->copied, CU_EVENT_DISABLE_TIMING));
        bay->data = kit->pinned + (bay - kit->bays) * BAY_BYTES;
    }
    TRY(driver_load_kernel(pack_fatbin, PACK_KERNEL_NAME, PACK_THREADS, &kit->module, &kit->pack));
    kit->whole = true;
    return OK;
}

struct gpu_kit *kit_of(struct gpu_context *context)
{
    bool tried = context->kit && context->kit->tried;
    if (!tried && kit_make(context) != OK)
        log_warn("device memory will be copied without a pipeline or a pack kernel, which is "
                 "slower: %s.",
                 status_message());
    context->kit->tried = true;
    return context->kit->whole ? context->kit : NULL;
}

bool kit_is_alive(const struct gpu_context *context)
{
    const struct gpu_kit *kit = context->kit;
    return kit && kit->pinned && gpu_describe(kit->pinned).buffer_id == kit->pinned_id;
}

enum status kit_pack(const struct gpu_kit *kit, CUstream stream, struct pack_work *work)
{
    size_t longest = 0;
    for (unsigned i = 0; i < work->group_count; i++)
        longest = MAX(longest, (size_t)work->groups[i].count * work->groups[i].bytes);
    size_t blocks = longest / PACK_THREADS / BYTES_PER_THREAD + 1;
    return DRIVER(cuLaunchKernel, kit->pack, MIN(blocks, MOST_BLOCKS / MAX(work->group_count, 1)),
                  work->group_count, 1, PACK_THREADS, 1, 1, 0, stream, (void *[]){work}, NULL);
}

void kit_release(const struct gpu_context *context, CUresult (*release)(CUdeviceptr address),
                 CUdeviceptr *address)
{
    CUdeviceptr held = *address;
    *address = 0;
    if (!held || !kit_is_alive(context))
        return;
    struct gpu_visit visit = gpu_enter(context);
    if (visit.status == OK)
        (void)UNLOCKED(driver_status("a release", release(held)));
    gpu_leave(&visit);
}

static enum status give_back(const struct gpu_context *context)
{
    const struct gpu_kit *kit = context->kit;
    GPU_ENTER(context);
    for (const struct bay *bay = kit->bays; bay < kit->bays + KIT_BAYS && bay->data; bay++)
        driver.cuEventDestroy(bay->copied);
    if (kit->module)
        driver.cuModuleUnload(kit->module);
    if (kit->collectives)
        driver.cuModuleUnload(kit->collectives);
    return DRIVER(cuMemFreeHost, kit->pinned);
}

void kits_free(void)
{
    for (struct gpu_context *context = gpu_contexts; context; context = context->next) {
        if (kit_is_alive(context))
            (void)give_back(context);
        free(context->kit);
        context->kit = NULL;
    }
}
