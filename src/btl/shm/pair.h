/* Shared memory to a stranger on this host, who has no place in the job's segment. Each direction
 * is a ring in a memfd of its own, which the writer hands over a Unix socket on first use. The
 * socket stays, and carries the calls that wake either end. */
#pragma once

#include "btl/btl.h"

extern INTERNAL const struct btl btl_pair;

/* Fails, with the reason, unless the transport serves this stranger. It then serves us for them. */
enum status pair_check(int peer);
