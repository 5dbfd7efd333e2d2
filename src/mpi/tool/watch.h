/* Watches the record of calls, for the timer and the events. It does so only while they have users,
 * so other programs pay nothing. */
#pragma once

#include <stdint.h>

#include "record/record.h"

/* `change` is 1 or -1. */
void watch_count_user(int change);

/* Nanoseconds in calls, while watching. */
uint64_t watch_time_in_calls(void);

/* The index in tool_function_names; 0 for a call of another API. */
int watch_function_of(const struct call *call);
