#include "gpu/pinned.h"

#include <sys/mman.h>

#include "gpu/kit.h"

enum status pinned_make(const struct gpu_context *context, struct pinned *pinned, size_t bytes)
{
    if (pinned->device)
        return OK;
    if (!pinned->host) {
        void *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (host == MAP_FAILED)
            return fail(ERR_NO_MEM, "cannot map %zu bytes: %m", bytes);
        pinned->host = host;
    }
    pinned->bytes = bytes;
    GPU_ENTER(context);
    TRY(UNLOCKED(DRIVER(cuMemHostRegister, pinned->host, bytes, CU_MEMHOSTREGISTER_DEVICEMAP)));
    CUdeviceptr device;
    enum status status = DRIVER(cuMemHostGetDevicePointer, &device, pinned->host, 0);
    if (status == OK)
        pinned->device = device;
    else
        driver.cuMemHostUnregister(pinned->host);
    return status;
}

static enum status unregister(const struct gpu_context *context, void *host)
{
    GPU_ENTER(context);
    return UNLOCKED(DRIVER(cuMemHostUnregister, host));
}

void pinned_unregister(const struct gpu_context *context, struct pinned *pinned)
{
    if (pinned->device && kit_is_alive(context))
        (void)unregister(context, pinned->host);
    pinned->device = 0;
}

void pinned_free(const struct gpu_context *context, struct pinned *pinned)
{
    pinned_unregister(context, pinned);
    if (pinned->host)
        munmap(pinned->host, pinned->bytes);
    pinned->host = NULL;
}
