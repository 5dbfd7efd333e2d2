/* Bringing the hosts' clocks into line with rank 0's. It trades messages with the lowest rank of
 * each other host, at the start and at the end, so that a steady drift is taken out too. */
#pragma once

#include <stdint.h>

#include "pml/team.h"

enum moment { AT_START, AT_END };

/* Collective. */
void clocks_compare(struct team *team, enum moment moment);

/* These two are for rank 0. A time of that rank's host on our own clock; how far off that may be.
 */
int64_t clocks_convert(int rank, int64_t time);
int64_t clocks_error(int rank);

void clocks_free(void);
