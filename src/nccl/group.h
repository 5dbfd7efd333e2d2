/* A thread's group of calls. Outside ncclGroupStart and ncclGroupEnd, each call is a group of one.
 */
#pragma once

#include "coll/cuda/queue.h"
#include "meet/meet.h"
#include "nccl/comm.h"

/* Work that may wait for other ranks. Those of one group run at once, each on a thread, since the
 * others may be in this very group; and so does one that must not block. A communicator's own run
 * in turn. */
struct chore {
    enum status (*work)(struct chore *chore);
    struct nccl_comm *comm;

    /* For constructors. `made` may be `comm`, or NULL. If the work fails and its caller is still
     * there to hear of it, `made` goes, and `*result` becomes NULL. */
    struct nccl_comm *made;
    ncclComm_t *result;
    struct invitation invitation;
    int color, key;
    bool *excluded; /* by rank; the chore frees it */

    bool drops_handle; /* set by the work */

    struct list link, unstarted;
    unsigned turn;
    bool blocking, done;
    enum status status;
    char *why;
};

struct deferred {
    struct queue_call given;
    struct call call;
    struct nccl_comm *comm;
    const void *copied; /* a broadcast's input, if the root has it elsewhere than its output */
};

enum status group_add_chore(struct chore chore);
enum status group_add_call(const struct deferred *call);

bool group_holds_chore_of(const struct nccl_comm *comm);

/* An open group then submits none of its communication, and ends with this status. */
void group_spoil(enum status status);
