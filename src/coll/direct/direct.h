/* Blocking collectives among the ranks of one host, which meet directly in shared memory. */
#pragma once

#include "coll/coll.h"

/* A team's place in shared memory. */
struct circle;

/* Whether the call, on a team whose members all share this host, can be done directly. All ranks
 * answer alike. Reductions fold from the left, in rank order: ((0 op 1) op 2) and so on. */
bool direct_serves(const struct coll_call *call);

/* Collective. Returns NULL, on all ranks, if one of them has no room for another circle. `gather`
 * is an allgather of `bytes` from each rank that does not come back here. */
struct circle *direct_join(struct team *team,
                           enum status (*gather)(struct team *team, const void *mine, void *all,
                                                 size_t bytes));

/* Not collective. */
void direct_leave(struct circle *circle);

/* A reduction's buffers are in host memory. `signature` is that of the call's account. */
enum status direct_run(struct circle *circle, const struct coll_call *call, uint64_t signature);
