/* Prefix reductions, inclusive and exclusive. */
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

/* Among the ranks from `first` on, each round doubles the run of operands that a rank holds. */
static void doubling_from(struct builder *b, int first, struct span mine)
{
    for (int distance = 1; distance < b->size - first; distance *= 2) {
        if (b->rank + distance < b->size)
            sched_send(b, b->rank + distance, mine);
        if (b->rank - distance >= first) {
            sched_recv_reduce(b, b->rank - distance, MESSAGE_LEFT, b->output, mine);
            mine = b->output;
        }
    }
    sched_copy(b, b->output, mine);
}

static void doubling(struct builder *b)
{
    doubling_from(b, 0, b->input);
}

/* An inclusive scan, after each operand has moved on by one rank. */
static void doubling_exclusive(struct builder *b)
{
    if (b->rank + 1 < b->size)
        sched_send(b, b->rank + 1, b->input);
    if (b->rank == 0)
        return;
    struct span shifted = b->problem->in_place ? sched_scratch(b, b->input) : b->output;
    sched_recv(b, b->rank - 1, shifted);
    doubling_from(b, 1, shifted);
}

static double doubling_cost(const struct model *m)
{
    return cost_tree(m->all, m->bytes) + cost_rounds(m->all) * cost_reduce(m->bytes);
}

/* Each rank adds its operand to the total so far, and passes that on. */
static void ring(struct builder *b)
{
    if (b->rank > 0)
        sched_recv_reduce(b, b->rank - 1, MESSAGE_LEFT, b->output, b->input);
    else
        sched_copy(b, b->output, b->input);
    if (b->rank + 1 < b->size)
        sched_send(b, b->rank + 1, b->output);
}

static void ring_exclusive(struct builder *b)
{
    bool first = b->rank == 0, last = b->rank + 1 == b->size;
    struct span before = b->problem->in_place ? sched_scratch(b, b->input) : b->output;
    struct span total = first ? b->input : sched_scratch(b, b->input);
    if (!first)
        sched_recv(b, b->rank - 1, before);
    if (!first && !last)
        sched_reduce(b, total, before, b->input);
    if (!last)
        sched_send(b, b->rank + 1, total);
    if (!first)
        sched_copy(b, b->output, before);
}

static double ring_cost(const struct model *m)
{
    return cost_pipeline(m, m->ring, m->ring.size - 1) + cost_reduce(m->bytes) +
           (m->ring.size - 2) * cost_reduce(MIN(m->bytes, m->slice));
}

const struct algorithm scan_algorithms[] = {
    {"doubling", doubling, doubling_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS},
    {"ring", ring, ring_cost, ORDER_LEFT_FOLD, ALGORITHM_SEGMENTS},
    {0},
};

const struct algorithm exscan_algorithms[] = {
    {"doubling", doubling_exclusive, doubling_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS},
    {"ring", ring_exclusive, ring_cost, ORDER_LEFT_FOLD, ALGORITHM_SEGMENTS},
    {0},
};
