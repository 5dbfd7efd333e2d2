/* The way in to every entry point, and the simulated devices. */
#include <stdarg.h>
#include <stdio.h>

#include "gpusim/versions.h"

struct machine machine;
pthread_mutex_t sim_lock = PTHREAD_MUTEX_INITIALIZER;
_Thread_local bool in_host_function;

static _Thread_local const char *calling;

void *sim_new(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        complain("the host is out of memory");
        abort();
    }
    return memory;
}

void complain(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "gpusim: %s%s%s\n", calling ? calling : "", calling ? ": " : "", text);
}

static CUresult error_named(const char *name, size_t length)
{
    const char *known;
    for (CUresult error = 1; error <= CUDA_ERROR_UNKNOWN; error++)
        if (cuGetErrorName(error, &known) == CUDA_SUCCESS) {
            known += strlen("CUDA_ERROR_");
            if (strlen(known) == length && !strncmp(known, name, length))
                return error;
        }
    if (length > 0)
        complain("there is no CUDA_ERROR_%.*s", (int)length, name);
    return CUDA_ERROR_UNKNOWN;
}

/* GPUSIM_FAIL is FUNCTION[:ERROR[:FIRST]]. It is read at every call, so that a test can change it.
 */
static CUresult injected_failure(const char *function)
{
    static unsigned long calls;
    const char *name = getenv("GPUSIM_FAIL");
    size_t length = name ? strcspn(name, ":") : 0;
    if (!length || strncmp(function, name, length) != 0 ||
        (function[length] && function[length] != '_'))
        return CUDA_SUCCESS;
    const char *error = name + length + (name[length] == ':'), *first = strchr(error, ':');
    if (first && ++calls < strtoul(first + 1, NULL, 10))
        return CUDA_SUCCESS;
    complain("fails, as GPUSIM_FAIL asks");
    return error_named(error, strcspn(error, ":"));
}

