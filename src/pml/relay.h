/* Long messages from device memory to device memory within a host. The receiver keeps two slots on
 * its GPU for each sender, who maps them by IPC and fills one while the receiver empties the other.
 * Only in a build with CUDA. */
#pragma once

#include "datatype/buffer.h"
#include "pml/peer.h"

enum { RELAY_INVITATION_ROOM = 512 };

/* The receiver writes an invitation and returns its length, or returns 0. */
size_t relay_invite(struct peer *peer, const struct buffer *buffer, void *invitation);

/* Whether the sender can follow it. */
bool relay_accept(struct peer *peer, const struct buffer *buffer, const void *invitation,
                  size_t bytes);

bool relay_has_room(const struct peer *peer);

/* Puts the piece at `offset` of a message of `total` bytes into the next slot. Returns its length.
 */
size_t relay_put(struct peer *peer, const struct buffer *buffer, size_t offset, size_t total);

/* Takes it out. False if no such piece can have come. */
bool relay_take(struct peer *peer, const struct buffer *buffer, size_t offset, size_t bytes);

void relay_on_vacated(int peer, const struct header *header);

/* All ranks do the first before any does the second. */
void relays_unmap(void);
void relays_free(void);
