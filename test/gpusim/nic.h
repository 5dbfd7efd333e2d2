/* What the simulator offers to a stand-in for a NIC, beside the driver's entry points. */
#pragma once

#include <stddef.h>

#include "base/compiler.h"

/* The ordinal of the device that has this address, or -1. */
EXPORT int gpusim_nic_gpu(const void *address);

/* Where a NIC reads that memory. NULL unless it is within one allocation that has SYNC_MEMOPS. */
EXPORT void *gpusim_nic_view(const void *address, size_t bytes);

/* The bytes arrive only when cuFlushGPUDirectRDMAWrites is called. */
EXPORT void gpusim_nic_write(void *address, const void *data, size_t bytes);
