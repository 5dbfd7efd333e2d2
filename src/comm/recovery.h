/* What a communicator's survivors do after a loss, as in ULFM. An intercommunicator's failed
 * members are those of both groups. */
#pragma once

#include "comm/comm.h"
#include "comm/group.h"
#include "pml/request.h"

/* The members known here to be lost, in the order of their loss. The caller frees the group. */
struct group *comm_failed(struct comm *comm);

/* Acknowledges the first `count` of those, and returns how many are acknowledged by now. */
int comm_acknowledge(struct comm *comm, int count);

/* Those that are. The caller frees the group. */
struct group *comm_acknowledged(struct comm *comm);

/* `*flag` becomes the bitwise and over the survivors, of the other group if there are two. The
 * request fails, on all alike, if a member is lost whom not all of them had acknowledged. */
struct request *comm_start_agree(struct comm *comm, int *flag);

/* `*handle` becomes that of a new communicator of the survivors, the same on all of them. */
struct request *comm_start_shrink(struct comm *comm, uintptr_t *handle);
