#include "coll/plan.h"

#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "boot/boot.h"
#include "coll/model.h"
#include "pml/pml.h"

enum { PLANS_KEPT = 64, IDLE_SHAPES_KEPT = 32 };

struct kept_plan {
    struct list link;
    struct plan plan;
    struct problem problem;
    struct neighbors neighbors; /* the problem's, pointing into `ranks` */
    int ranks[];
};

struct shape {
    struct list link;
    int references;
    int rank, size, remote_size;
    struct placement *placement; /* NULL: one host, or two groups */
    struct list plans;           /* the most recently used last */
    int plan_count;

    /* Programs repeat their calls, and then the model need not be asked. */
    struct kept_plan *latest[COLL_KINDS];
};

static struct list shapes = LIST_INIT(shapes); /* the most recently used last */
static int idle_shapes;

static void move_to_end(struct list *head, struct list *link)
{
    list_remove(link);
    list_append(head, link);
}

static struct placement *placement_of(const struct team *team)
{
    if ((job.local_size == job.size && !stranger_count) || team_is_inter(team))
        return NULL;
    bool mixed = roster_has_strangers(team->members);
    int *labels = memory_new(team->size, sizeof *labels);
    for (int rank = 0; rank < team->size; rank++)
        labels[rank] = boot_host_label(roster_peer(team->members, rank), mixed);
    struct placement *placement = placement_new(team->size, labels);
    free(labels);
    if (placement->hosts > 1)
        return placement;
    free(placement);
    return NULL;
}

static bool same_ranks(const int *a, const int *b, int count)
{
    return count == 0 || !memcmp(a, b, count * sizeof *a);
}

static bool same_shape(const struct shape *a, const struct shape *b)
{
    if (a->rank != b->rank || a->size != b->size || a->remote_size != b->remote_size)
        return false;
    if (!a->placement || !b->placement)
        return a->placement == b->placement;
    return same_ranks(a->placement->host_of, b->placement->host_of, a->size);
}

struct shape *shape_of(const struct team *team)
{
    struct shape wanted = {.references = 1,
                           .rank = team->rank,
                           .size = team->size,
                           .remote_size = team_is_inter(team) ? team->partners->size : 0,
                           .placement = placement_of(team)};
    for (struct list *link = shapes.previous; link != &shapes; link = link->previous) {
        struct shape *shape = CONTAINER_OF(link, struct shape, link);
        if (same_shape(shape, &wanted)) {
            free(wanted.placement);
            idle_shapes -= shape->references++ == 0;
            move_to_end(&shapes, link);
            return shape;
        }
    }
    struct shape *shape = memory_clone(&wanted, sizeof wanted);
    list_init(&shape->plans);
    list_append(&shapes, &shape->link);
    return shape;
}

static void forget_plan(struct shape *shape, struct list *link)
{
    struct kept_plan *kept = CONTAINER_OF(link, struct kept_plan, link);
    if (shape->latest[kept->problem.kind] == kept)
        shape->latest[kept->problem.kind] = NULL;
    shape->plan_count--;
    list_remove(link);
    schedule_release(kept->plan.schedule);
    free(kept);
}

static void forget_idle_shapes(int keep)
{
    LIST_FOR_EACH (link, &shapes) {
        struct shape *shape = CONTAINER_OF(link, struct shape, link);
        if (idle_shapes <= keep)
            break;
        if (shape->references)
            continue;
        LIST_FOR_EACH (plan, &shape->plans)
            forget_plan(shape, plan);
        idle_shapes--;
        list_remove(link);
        free(shape->placement);
        free(shape);
    }
}

void shape_release(struct shape *shape)
{
    idle_shapes += --shape->references == 0;
    forget_idle_shapes(IDLE_SHAPES_KEPT);
}

bool shape_on_one_host(const struct shape *shape)
{
    return !shape->placement && !shape->remote_size;
}

void shapes_empty(void)
{
    forget_idle_shapes(0);
}

static bool same_neighbors(const struct neighbors *a, const struct neighbors *b)
{
    return a->in_degree == b->in_degree && a->out_degree == b->out_degree &&
           a->cartesian == b->cartesian && same_ranks(a->sources, b->sources, a->in_degree) &&
           same_ranks(a->destinations, b->destinations, a->out_degree);
}

/* Of two that have the same shape. */
static inline bool same_problem(const struct problem *a, const struct problem *b)
{
    return a->kind == b->kind && a->root == b->root && a->order == b->order &&
           a->in_place == b->in_place && a->irregular == b->irregular &&
           (!a->neighbors || !b->neighbors || same_neighbors(a->neighbors, b->neighbors));
}

