/* Measuring each call: the observer of calls, and the meter. */
#pragma once

#include "profile/totals.h"

void visits_start(void);

/* The calling thread's own calls in progress are left out. No other thread may be in one. */
void visits_stop(struct totals *totals);
