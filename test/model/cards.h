/* The cards of made-up hosts. GPUs 2k and 2k+1 share a PCIe switch, and 4k to 4k+3 a CPU. */
#pragma once

#include "topo/paths.h"

/* From `nvidia-smi topo -m` on a DGX-1 with V100s. */
static const uint8_t CUBE_MESH[8][8] = {
    {0, 1, 1, 2, 2, 0, 0, 0}, {1, 0, 2, 1, 0, 2, 0, 0}, {1, 2, 0, 2, 0, 0, 1, 0},
    {2, 1, 2, 0, 0, 0, 0, 1}, {2, 0, 0, 0, 0, 1, 1, 2}, {0, 2, 0, 0, 1, 0, 2, 1},
    {0, 0, 1, 0, 1, 2, 0, 2}, {0, 0, 0, 1, 2, 1, 2, 0},
};

static inline struct gpu_card card_of(int gpu, int switch_links, const uint8_t (*mesh)[8])
{
    struct gpu_card card = {.uuid = {gpu + 1},
                            .address = gpu + 1,
                            .known = true,
                            .generation = 9,
                            .links_up = switch_links,
                            .switch_links = switch_links};
    for (int other = 0; other < 8; other++) {
        int nvlinks = mesh ? mesh[gpu][other] : 0;
        enum distance distance = gpu / 2 == other / 2   ? DISTANCE_PIX
                                 : gpu / 4 == other / 4 ? DISTANCE_PHB
                                                        : DISTANCE_SYS;
        card.links_up += nvlinks;
        if (other != gpu)
            card.neighbours[card.neighbour_count++] =
                (struct gpu_neighbour){other + 1, nvlinks, distance};
    }
    return card;
}

static inline void cards_of(struct gpu_card cards[8], int switch_links, const uint8_t (*mesh)[8])
{
    for (int gpu = 0; gpu < 8; gpu++)
        cards[gpu] = card_of(gpu, switch_links, mesh);
}
