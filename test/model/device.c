/* The cost model on GPUs. */
#include "support/unit.h"

#include <stdlib.h>

#include "base/param.h"
#include "coll/model.h"
#include "model/cards.h"

static const struct problem EIGHT = {.kind = COLL_ALLREDUCE, .size = 8};

static struct gpu_fabric fabric_of(int switch_links, const uint8_t (*mesh)[8])
{
    struct gpu_card cards[8];
    cards_of(cards, switch_links, mesh);
    return model_fabric(cards, 8, 1);
}

static bool ring_or_tree(const struct algorithm *algorithm, enum protocol protocol UNUSED,
                         const struct problem *problem UNUSED)
{
    return !strcmp(algorithm->name, "ring") || !strcmp(algorithm->name, "tree");
}

/* In GB/s. */
static double ring_bus_bandwidth(struct gpu_fabric fabric)
{
    int64_t bytes = INT64_C(8) << 30;
    const struct algorithm *ring = algorithm_find("ring", &EIGHT);
    return 1.75 * (double)bytes /
           model_price_device(&EIGHT, bytes, &fabric, ring, PROTOCOL_BULK).time;
}

UNIT_TEST(eight_h100s_come_near_their_published_bandwidth)
{
    ck_assert_double_eq_tol(ring_bus_bandwidth(fabric_of(18, NULL)), 370, 0.05 * 370);
}

UNIT_TEST(a_ring_is_as_fast_as_the_links_that_it_may_use)
{
    ck_assert_double_eq_tol(ring_bus_bandwidth(fabric_of(0, CUBE_MESH)), 6 * 20, 1);
    double pcie = ring_bus_bandwidth(fabric_of(0, NULL));
    ck_assert_double_lt(pcie, 12);
    params.p2p_level = DISTANCE_SAME;
    ck_assert_double_eq_tol(ring_bus_bandwidth(fabric_of(18, NULL)), pcie, 0.1);
}

UNIT_TEST(small_calls_are_flagged_and_large_ones_fill_the_channels)
{
    struct gpu_fabric fabric = fabric_of(18, NULL);
    struct device_plan small = model_choose_device(&EIGHT, 8, &fabric, ring_or_tree);
    struct device_plan large = model_choose_device(&EIGHT, 256 * MiB, &fabric, ring_or_tree);
    ck_assert(small.protocol == PROTOCOL_FLAGGED && small.channels == 1);
    ck_assert_str_eq(small.algorithm->name, "tree");
    ck_assert(large.protocol == PROTOCOL_BULK && large.channels == params.gpu_channels);
    ck_assert_str_eq(large.algorithm->name, "ring");
}

UNIT_TEST(slow_links_leave_blocks_to_the_application)
{
    struct gpu_fabric fabric = fabric_of(0, NULL);
    ck_assert_int_eq(model_choose_device(&EIGHT, 256 * MiB, &fabric, ring_or_tree).channels, 1);
}

UNIT_TEST(a_long_network_path_is_limited_by_the_slots_in_flight)
{
    struct gpu_fabric fabric = fabric_of(18, NULL);
    struct network across = model_device_links(&fabric, PROTOCOL_FLAGGED, 1).across;
    ck_assert_double_eq_tol(8 * 8 * KiB * across.per_byte, 2 * across.latency, 1);
}

UNIT_TEST(a_forced_algorithm_is_used_if_the_executor_can_run_it)
{
    struct gpu_fabric fabric = fabric_of(18, NULL);
    ck_assert_int_eq(params_set("PLAIT_COLL_ALGORITHM", "ring"), OK);
    ck_assert_str_eq(model_choose_device(&EIGHT, 8, &fabric, ring_or_tree).algorithm->name, "ring");
    ck_assert_int_eq(params_set("PLAIT_COLL_ALGORITHM", "halving"), OK);
    ck_assert_str_eq(model_choose_device(&EIGHT, 8, &fabric, ring_or_tree).algorithm->name, "tree");
}

UNIT_TEST(every_plan_fits_the_channels_and_slots)
{
    struct gpu_fabric fabric = fabric_of(0, CUBE_MESH);
    for (params.gpu_slot_size = 256; params.gpu_slot_size <= 4 * MiB; params.gpu_slot_size *= 5)
        for (int64_t bytes = 0; bytes < INT64_C(1) << 40; bytes = 7 * bytes + 1) {
            struct device_plan plan = model_choose_device(&EIGHT, bytes, &fabric, ring_or_tree);
            ck_assert(plan.channels >= 1 && plan.channels <= params.gpu_channels);
            ck_assert(plan.slice > 0 && plan.slice % 128 == 0 &&
                      plan.slice <= params.gpu_slot_size);
        }
}
