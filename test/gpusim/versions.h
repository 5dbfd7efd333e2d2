/* Entry points with several versions, of which cuda.h declares only its own. */
#pragma once

#include "gpusim/sim.h"

#undef cuCtxCreate
#undef cuDeviceGetUuid
#undef cuEventElapsedTime
#undef cuGetProcAddress
#undef cuStreamGetCaptureInfo

/* NOLINTBEGIN(readability-redundant-declaration) */
EXPORT CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);
EXPORT CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device);
EXPORT CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
EXPORT CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end);
EXPORT CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags);
EXPORT CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
                                          cuuint64_t *id, CUgraph *graph,
                                          const CUgraphNode **dependencies, size_t *count);
/* NOLINTEND(readability-redundant-declaration) */
