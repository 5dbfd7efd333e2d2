/* How constructors exchange plain bytes. */
#pragma once

#include "coll/coll.h"

static inline struct coll_call broadcast_call(struct team *team, int root, void *data, size_t bytes)
{
    return (struct coll_call){.kind = COLL_BCAST,
                              .constructs = true,
                              .team = team,
                              .recv.first = buffer_of_bytes(data, bytes),
                              .root = root};
}

enum status agree_broadcast(struct team *team, int root, void *data, size_t bytes);

/* `all` gets `bytes` from each rank. */
enum status agree_allgather(struct team *team, const void *mine, void *all, size_t bytes);

/* Afterwards `*holds` is whether it held on all ranks. */
enum status agree_on_all(struct team *team, bool *holds);

/* Draws a context for some ranks of `team`; the others take no part. This process is at `place` in
 * `ranks`. Calls that may overlap in time, in different threads, have different tags. */
enum status agree_on_context(struct team *team, const struct roster *ranks, int place, int tag,
                             uint64_t *context);

/* Swaps data with one rank of `team`, out of sight of the user's receives. */
enum status agree_swap(struct team *team, int rank, int tag, struct buffer give, struct buffer get);

/* 64 bits for a name. */
uint64_t agree_hash(const char *name);

/* A team for these members, found without a word: its context follows from who they are and from
 * the name. So it serves only to agree on a real one. The caller releases it. */
struct team *agree_team(struct roster *members, int rank, const char *name);

/* Draws a context for those who make this call with the same members and name. */
enum status agree_by_name(struct roster *members, int rank, const char *name, uint64_t *context);
