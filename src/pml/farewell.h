/* Leaving the job without losing a message, even one whose requests both ends have freed. */
#pragma once

#include "pml/wire.h"

/* Returns when every rank has called it, and no rank needs another any more. */
enum status farewell_to_all(void);

/* Takes a FAREWELL or PARTED packet. */
void farewell_on_packet(int peer, const struct header *header);
