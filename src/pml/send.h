/* The sender's side of the protocols in wire.h. */
#pragma once

#include "pml/peer.h"

/* Takes an ACCEPT, DONE or CANCELLED packet. */
void send_on_answer(int peer, const struct header *header, size_t body_bytes);

/* Ends, or calls back, each send that a loss or a revocation concerns. */
void sends_end_failed(void);

/* Adds the offers that have no answer yet. */
void sends_describe(struct wait *wait);

bool sends_are_finished(void);
void sends_finalize(void);
