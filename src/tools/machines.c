#include "tools/machines.h"

#include <stdlib.h>
#include <string.h>

#include "base/param.h"
#include "topo/devices.h"

/* The NVLinks between the GPUs of a DGX-1 with V100s. */
static const uint8_t CUBE_MESH[8][8] = {
    {0, 1, 1, 2, 2, 0, 0, 0}, {1, 0, 2, 1, 0, 2, 0, 0}, {1, 2, 0, 2, 0, 0, 1, 0},
    {2, 1, 2, 0, 0, 0, 0, 1}, {2, 0, 0, 0, 0, 1, 1, 2}, {0, 2, 0, 0, 1, 0, 2, 1},
    {0, 0, 1, 0, 1, 2, 0, 2}, {0, 0, 0, 1, 2, 1, 2, 0},
};

enum { H100_NVLINKS = 18, PCIE_3_MEGABYTES = 12000, PCIE_4_MEGABYTES = 24000 };

/* Two GPUs share a PCIe switch, and four a CPU. */
static struct gpu_card made_up(int gpu, int count, bool switched, bool mesh)
{
    struct gpu_card card = {.uuid = {gpu},
                            .address = gpu,
                            .known = true,
                            .pcie_megabytes = mesh ? PCIE_3_MEGABYTES : PCIE_4_MEGABYTES,
                            .switch_links = switched ? H100_NVLINKS : 0,
                            .neighbour_count = count};
    for (int other = 0; other < count; other++) {
        enum distance far = gpu / 4 == other / 4 ? DISTANCE_PHB : DISTANCE_SYS;
        card.neighbours[other] = (struct gpu_neighbour){other, mesh ? CUBE_MESH[gpu][other] : 0,
                                                        gpu / 2 == other / 2 ? DISTANCE_PIX : far};
    }
    return card;
}

static enum status real_cards(int count, struct gpu_card *cards)
{
    const struct host_gpus *host = devices_gpus();
    int visible[MAX_HOST_GPUS];
    int found = devices_visible(getenv("CUDA_VISIBLE_DEVICES"), visible);
    if (!host->count)
        return fail(ERR_ARG, "this host's GPUs are unknown: %s", host->trouble);
    if (found < count)
        return fail(ERR_ARG, "%d GPUs are needed, and this host shows %d", count, found);
    for (int gpu = 0; gpu < count; gpu++)
        cards[gpu] = host->gpus[visible[gpu]].card;
    return OK;
}

enum status machine_cards(const char *kind, int count, struct gpu_card cards[MAX_HOST_GPUS])
{
    bool switched = !strcmp(kind, "nvswitch"), mesh = !strcmp(kind, "mesh");
    if (!strcmp(kind, "here"))
        return real_cards(count, cards);
    if (!switched && !mesh && strcmp(kind, "pcie") != 0)
        return fail(ERR_ARG, "the topology '%.60s' is not nvswitch, mesh, pcie or here", kind);
    if (mesh && count > (int)COUNT_OF(CUBE_MESH))
        return fail(ERR_ARG, "a mesh has at most 8 GPUs, not %d", count);
    for (int gpu = 0; gpu < count; gpu++)
        cards[gpu] = made_up(gpu, count, switched, mesh);
    return OK;
}

bool machine_has_kernel(const struct algorithm *algorithm, enum protocol protocol,
                        const struct problem *problem)
{
    bool allowed =
        !params.gpu_protocol || params.gpu_protocol == 1 + (int)protocol; /* after auto */
    return allowed && algorithm->traits & ALGORITHM_STREAMS &&
           (problem->size <= ALL_PAIRS_RANKS || !(algorithm->traits & ALGORITHM_ALL_PAIRS));
}
