#include "base/memory.h"
#include "coll/verifier/parts.h"

/* Terms */

static int *slot_of(const struct terms *terms, int left, int right)
{
    size_t mask = 2 * (size_t)terms->capacity - 1;
    size_t slot = ((uint64_t)left << 32 | (uint32_t)right) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; slot++) {
        int *entry = &terms->table[slot & mask];
        if (!*entry || (terms->all[*entry].left == left && terms->all[*entry].right == right))
            return entry;
    }
}

static void grow(struct terms *terms)
{
    do
        terms->capacity = MAX(4 * terms->capacity, 64);
    while (terms->capacity <= terms->count);
    terms->all = memory_resize(terms->all, terms->capacity, sizeof *terms->all);
    free(terms->table);
    terms->table = memory_new(2 * (size_t)terms->capacity, sizeof *terms->table);
    for (int term = terms->inputs + 1; term < terms->count; term++)
        *slot_of(terms, terms->all[term].left, terms->all[term].right) = term;
}

void terms_init(struct terms *terms, int inputs)
{
    *terms = (struct terms){.inputs = inputs, .count = inputs + 1};
    grow(terms);
    memset(terms->all, 0, terms->count * sizeof *terms->all);
}

void terms_free(struct terms *terms)
{
    free(terms->all);
    free(terms->table);
}

int terms_reduce(struct terms *terms, int left, int right)
{
    if (terms->count == terms->capacity)
        grow(terms);
    int *entry = slot_of(terms, left, right);
    if (!*entry) {
        terms->all[terms->count] = (struct term){.left = left, .right = right};
        *entry = terms->count++;
    }
    return *entry;
}

/* Buffers */

static bool is_root(const struct problem *problem)
{
    return problem->root == (problem->remote_size ? RANK_ROOT : problem->rank);
}

bool has_side(const struct problem *problem, int side)
{
    bool served_by_root = problem->root >= 0;
    switch (problem->kind) {
    case COLL_BCAST:
        return side == OUTPUT && problem->root != RANK_NULL;
    case COLL_GATHER:
    case COLL_REDUCE:
        return side == OUTPUT ? is_root(problem) : served_by_root;
    case COLL_SCATTER:
        return side == INPUT ? is_root(problem) : served_by_root;
    case COLL_EXSCAN:
        return side == INPUT || problem->rank > 0 || problem->in_place;
    default:
        return true;
    }
}

bool may_write(const struct problem *problem, int side)
{
    return side == OUTPUT && !(problem->kind == COLL_BCAST && is_root(problem)) &&
           !(problem->kind == COLL_SCATTER && problem->in_place) &&
           !(problem->kind == COLL_EXSCAN && problem->rank == 0);
}

struct value initial_value(const struct problem *problem, int rank, int side, int chunk)
{
    enum coll_kind kind = problem->kind;
    bool in_output = kind == COLL_BCAST
                         ? is_root(problem)
                         : problem->in_place && kind != COLL_SCATTER && kind != COLL_REDUCE_SCATTER;
    if (side != (in_output ? OUTPUT : INPUT) || !has_side(problem, side))
        return (struct value){0};
    if (in_output && (kind == COLL_GATHER || kind == COLL_ALLGATHER))
        return (struct value){chunk == rank ? rank + 1 : 0, 0};
    return (struct value){rank + 1, chunk};
}

/* The ranks whose inputs belong in a chunk of output, and which chunk of them. */
struct origin {
    int first, count, piece;
};

/* The nth edge from a source to this rank in the source's list is the nth in this rank's. */
static struct origin neighbor_origin(const struct trial *trial, int rank, int chunk)
{
    const struct neighbors *all = trial->problem.neighbors;
    int source = all[rank].sources[chunk], piece = 0, earlier = 0;
    if (source == RANK_NULL)
        return (struct origin){0};
    if (trial->problem.kind == COLL_NEIGHBOR_ALLGATHER)
        return (struct origin){source, 1, 0};
    if (all[rank].cartesian)
        return (struct origin){source, 1, chunk % 2 ? chunk - 1 : chunk + 1};
    for (int i = 0; i < chunk; i++)
        earlier += all[rank].sources[i] == source;
    while (all[source].destinations[piece] != rank || earlier-- > 0)
        piece++;
    return (struct origin){source, 1, piece};
}

