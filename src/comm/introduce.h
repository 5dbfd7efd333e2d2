/* Joining two groups whose members may not know each other. */
#pragma once

#include "comm/create.h"

/* From now until comm_finalize, this process may have strangers in its communicators. */
enum status comm_welcome_strangers(void);
void comm_part_from_strangers(void);

/* Collective over both groups. Afterwards each member knows all of the other group, as `peers`.
 * What fails on one fails on all. */
enum status introduce_groups(struct team *local, int leader, const struct bridge *bridge,
                             int remote_size, int *peers);
