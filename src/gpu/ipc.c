#include "gpu/ipc.h"

/* The driver carves smaller allocations out of blocks of this size, and IPC shares whole blocks. */
enum { GRANULE = 2 * MiB };

enum status ipc_export(size_t bytes, CUdeviceptr *address, CUipcMemHandle *handle)
{
    CUdeviceptr made = *address;
    if (!made)
        TRY(DRIVER(cuMemAlloc, &made, round_up(bytes, GRANULE)));
    *address = made;
    return DRIVER(cuIpcGetMemHandle, handle, made);
}

enum status ipc_import(CUipcMemHandle handle, CUdeviceptr *address)
{
    CUdeviceptr mapped;
    TRY(DRIVER(cuIpcOpenMemHandle, &mapped, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    *address = mapped;
    return OK;
}
