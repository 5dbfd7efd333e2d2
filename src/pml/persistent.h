/* A send or a receive that is described once and started many times. The rank may be RANK_NULL. */
#pragma once

#include "pml/buffered.h"

struct request *persistent_send(const struct buffer *buffer, const struct envelope *to,
                                enum send_mode mode);

/* `slot` is as for buffered_send, and lives as long as the team. */
struct request *persistent_buffered_send(struct send_pool *const *slot, const struct buffer *buffer,
                                         const struct envelope *to);

struct request *persistent_receive(const struct buffer *buffer, const struct envelope *from);
