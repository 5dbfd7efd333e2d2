/* The constructors of communicators. Each is collective, and sets `*result` only on success: to
 * NULL on a rank that is left out. A new communicator has its parent's error handler.
 *
 * One member draws the new context and the others learn it, so no ranks compete for anything, and
 * constructors on different parents may run at once. */
#pragma once

#include "comm/comm.h"
#include "comm/group.h"
#include "pml/request.h"

/* The same groups in a new context, and nothing else. */
enum status comm_clone(struct comm *parent, struct comm **result);

/* With the topology and the attributes too. */
enum status comm_dup(struct comm *parent, struct comm **result);

/* The result's handle finds nothing until the request is done. */
enum status comm_start_dup(struct comm *parent, struct comm **result, struct request **request);

/* Ranks of one colour come together, in the order of their keys and then of their old ranks. */
enum { COLOR_NONE = -1 };
enum status comm_split(struct comm *parent, int64_t color, int key, struct comm **result);

/* Collective over `parent`; ranks may pass different groups if these are disjoint. */
enum status comm_create(struct comm *parent, const struct group *group, struct comm **result);

/* These two are collective over `group` alone. */
enum status comm_create_among(struct comm *parent, const struct group *group, int tag,
                              struct comm **result);
enum status comm_create_named(const struct group *group, const char *name,
                              struct errhandler *errhandler, struct comm **result);

/* How a group's leader reaches the other's. If it cannot, `status` says so, with a message
 * recorded, and the whole group fails with it. */
struct bridge {
    enum status status;
    struct team *team;
    int rank, tag;
    enum { FIRST_BY_LOT, FIRST_HERE, FIRST_THERE } first; /* which group leads comm->whole */
};

/* Makes an intercommunicator. Only the leader's `bridge` is read. */
enum status comm_join(struct comm *local, int leader, struct bridge bridge, struct comm **result);

/* This process is a member of `local`. `bridge` has only a status and, for its rank, a peer. */
enum status comm_join_named(const struct group *local, int leader, struct bridge bridge,
                            const char *name, struct errhandler *errhandler, struct comm **result);

/* The group that says `high` comes second. */
enum status comm_merge(struct comm *inter, bool high, struct comm **result);
