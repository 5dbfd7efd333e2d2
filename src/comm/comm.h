/* A communicator: a team, and what MPI adds to it. */
#pragma once

#include "base/handle.h"
#include "base/status.h"
#include "pml/team.h"

struct comm {
    struct team team; /* counts the references to the whole communicator */
    struct dressing dressing;
    struct errhandler *errhandler; /* retained */
    struct send_pool *send_pool;   /* attached for buffered sends, or NULL */

    /* Everyone, as one group, for the constructors to agree in. It is `team` itself, except in an
     * intercommunicator: there it has one group after the other, and a context of its own. */
    struct team *whole;

    uint64_t agreements; /* how many this rank has begun: see comm/consensus.h */

    struct topology *topology; /* retained, or NULL */
    const char *resource;      /* the hardware that a split by type made it for, or NULL */
    unsigned assertions;       /* a bit for each mpi_assert_ hint that is true */
    uint32_t collectives;      /* how many the user has called, for the record */
};

extern INTERNAL struct comm *comm_world, *comm_self;

/* After coll_init: makes the two predefined communicators, without handles or error handlers. */
enum status comm_init(void);
void comm_finalize(void);

/* A communicator with a handle. Retains `members` and `errhandler`. */
struct comm *comm_new(uint64_t context, int rank, struct roster *members,
                      struct errhandler *errhandler);

/* The same between two groups. `first` is true in just one of them. */
struct comm *comm_new_inter(const uint64_t contexts[2], int rank, struct roster *members,
                            struct roster *partners, bool first, struct errhandler *errhandler);

/* With the groups and the error handler of `model`. The second context is for comm->whole. */
struct comm *comm_new_like(const struct comm *model, const uint64_t contexts[2]);

/* A window, a file or a session has a communicator of its own, to which its first member points.
 * That carries its error handler, name and attributes, and its requests hold it. This call makes
 * the communicator's handle one of `kind` for `object`, until comm_free. */
void comm_lend(struct comm *comm, enum handle_kind kind, void *object,
               struct errhandler *errhandler);

static inline struct comm *comm_lent_to(const void *object)
{
    return *(struct comm *const *)object;
}

/* Deletes the attributes and the handle; the rest lives on while requests hold the team. If a
 * user's delete function fails, the communicator stays. */
enum status comm_free(struct comm *comm);

/* Whether this rank's group leads comm->whole. */
static inline bool comm_is_first(const struct comm *comm)
{
    return comm->whole->rank == comm->team.rank;
}

static inline struct comm *comm_of_team(struct team *team)
{
    return CONTAINER_OF(team, struct comm, team);
}
