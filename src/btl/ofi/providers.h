/* Which providers and devices this rank uses: what the user allows, of what the host has. */
#pragma once

#include "btl/ofi/rail.h"

/* Checks the parameters, without loading libfabric. */
enum status providers_check(void);

/* Opens the rails and describes them in `card`. Fails, with the causes, if there is none. */
enum status providers_open(struct card *card, struct rail rails[BTL_MAX_RAILS]);