CUresult sim_enter(const char *function)
{
    pthread_mutex_lock(&sim_lock);
    calling = function;
    REQUIRE(!in_host_function, NOT_PERMITTED, "a host function must not call the driver");
    PASS(injected_failure(function));
    return machine.initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

void sim_leave(const CUresult *entered)
{
    (void)entered;
    calling = NULL;
    pthread_mutex_unlock(&sim_lock);
}

/* By its index, or by a start of its UUID that no other has. -1 if there is none. */
static int device_named(const char *name, size_t length)
{
    char *end;
    long index = strtol(name, &end, 10);
    if (end > name)
        return index >= 0 && index < hardware.devices ? (int)index : -1;
    int found = -1, matches = 0;
    for (int device = 0; device < hardware.devices && length > 0; device++) {
        char uuid[UUID_TEXT_BYTES];
        uuid_text(device, hardware.mig, uuid);
        if (!strncmp(uuid, name, length)) {
            found = device;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* As in the driver, the list ends at the first entry that names no device, and a process gets no
 * more than one MIG slice. */
static void find_visible_devices(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    int most = hardware.mig ? MIN(hardware.devices, 1) : hardware.devices;
    for (machine.visible = 0; machine.visible < most; machine.visible++) {
        size_t length = list ? strcspn(list, ",") : 0;
        int device = list ? device_named(list, length) : machine.visible;
        if (device < 0)
            return;
        machine.physical[machine.visible] = device;
        if (list)
            list += length + (list[length] == ',');
    }
}

CUresult cuInit(unsigned flags)
{
    __attribute__((cleanup(sim_leave))) CUresult entered = sim_enter(__func__);
    REQUIRE(flags == 0, INVALID_VALUE, "the flags must be 0");
    if (entered != CUDA_ERROR_NOT_INITIALIZED)
        return entered;
    hardware_load();
    find_visible_devices();
    machine.memory = setting("GPUSIM_MEMORY_MIB", 4096) * MiB;
    machine.finds_races = setting("GPUSIM_RACES", 0);
    machine.seed = setting("TEST_SEED", 1);
    machine.initialised = machine.visible > 0;
    return machine.initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    REQUIRE_POINTER(version);
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    REQUIRE_POINTER(count);
    *count = machine.visible;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    REQUIRE_POINTER(device);
    REQUIRE_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    ENTER();
    REQUIRE(name && length > 0, INVALID_VALUE, "there is no room for the name");
    REQUIRE_DEVICE(device);
    snprintf(name, length, "Simulated GPU %d (gpusim)", machine.physical[device]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device)
{
    ENTER();
    REQUIRE(id && length > 0, INVALID_VALUE, "there is no room for the id");
    REQUIRE_DEVICE(device);
    snprintf(id, length, "0000:%02x:00.0", pci_bus_of(gpu_of(machine.physical[device])));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    ENTER();
    REQUIRE_POINTER(uuid);
    REQUIRE_DEVICE(device);
    uuid_bytes(machine.physical[device], hardware.mig, uuid->bytes);
    return CUDA_SUCCESS;
}

/* The first version knows nothing of slices. */
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    PASS(cuDeviceGetUuid_v2(uuid, device));
    uuid_bytes(gpu_of(machine.physical[device]), false, uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *id)
{
    ENTER();
    REQUIRE(device && id, INVALID_VALUE, "an argument is NULL");
    for (int ordinal = 0; ordinal < machine.visible; ordinal++)
        if (gpu_of(machine.physical[ordinal]) == gpu_at(id)) {
            *device = ordinal;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    ENTER();
    REQUIRE_POINTER(bytes);
    REQUIRE_DEVICE(device);
    *bytes = machine.memory;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    ENTER();
    REQUIRE_POINTER(can);
    REQUIRE_DEVICE(device);
    REQUIRE_DEVICE(peer);
    *can = devices_are_peers(machine.physical[device], machine.physical[peer]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device,
                                 CUdevice peer)
{
    PASS(cuDeviceCanAccessPeer(value, device, peer));
    REQUIRE(device != peer, INVALID_DEVICE, "cuDeviceGetP2PAttribute: the devices are the same");
    if (attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)
        *value &= gpus_share_nvlink(machine.physical[device], machine.physical[peer]);
    else
        REQUIRE(attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, NOT_SUPPORTED,
                "cuDeviceGetP2PAttribute: the simulator lacks attribute %d", attribute);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    REQUIRE_POINTER(value);
    REQUIRE_DEVICE(device);
#define ATTRIBUTE(name, value)            \
    {                                     \
        CU_DEVICE_ATTRIBUTE_##name, value \
    }
    const struct {
        CUdevice_attribute attribute;
        int value;
    } known[] = {
        ATTRIBUTE(CAN_MAP_HOST_MEMORY, 1),
        ATTRIBUTE(CAN_FLUSH_REMOTE_WRITES, 0),
        ATTRIBUTE(CAN_USE_64_BIT_STREAM_MEM_OPS, 1),
        ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1),
        ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY / 10),
        ATTRIBUTE(COMPUTE_CAPABILITY_MINOR, COMPUTE_CAPABILITY % 10),
        ATTRIBUTE(COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT),
        ATTRIBUTE(CONCURRENT_KERNELS, 1),
        ATTRIBUTE(COOPERATIVE_LAUNCH, 1),
        ATTRIBUTE(GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS,
                  CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST),
        ATTRIBUTE(GPU_DIRECT_RDMA_SUPPORTED, 1),
        ATTRIBUTE(GPU_DIRECT_RDMA_WRITES_ORDERING, CU_GPU_DIRECT_RDMA_WRITES_ORDERING_NONE),
        ATTRIBUTE(MANAGED_MEMORY, 1),
        ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, MAX_SHARED_BYTES),
        ATTRIBUTE(MAX_THREADS_PER_BLOCK, MAX_BLOCK_THREADS),
        ATTRIBUTE(MEMORY_POOLS_SUPPORTED, 1),
        ATTRIBUTE(MULTIPROCESSOR_COUNT, MULTIPROCESSORS),
        ATTRIBUTE(PCI_BUS_ID, pci_bus_of(gpu_of(machine.physical[device]))),
        ATTRIBUTE(PCI_DEVICE_ID, 0),
        ATTRIBUTE(PCI_DOMAIN_ID, 0),
        ATTRIBUTE(UNIFIED_ADDRESSING, 1),
        ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0),
        ATTRIBUTE(WARP_SIZE, 32),
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].attribute == attribute) {
            *value = known[i].value;
            return CUDA_SUCCESS;
        }
    return REJECT(NOT_SUPPORTED, "the simulator lacks attribute %d", attribute);
}
