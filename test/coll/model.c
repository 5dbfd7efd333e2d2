/* The cost model's choices, and what two-level algorithms promise. */
#include <string.h>

#include "support/unit.h"

#include "base/memory.h"
#include "base/param.h"
#include "coll/model.h"

static struct placement *round_robin(int hosts, int per_host)
{
    int *labels = memory_new((size_t)hosts * per_host, sizeof *labels);
    for (int rank = 0; rank < hosts * per_host; rank++)
        labels[rank] = 1000 - 7 * (rank % hosts);
    struct placement *placement = placement_new(hosts * per_host, labels);
    free(labels);
    return placement;
}

static const char *choice(enum coll_kind kind, int hosts, int per_host, int64_t bytes)
{
    struct placement *placement = hosts > 1 ? round_robin(hosts, per_host) : NULL;
    struct problem problem = {.kind = kind, .size = hosts * per_host, .placement = placement};
    const char *name = model_choose(&problem, bytes, true)->name;
    free(placement);
    return name;
}

UNIT_TEST(small_calls_take_few_rounds_and_large_ones_move_few_bytes)
{
    ck_assert_str_eq(choice(COLL_ALLREDUCE, 1, 2, 8), "doubling");
    ck_assert_str_eq(choice(COLL_ALLREDUCE, 64, 1, 8), "doubling");
    ck_assert_str_eq(choice(COLL_ALLREDUCE, 64, 1, 64 * MiB), "halving");
    ck_assert_str_eq(choice(COLL_ALLREDUCE, 6, 8, 256 * MiB), "ring");
    ck_assert_str_eq(choice(COLL_BCAST, 64, 1, 8), "tree");
    ck_assert_str_eq(choice(COLL_BCAST, 512, 1, 64 * MiB), "double_tree");
    ck_assert_str_eq(choice(COLL_ALLTOALL, 256, 1, 8), "bruck");
    ck_assert_str_eq(choice(COLL_ALLTOALL, 256, 1, MiB), "linear");
}

UNIT_TEST(small_calls_on_full_hosts_go_through_leaders)
{
    for (enum coll_kind kind = COLL_BARRIER; kind <= COLL_REDUCE_SCATTER; kind++)
        if (kind != COLL_ALLTOALL)
            ck_assert_msg(!strcmp(choice(kind, 4, 16, 8), "two_level"), "%s takes %s",
                          coll_name(kind), choice(kind, 4, 16, 8));
}

UNIT_TEST(a_forced_algorithm_is_used_just_where_it_applies)
{
    ck_assert_int_eq(params_set("PLAIT_COLL_ALGORITHM", "ring"), OK);
    struct problem problem = {.kind = COLL_ALLREDUCE, .size = 8};
    ck_assert_str_eq(model_choose(&problem, 8, true)->name, "ring");
    problem.order = ORDER_BY_RANK;
    ck_assert_str_ne(model_choose(&problem, 8, true)->name, "ring");
}

UNIT_TEST(every_problem_has_an_algorithm)
{
    struct placement *placement = round_robin(3, 2);
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        for (int variant = 0; variant < 4; variant++) {
            struct problem problem = {.kind = kind,
                                      .size = 6,
                                      .placement = placement,
                                      .remote_size = kind < COLL_SCAN ? variant % 2 : 0,
                                      .irregular = !coll_has_vector(kind) && variant / 2,
                                      .order = coll_reduces(kind) ? ORDER_LEFT_FOLD : ORDER_ANY};
            ck_assert_ptr_nonnull(model_choose(&problem, KiB, true));
        }
    }
    free(placement);
}

static bool sends_off_host(const struct algorithm *algorithm, const struct problem *problem)
{
    const int *host_of = problem->placement->host_of;
    struct schedule *schedule = schedule_build(algorithm, problem);
    bool found = false;
    for (const struct step *step = schedule->steps; step < schedule->steps + schedule->step_count;
         step++)
        found |= step->verb == STEP_SEND && host_of[step->peer] != host_of[problem->rank];
    schedule_release(schedule);
    return found;
}

UNIT_TEST(in_two_level_algorithms_one_rank_of_a_host_uses_the_network)
{
    enum { HOSTS = 5, PER_HOST = 3 };
    struct placement *placement = round_robin(HOSTS, PER_HOST);
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        struct problem problem = {.kind = kind,
                                  .size = HOSTS * PER_HOST,
                                  .root = coll_has_root(kind) ? 7 : 0,
                                  .placement = placement};
        for (const struct algorithm *each = algorithms_for(kind); each->name; each++) {
            int senders[HOSTS] = {0};
            for (problem.rank = 0;
                 each->traits & ALGORITHM_BY_HOST && strcmp(each->name, "hierarchical") != 0 &&
                 problem.rank < problem.size;
                 problem.rank++)
                senders[problem.rank % HOSTS] += sends_off_host(each, &problem);
            for (int host = 0; host < HOSTS; host++)
                ck_assert_int_le(senders[host], 1);
        }
    }
    free(placement);
}
