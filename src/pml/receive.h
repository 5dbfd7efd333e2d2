/* The receiver's side of the protocols in wire.h. Each function takes one kind of packet, and
 * answers as a btl_deliver does. */
#pragma once

#include "pml/peer.h"

bool receive_on_eager(int peer, const struct header *header, size_t body_bytes);
bool receive_on_more(int peer, const struct header *header, size_t body_bytes);
bool receive_on_offer(int peer, const struct header *header, size_t body_bytes);
bool receive_on_data(int peer, const struct header *header, size_t body_bytes);
void receive_on_cancel(int peer, const struct header *header, size_t body_bytes);

/* Gives up the unexpected messages of peers that have said farewell. */
void receives_abandon(void);

/* Ends each receive that a loss or a revocation concerns, and drops revoked messages. */
void receives_end_failed(void);

/* Whether no accepted offer still lacks data. */
bool receives_are_finished(void);

/* Whether no long message is in the middle of coming. */
bool receives_are_at_rest(void);

/* Adds those that are posted. */
void receives_describe(struct wait *wait);

void receives_finalize(void);
