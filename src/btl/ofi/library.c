#include "btl/ofi/library.h"

#include <dlfcn.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/param.h"
#include "boot/boot.h"

enum {
    SMALLEST_UNIVERSE = 16,
    /* rxm pins 33 MB with its default buffers, and 5 MB with these. */
    AMPLE_LOCKABLE_BYTES = 64 * MiB,
    SMALL_RXM_BUFFER = 2048,
};

struct library libfabric;

static rlim_t lockable = RLIM_INFINITY;
static const char *variables_set[4];
static size_t variable_count;

static void set_default(const char *name, unsigned long long value)
{
    if (getenv(name))
        return;
    char text[32];
    snprintf(text, sizeof text, "%llu", value);
    setenv(name, text, 0);
    variables_set[variable_count++] = name;
}

void library_restore_environment(void)
{
    while (variable_count)
        unsetenv(variables_set[--variable_count]);
}

static bool may_lock_any_amount(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective >> CAP_IPC_LOCK & 1;
}

size_t library_pinning_budget(void)
{
    return lockable - MIN(lockable / 4 * 3, AMPLE_LOCKABLE_BYTES);
}

static void set_defaults(void)
{
    /* A library that Debian's libfabric needs would turn SIGSEGV and SIGTERM into exit status 1. */
    set_default("IPATH_NO_BACKTRACE", 1);
    /* rxm sizes a queue by this, and its default is more than some devices allow. */
    set_default("FI_UNIVERSE_SIZE", MAX(job.size, SMALLEST_UNIVERSE));
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && !may_lock_any_amount())
        lockable = limit.rlim_cur;
    if (lockable < AMPLE_LOCKABLE_BYTES)
        set_default("FI_OFI_RXM_BUFFER_SIZE", SMALL_RXM_BUFFER);
    set_default("FI_MR_CACHE_MAX_COUNT", 0); /* see cache.h */
}

enum status library_load(void)
{
    set_defaults();
    /* Never unloaded: providers leave signal handlers and hooks on munmap behind. */
    void *handle = dlopen(params.net_library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return fail(ERR_OTHER,
                    "cannot load libfabric: %s. Install it, or set PLAIT_NET_LIBRARY to its path",
                    dlerror());
#define FIND(name) (libfabric.name = (__typeof__(libfabric.name))dlsym(handle, "fi_" #name))
    if (!FIND(getinfo) || !FIND(dupinfo) || !FIND(freeinfo) || !FIND(fabric) || !FIND(strerror) ||
        !FIND(version))
        return fail(ERR_OTHER, "PLAIT_NET_LIBRARY=%s is not libfabric: %s", params.net_library,
                    dlerror());
    return OK;
}

const char *library_error(long result)
{
    static _Thread_local char text[160];
    const char *cause = libfabric.strerror((int)-result);
    if (result != -FI_ENOMEM || lockable == RLIM_INFINITY)
        return cause;
    snprintf(text, sizeof text, "%s (only %llu KiB may be locked: raise `ulimit -l`)", cause,
             (unsigned long long)lockable / KiB);
    return text;
}
