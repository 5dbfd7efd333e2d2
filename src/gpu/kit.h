/* What Plait keeps in a context to move the application's data: the pack kernel, and bays of pinned
 * memory. They are made together, once, since that may wait for all the work on the GPU. */
#pragma once

#include "gpu/context.h"
#include "gpu/pack.h"

/* A bay is long enough for a copy to reach the speed of PCIe. */
enum { KIT_BAYS = 17, BAY_BYTES = 512 * KiB };

struct bay {
    char *data;
    CUevent copied; /* for its user */
    bool taken;
};

struct gpu_kit {
    CUmodule module;
    CUfunction pack;
    CUmodule collectives; /* the device executor loads these two */
    CUfunction run_passes;
    char *pinned;
    unsigned long long pinned_id;
    struct bay bays[KIT_BAYS]; /* the first is for a copy that is waited for, and is never taken */
    bool whole, tried;
};

/* Goes on where an earlier try failed. Comes before any work that waits for other ranks. */
enum status kit_make(struct gpu_context *context);

/* NULL if it cannot be made, which one warning says. */
struct gpu_kit *kit_of(struct gpu_context *context);

/* For a context that has had a kit. False if the application has destroyed it, and all that was in
 * it. */
bool kit_is_alive(const struct gpu_context *context);

/* Call inside the context. */
enum status kit_pack(const struct gpu_kit *kit, CUstream stream, struct pack_work *work);

/* Frees or closes `*address` with that function of the driver, unless it is 0 or has gone with the
 * context. Drops the lock. */
void kit_release(const struct gpu_context *context, CUresult (*release)(CUdeviceptr address),
                 CUdeviceptr *address);

void kits_free(void);
