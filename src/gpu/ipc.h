/* Device memory that another process of this host maps. Call inside the context.
 *
 * Only Plait's own memory is shared, never the application's. So any kind of buffer can be sent,
 * and nothing that the application frees stays mapped elsewhere. */
#pragma once

#include "gpu/driver.h"

/* Allocates `*address` unless it is set. */
enum status ipc_export(size_t bytes, CUdeviceptr *address, CUipcMemHandle *handle);

enum status ipc_import(CUipcMemHandle handle, CUdeviceptr *address);
