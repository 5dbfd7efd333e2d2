/* Collective operations on a team. Arguments have been checked. */
#pragma once

#include "datatype/buffer.h"
#include "datatype/op.h"
#include "pml/request.h"

enum coll_kind {
    COLL_BARRIER,
    COLL_BCAST,
    COLL_GATHER,
    COLL_SCATTER,
    COLL_ALLGATHER,
    COLL_ALLTOALL,
    COLL_REDUCE,
    COLL_ALLREDUCE,
    COLL_REDUCE_SCATTER,
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_NEIGHBOR_ALLGATHER,
    COLL_NEIGHBOR_ALLTOALL,
    COLL_KINDS
};

/* What a rank gives or gets: one block, or one for each rank or neighbour. A side that means
 * nothing on this rank is all zeroes. */
struct coll_side {
    struct buffer first;         /* the first block; any others are alike and follow it */
    const struct buffer *blocks; /* instead, in the v and w forms: each of them */
};

/* Ranks may repeat, and may be RANK_NULL. */
struct neighbors {
    int in_degree, out_degree;
    const int *sources, *destinations;
    bool cartesian; /* block 2d goes down dimension d and arrives as block 2d + 1, and vice versa */
};

/* A broadcast's buffer is `recv` on every rank. A reduce-scatter's `send` has a block for each
 * rank.
 *
 * With MPI_IN_PLACE, `in_place` is set and the side that the user left out still describes where
 * that data lies, inside the other side. In a reduce-scatter, `recv` is then the start of `send`.
 *
 * Between two groups, `root` is RANK_ROOT, RANK_NULL or a rank of the other group. */
struct coll_call {
    enum coll_kind kind;
    struct team *team;
    struct coll_side send, recv;
    bool in_place;
    bool irregular;  /* a v or w form; set on every rank */
    bool constructs; /* it is a part of making a communicator */
    int root;
    struct op *op;
    const struct neighbors *neighbors;
};

static inline bool coll_averages(const struct coll_call *call)
{
    return call->op && call->op->averages;
}

/* For the executors on the host, which compute an average as a sum in `output`, and then this. */
static inline void coll_finish_average(const struct coll_call *call, const struct buffer *output)
{
    if (unlikely(coll_averages(call)) && output->type)
        op_divide(output, call->team->partners->size);
}

/* After pml_init, and before pml_finalize. Once strangers are welcome, collectives stay in service.
 */
enum status coll_init(void);
void coll_finalize(void);

/* The blocking, nonblocking and persistent forms. A request copies or retains all that it needs.
 * The caller may set on_done on the request from coll_start. */
enum status coll_run(const struct coll_call *call);
enum status coll_start(const struct coll_call *call, struct request **request);
enum status coll_prepare(const struct coll_call *call, struct request **request);
