/* The shape of a grid for a given number of nodes. */
#pragma once

#include "base/status.h"

/* Replaces the zeroes in `dims`, in falling order, so that the product of all is `nodes`. The
 * largest and smallest of them are as close as can be; among such shapes, the short dimensions
 * are the longest. */
enum status dims_balance(int nodes, int count, int *dims);