static struct problem problem_of(const struct shape *shape, const struct coll_call *call)
{
    enum coll_kind kind = call->kind;
    enum order order = ORDER_ANY;
    if (coll_reduces(kind) && params.reproducible)
        order = ORDER_LEFT_FOLD;
    else if (coll_reduces(kind) && call->op && !call->op->commutative)
        order = ORDER_BY_RANK;
    return (struct problem){.kind = kind,
                            .rank = shape->rank,
                            .size = shape->size,
                            .remote_size = shape->remote_size,
                            .root = coll_has_root(kind) ? call->root : 0,
                            .order = order,
                            .in_place = call->in_place,
                            .irregular = call->irregular,
                            .placement = shape->placement,
                            .neighbors = kind >= COLL_NEIGHBOR_ALLGATHER ? call->neighbors : NULL};
}

static int64_t shared_bytes(const struct shape *shape, const struct coll_call *call)
{
    enum coll_kind kind = call->kind;
    bool all_receive_alike = kind == COLL_BCAST || kind == COLL_SCATTER || kind == COLL_ALLGATHER;
    const struct coll_side *side = all_receive_alike ? &call->recv : &call->send;
    if (likely(!call->irregular))
        return side->first.type ? (int64_t)buffer_bytes(&side->first) : 0;
    if (shape->remote_size || (kind != COLL_ALLGATHER && kind != COLL_REDUCE_SCATTER))
        return 0;
    int64_t total = 0;
    for (int rank = 0; rank < shape->size; rank++)
        total += (int64_t)buffer_bytes(side->blocks ? &side->blocks[rank] : &side->first);
    return total / shape->size;
}

static int64_t slice_for(const struct algorithm *algorithm, const struct problem *problem)
{
    /* An alltoall has nothing to overlap; in place, segments bound the size of its copy. */
    if (problem->kind == COLL_ALLTOALL && !problem->in_place)
        return 0;
    /* Here one segment's output may lie on another's input. */
    if (problem->kind == COLL_REDUCE_SCATTER && problem->in_place && problem->irregular)
        return 0;
    return algorithm->traits & ALGORITHM_SEGMENTS ? model_slice(problem, pml_uses_shared_memory())
                                                  : 0;
}

static struct kept_plan *new_plan(const struct algorithm *algorithm, const struct problem *problem)
{
    struct neighbors neighbors = problem->neighbors ? *problem->neighbors : (struct neighbors){0};
    size_t ranks = (size_t)neighbors.in_degree + neighbors.out_degree;
    struct kept_plan *kept = memory_new(1, sizeof *kept + ranks * sizeof *kept->ranks);
    kept->plan = (struct plan){.schedule = schedule_build(algorithm, problem),
                               .slice = slice_for(algorithm, problem),
                               .algorithm = (int)(algorithm - algorithms_for(problem->kind))};
    kept->problem = *problem;
    if (problem->neighbors) {
        int *sources = kept->ranks, *destinations = sources + neighbors.in_degree;
        copy_bytes(sources, neighbors.sources, neighbors.in_degree * sizeof(int));
        copy_bytes(destinations, neighbors.destinations, neighbors.out_degree * sizeof(int));
        neighbors.sources = sources;
        neighbors.destinations = destinations;
        kept->neighbors = neighbors;
        kept->problem.neighbors = &kept->neighbors;
    }
    return kept;
}

static struct kept_plan *choose(struct shape *shape, const struct problem *problem, int64_t bytes)
{
    const struct algorithm *algorithm = model_choose(problem, bytes, pml_uses_shared_memory());
    for (struct list *link = shape->plans.previous; link != &shape->plans; link = link->previous) {
        struct kept_plan *kept = CONTAINER_OF(link, struct kept_plan, link);
        if (same_problem(&kept->problem, problem) &&
            algorithms_for(problem->kind) + kept->plan.algorithm == algorithm) {
            move_to_end(&shape->plans, link);
            return kept;
        }
    }
    if (shape->plan_count == PLANS_KEPT)
        forget_plan(shape, shape->plans.next);
    struct kept_plan *kept = new_plan(algorithm, problem);
    list_append(&shape->plans, &kept->link);
    shape->plan_count++;
    return kept;
}

const struct plan *plan_for(struct shape *shape, const struct coll_call *call)
{
    struct problem problem = problem_of(shape, call);
    int64_t bytes = shared_bytes(shape, call);
    struct kept_plan *kept = shape->latest[call->kind];
    if (unlikely(!kept || kept->plan.bytes != bytes || !same_problem(&kept->problem, &problem))) {
        kept = shape->latest[call->kind] = choose(shape, &problem, bytes);
        kept->plan.bytes = bytes;
    }
    return &kept->plan;
}
