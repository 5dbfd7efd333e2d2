/* What every call of NCCL goes through. wrap.py says how a body is written. */
#pragma once

#define PLAIT_NCCL_WITHOUT_RUNTIME
#include <plait/nccl.h>

#include "base/status.h"
#include "record/calls.h"

/* A body's status becomes a result by its class: ERR_ARG is ncclInvalidArgument, and these two are
 * ncclInvalidUsage and ncclInProgress. */
#define ERR_USAGE ERR_NOT_SAME
#define IN_PROGRESS ERR_PENDING

struct nccl_comm;

/* These take and release the runtime lock. A failure is printed, and kept for ncclGetLastError. */
void nccl_enter(void);
ncclResult_t nccl_leave(const char *call, enum status status);

/* For the message just recorded, which it keeps too. */
ncclResult_t nccl_result(enum status status);

enum status nccl_find_comm(ncclComm_t handle, struct nccl_comm **comm);

static inline enum status nccl_check_pointer(const void *pointer, const char *name)
{
    return pointer ? OK : fail(ERR_ARG, "the argument `%s` is NULL", name);
}

/* For libnccl: as it is loaded, and for a function that it only has the name of. */
EXPORT void plait_nccl_load(void);
EXPORT ncclResult_t plait_nccl_refuse(const char *call);
