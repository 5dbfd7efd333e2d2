/* A trial: one collective with random arguments, held to a serial model.
 *
 * Each block that a rank sends is a function of the seed, so every rank can work out alone what it
 * must receive. Afterwards every word of both buffers is checked, the gaps too. Arguments that the
 * standard calls insignificant are invalid. */
#pragma once

#include "arena.h"
#include "words.h"

enum collective {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    SCAN,
    EXSCAN,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    COLLECTIVES
};

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

struct block {
    int first, last; /* it holds the fold of what these ranks send; none if first > last */
    int slot;        /* which of their blocks */
    int64_t words;
    const struct layout *layout;
    int64_t at; /* in words from the buffer's address */
};

/* A buffer, and the arguments that describe it. */
struct side {
    int count;
    struct block blocks[MAX_BLOCKS];
    uint32_t *memory;
    int64_t length;

    void *address;
    MPI_Datatype type, types[MAX_BLOCKS];
    struct {
        int count, counts[MAX_BLOCKS], displacements[MAX_BLOCKS], bytes[MAX_BLOCKS];
    } narrow;
    struct {
        MPI_Count count, counts[MAX_BLOCKS];
        MPI_Aint displacements[MAX_BLOCKS], bytes[MAX_BLOCKS];
    } wide;
};

struct trial {
    const struct arena *arena;
    enum collective collective;
    enum form form;
    uint64_t seed;
    int64_t words; /* the length of a block, or of the longest */
    bool large;    /* the _c form */
    bool in_place;
    int root, root_side;
    enum word_op op;
    const struct layout *reduced; /* the layout in a reduction, the same on all ranks */

    int round;
    int root_argument;
    struct side send, recv;
    MPI_Request request;
};

bool trial_fits(const struct arena *arena, enum collective collective);

/* All ranks of the arena pass the same values. `words` is rounded to suit some datatypes. */
struct trial *trial_new(const struct arena *arena, enum collective collective, enum form form,
                        int64_t words, uint64_t seed);

/* A persistent trial may begin and end again, with new data. */
void trial_begin(struct trial *trial);
void trial_end(struct trial *trial);
void trial_free(struct trial *trial);

/* Calls the MPI function. */
int trial_call(struct trial *trial);