static struct origin origin_of(const struct trial *trial, const struct problem *problem, int rank,
                               int chunk)
{
    int partners = problem->remote_size ? problem->remote_size : problem->size;
    int first = problem->remote_size && rank < trial->problem.size ? trial->problem.size : 0;
    switch (problem->kind) {
    case COLL_BCAST:
        return (struct origin){trial->problem.root, 1, chunk};
    case COLL_SCATTER:
        return (struct origin){trial->problem.root, 1, problem->rank};
    case COLL_GATHER:
    case COLL_ALLGATHER:
        return (struct origin){first + chunk, 1, 0};
    case COLL_ALLTOALL:
        return (struct origin){first + chunk, 1, problem->rank};
    case COLL_REDUCE_SCATTER:
        return (struct origin){first, partners, problem->rank};
    case COLL_SCAN:
    case COLL_EXSCAN:
        return (struct origin){0, rank + (problem->kind == COLL_SCAN), chunk};
    case COLL_NEIGHBOR_ALLGATHER:
    case COLL_NEIGHBOR_ALLTOALL:
        return neighbor_origin(trial, rank, chunk);
    default:
        return (struct origin){first, partners, chunk};
    }
}

bool value_fits(const struct trial *trial, const struct problem *problem, int rank, int side,
                int chunk, struct value value)
{
    enum coll_kind kind = problem->kind;
    if (coll_has_vector(kind))
        return trial->schedules[rank]->chunks == 1 || value.piece == chunk;
    if (!problem->irregular && !problem->remote_size)
        return true;
    struct origin home =
        side == INPUT ? (struct origin){rank, 1, chunk} : origin_of(trial, problem, rank, chunk);
    if (kind == COLL_REDUCE_SCATTER)
        return value.piece == home.piece;
    bool mirrored = kind == COLL_ALLTOALL && problem->in_place && value.term - 1 == home.piece &&
                    value.piece == home.first;
    return mirrored || (value.term - 1 == home.first && value.piece == home.piece);
}

/* Outputs */

struct walk {
    struct terms *terms;
    const struct problem *problem;
    struct origin origin;
    int found;
};

static enum status walk_term(struct walk *walk, int number)
{
    struct term *term = &walk->terms->all[number];
    if (term->seen == walk->terms->walks)
        return walk->problem->kind == COLL_BARRIER ? OK
                                                   : fail(ERR_INTERN, "it holds an input twice");
    term->seen = walk->terms->walks;
    if (number > walk->terms->inputs) {
        if (walk->problem->order == ORDER_LEFT_FOLD && term->right > walk->terms->inputs)
            return fail(ERR_INTERN, "it is not folded from the left");
        TRY(walk_term(walk, term->left));
        return walk_term(walk, term->right);
    }
    int place = number - 1 - walk->origin.first;
    if (place < 0 || place >= walk->origin.count)
        return fail(ERR_INTERN, "it holds the input of rank %d, which does not belong", number - 1);
    if (place != walk->found++ && walk->problem->order != ORDER_ANY)
        return fail(ERR_INTERN, "the input of rank %d is out of order", number - 1);
    return OK;
}

static enum status check_value(struct terms *terms, const struct problem *problem,
                               struct origin origin, struct value value)
{
    struct walk walk = {terms, problem, origin, 0};
    terms->walks++;
    if (value.term)
        TRY(walk_term(&walk, value.term));
    if (walk.found < origin.count)
        return fail(ERR_INTERN, "it lacks %d of %d inputs", origin.count - walk.found,
                    origin.count);
    if (value.term && value.piece != origin.piece)
        return fail(ERR_INTERN, "it holds chunk %d instead of %d", value.piece, origin.piece);
    return OK;
}

static enum status check_same_bits(struct value value, struct value first)
{
    if (value.term != first.term || value.piece != first.piece)
        return fail(ERR_INTERN, "it differs from that of the group's first rank");
    return OK;
}

enum status check_outputs(const struct trial *trial, struct terms *terms, struct value **outputs)
{
    for (int rank = 0; rank < trial_ranks(trial); rank++) {
        struct problem problem = trial_problem(trial, rank);
        if (!has_side(&problem, OUTPUT) || !may_write(&problem, OUTPUT))
            continue;
        for (int chunk = 0; chunk < trial->schedules[rank]->areas[OUTPUT].count; chunk++) {
            struct value value = outputs[rank][chunk];
            enum status status =
                problem.kind == COLL_ALLREDUCE && problem.rank > 0
                    ? check_same_bits(value, outputs[rank - problem.rank][chunk])
                    : check_value(terms, &problem, origin_of(trial, &problem, rank, chunk), value);
            if (status != OK)
                return fail(status, "rank %d, chunk %d of the output: %s", rank, chunk,
                            status_message());
        }
    }
    return OK;
}
