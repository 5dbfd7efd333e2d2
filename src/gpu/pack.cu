/* The kernel that gathers a datatype's runs of bytes, or scatters them. */
#include "gpu/pack.h"

template <typename Word>
static __device__ __forceinline__ void move(const pack_group &group, uint64_t packed, bool packing)
{
    unsigned words = group.bytes / sizeof(Word);
#pragma unroll 1
    for (unsigned i = blockIdx.x * PACK_THREADS + threadIdx.x; i < group.count * words;
         i += gridDim.x * PACK_THREADS) {
        unsigned run = i / words, word = i % words;
        Word *spread = (Word *)(group.address + run * group.stride) + word;
        Word *dense = (Word *)(packed + run * group.step) + word;
        __stcg(packing ? dense : spread, __ldcg(packing ? spread : dense));
    }
}

extern "C" __global__
__launch_bounds__(PACK_THREADS) void plait_pack(const __grid_constant__ pack_work work)
{
    pack_group group = work.groups[blockIdx.y];
    uint64_t packed = work.packed + group.packed_at;
    unsigned alignment = group.address | group.stride | packed | group.step | group.bytes;
    if (alignment % sizeof(uint4) == 0)
        move<uint4>(group, packed, work.packing);
    else if (alignment % sizeof(uint2) == 0)
        move<uint2>(group, packed, work.packing);
    else if (alignment % sizeof(unsigned) == 0)
        move<unsigned>(group, packed, work.packing);
    else
        move<unsigned char>(group, packed, work.packing);
}
