/* Buffered sends: each returns at once, and a copy of its message waits for the receiver.
 *
 * A pool stands for the buffer that a user attached, but uses only its size, as a limit. The copies
 * lie on the heap, so they never fragment the room, and they may outlive the attachment.
 * A `slot` is where a pool is attached: a communicator's field, or process_send_pool. */
#pragma once

#include "pml/pml.h"

struct send_pool;

/* Serves the teams that have no pool of their own. */
extern INTERNAL struct send_pool *process_send_pool;

/* The pool in a shared slot serves those teams too, whichever has room: a pool is only a limit, so
 * it need not be known which session a team came from. */
void send_pools_share(struct send_pool *const *slot);
void send_pools_unshare(struct send_pool *const *slot);

/* A `capacity` of SIZE_MAX sets no limit. */
enum status send_pool_attach(struct send_pool **slot, void *address, size_t capacity);

/* Waits until the pool's messages have left, and gives back what was attached. */
enum status send_pool_detach(struct send_pool **slot, void **address, size_t *capacity);

/* Never waits: messages still in the pool are delivered later. Accepts NULL. */
void send_pool_free(struct send_pool *pool);

/* A request that is done when the messages now in the pool have left; NULL if there are none, or
 * there is no pool. It holds `team`, which may be NULL. */
struct request *send_pool_flush(struct send_pool *pool, struct team *team);

/* Uses the pool in `slot`, or else the process's. */
enum status buffered_send(struct send_pool *const *slot, const struct buffer *buffer,
                          const struct envelope *to);
