/* Leaving the job without losing a message, even one whose requests both ends have freed. */
#pragma once

#include "pml/peer.h"

/* Returns when every rank has called it or is lost, and no rank needs another any more. */
enum status farewell_to_all(void);

/* How many teams outlast the job. While there are any, no unreceived message is given up. */
extern INTERNAL int farewell_outlasting;

/* Takes a FAREWELL or PARTED packet. */
void farewell_on_packet(int peer, const struct header *header);

/* No longer waits for this peer's answer. */
void farewell_excuse(struct peer *peer);

/* Lists it under PLAIT_CHECK. */
void farewell_note_unreceived(const struct label *label, uint64_t bytes);
