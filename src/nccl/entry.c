#include <stdio.h>
#include <string.h>

#include "base/lock.h"
#include "base/log.h"
#include "nccl/bodies.h"
#include "nccl/group.h"
#include "nccl/settings.h"

static char last_error[KiB];

/* Any thread may call NCCL, and this is the last moment when only one is likely to be in MPI. */
void plait_nccl_load(void)
{
    params_translate = nccl_translate_settings;
    if (lock_enabled)
        return;
    lock_enable(false);
    lock_release();
}

void nccl_enter(void)
{
    lock_acquire();
}

ncclResult_t nccl_result(enum status status)
{
    if (status == OK || status == IN_PROGRESS)
        return status == OK ? ncclSuccess : ncclInProgress;
    snprintf(last_error, sizeof last_error, "%s", status_message());
    switch (status) {
    case ERR_ARG:
    case ERR_BUFFER:
        return ncclInvalidArgument;
    case ERR_PROC_FAILED:
    case ERR_REVOKED:
        return ncclRemoteError;
    case ERR_INTERN:
        return ncclInternalError;
    case ERR_OTHER:
    case ERR_NO_MEM: /* the driver's errors have no class of their own */
        return strstr(last_error, "CUDA") ? ncclUnhandledCudaError : ncclSystemError;
    default:
        return ncclInvalidUsage;
    }
}

ncclResult_t nccl_leave(const char *call, enum status status)
{
    if (status != OK && status != IN_PROGRESS) {
        status_record("%s: %s", call, status_message());
        log_warn("%s", status_message());
        group_spoil(status);
    }
    ncclResult_t result = nccl_result(status);
    lock_release();
    return result;
}

ncclResult_t plait_nccl_refuse(const char *call)
{
    nccl_enter();
    return nccl_leave(call, fail(ERR_USAGE, "Plait does not offer this call; see its nccl.md"));
}

enum status nccl_get_version(int *version)
{
    *version = NCCL_VERSION_CODE;
    return OK;
}

const char *plait_ncclGetErrorString(ncclResult_t result)
{
    static const char *const TEXTS[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "a call to CUDA has failed (ncclGetLastError says which)",
        [ncclSystemError] = "a call to the system has failed (ncclGetLastError says which)",
        [ncclInternalError] = "internal error in Plait",
        [ncclInvalidArgument] = "invalid argument (ncclGetLastError says which)",
        [ncclInvalidUsage] = "invalid usage (ncclGetLastError says how)",
        [ncclRemoteError] = "another rank has failed or left (ncclGetLastError says which)",
        [ncclInProgress] = "the operation is in progress",
    };
    return (unsigned)result < COUNT_OF(TEXTS) ? TEXTS[result] : "unknown result code";
}

const char *plait_ncclGetLastError(ncclComm_t comm UNUSED)
{
    static _Thread_local char copy[sizeof last_error];
    lock_acquire();
    memcpy(copy, last_error, sizeof copy);
    lock_release();
    return copy;
}
