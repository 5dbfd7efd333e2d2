/* The profile as rank 0 prints it. */
#pragma once

#include "profile/totals.h"

void table_add(int rank, const struct totals *totals);

/* To standard error. It frees all that was added. */
void table_print(void);
