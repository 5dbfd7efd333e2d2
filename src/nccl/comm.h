/* An NCCL communicator: a team whose calls all go into its queue (coll/cuda/queue.h). */
#pragma once

#include "base/list.h"
#include "gpu/context.h"
#include "nccl/entry.h"
#include "pml/team.h"

struct nccl_comm {
    struct team team; /* has no members until the ranks have met */
    /* The same ranks in another context, to split a communicator that is revoked. */
    struct team *control;
    struct gpu_context *context;
    int rank, size;
    char name[sizeof record.team_names->name];
    bool blocking;

    struct list link; /* among those that have a handle */
    uintptr_t handle;
    int references; /* the handle, and each chore */
    unsigned chores_begun, chores_ended;
    uint32_t collectives;

    bool aborted;
    const char *ending; /* "revoked" or "finalized", once it takes no more communication */
    enum status error;  /* of a chore */
    char *why;
};

extern INTERNAL struct list nccl_comms;

/* On this context, with a handle. */
struct nccl_comm *nccl_comm_new(struct gpu_context *context, bool blocking, const char *name);

/* Gives it its members. */
void nccl_comm_enrol(struct nccl_comm *comm, uint64_t context, struct roster *members);

void nccl_comm_release(struct nccl_comm *comm);
void nccl_comm_drop_handle(struct nccl_comm *comm);

/* Waits for its chores, and fails as one of them did. */
enum status nccl_comm_settle(struct nccl_comm *comm);

/* The context that is current, or else the primary one of GPU 0; or that of `device`, unless that
 * is negative. Loads the driver if the program has not. */
enum status nccl_find_context(int device, struct gpu_context **context);
