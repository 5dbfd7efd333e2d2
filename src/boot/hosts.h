/* Which ranks share a host. boot.h declares the queries. */
#pragma once

#include "base/status.h"

/* Fills job's local_* fields from a list of ranks such as "3,1". */
enum status hosts_init(const char *local_peers);
void hosts_finalize(void);
