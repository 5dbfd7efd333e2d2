/* Paths and rings among GPUs. */
#include "support/unit.h"

#include "model/cards.h"

static void assert_visits_each_once(const uint8_t *order, int size)
{
    uint64_t seen = 0;
    for (int at = 0; at < size; at++)
        seen |= UINT64_C(1) << order[at];
    ck_assert(seen == UINT64_MAX >> (64 - size));
}

UNIT_TEST(rings_take_every_link_of_a_cube_mesh_once)
{
    struct gpu_card cards[8];
    struct rings rings;
    uint8_t taken[8][8] = {0};
    cards_of(cards, 0, CUBE_MESH);
    rings_find(cards, 8, 16, &rings);
    ck_assert_int_eq(rings.count, 6);
    for (int ring = 0; ring < rings.count; ring++) {
        assert_visits_each_once(rings.order[ring], 8);
        for (int at = 0; at < 8; at++)
            taken[rings.order[ring][at]][rings.order[ring][(at + 1) % 8]]++;
    }
    ck_assert_mem_eq(taken, CUBE_MESH, sizeof taken);
    rings_find(cards, 8, 4, &rings);
    ck_assert_int_eq(rings.count, 4);
}

UNIT_TEST(rings_of_any_part_of_a_mesh_claim_only_links_that_are_there)
{
    for (unsigned part = 1; part < 256; part++) {
        struct gpu_card cards[8];
        int gpus[8], size = 0, taken[8][8] = {0};
        for (int gpu = 0; gpu < 8; gpu++)
            if (part >> gpu & 1) {
                cards[size] = card_of(gpu, 0, CUBE_MESH);
                gpus[size++] = gpu;
            }
        struct rings rings;
        rings_find(cards, size, 16, &rings);
        ck_assert_int_ge(rings.count, 1);
        for (int ring = 0; ring < rings.count; ring++) {
            const uint8_t *order = rings.order[ring];
            assert_visits_each_once(order, size);
            for (int at = 0; rings.distance == DISTANCE_NVL && at < size; at++) {
                int from = gpus[order[at]], to = gpus[order[(at + 1) % size]];
                taken[from][to] += rings.nvlinks / rings.count;
                ck_assert_int_le(taken[from][to], CUBE_MESH[from][to]);
            }
        }
    }
}

UNIT_TEST(a_switch_needs_one_ring_in_the_given_order)
{
    struct gpu_card cards[8];
    struct rings rings;
    cards_of(cards, 18, NULL);
    rings_find(cards, 8, 16, &rings);
    ck_assert_int_eq(rings.count, 1);
    ck_assert_int_eq(rings.nvlinks, 18);
    ck_assert_mem_eq(rings.order[0], ((uint8_t[]){0, 1, 2, 3, 4, 5, 6, 7}), 8);
}

UNIT_TEST(a_ring_over_pcie_crosses_each_boundary_as_seldom_as_it_can)
{
    static const int SHUFFLED[8] = {5, 0, 6, 3, 4, 1, 7, 2};
    struct gpu_card cards[8];
    struct rings rings;
    int hops[DISTANCE_UNKNOWN + 1] = {0};
    for (int each = 0; each < 8; each++)
        cards[each] = card_of(SHUFFLED[each], 0, NULL);
    rings_find(cards, 8, 16, &rings);
    for (int at = 0; at < 8; at++)
        hops[path_between(&cards[rings.order[0][at]], &cards[rings.order[0][(at + 1) % 8]])
                 .distance]++;
    ck_assert_int_eq(hops[DISTANCE_PIX], 4);
    ck_assert_int_eq(hops[DISTANCE_PHB], 2);
    ck_assert_int_eq(hops[DISTANCE_SYS], 2);
    ck_assert_int_eq(rings.distance, DISTANCE_SYS);
}

UNIT_TEST(the_most_gpus_of_which_nothing_is_known_still_make_a_ring)
{
    static struct gpu_card cards[MAX_RING_SIZE];
    struct rings rings;
    for (int gpu = 0; gpu < MAX_RING_SIZE; gpu++)
        cards[gpu].uuid[0] = gpu;
    rings_find(cards, MAX_RING_SIZE, 16, &rings);
    assert_visits_each_once(rings.order[0], MAX_RING_SIZE);
}

UNIT_TEST(the_level_limits_peer_access)
{
    struct gpu_card cards[8], slice = {.uuid = {99}};
    cards_of(cards, 0, CUBE_MESH);
    struct path near = path_between(&cards[0], &cards[3]), far = path_between(&cards[0], &cards[7]);
    ck_assert_int_eq(near.nvlinks, 2);
    ck_assert(path_allows_peers(near, DISTANCE_NVL) && !path_allows_peers(near, DISTANCE_SAME));
    ck_assert(path_allows_peers(far, DISTANCE_SYS) && !path_allows_peers(far, DISTANCE_PHB));
    ck_assert(!path_allows_peers(path_between(&cards[0], &slice), DISTANCE_NVL));
}

UNIT_TEST(empty_bridge_connectors_are_not_links_that_are_down)
{
    struct gpu_card cards[8];
    cards_of(cards, 0, NULL);
    cards[2].links_down = 12;
    ck_assert_int_eq(paths_find_links_down(cards, 8), -1);
    cards[0] = card_of(0, 18, NULL);
    ck_assert_int_eq(paths_find_links_down(cards, 8), 2);
}
