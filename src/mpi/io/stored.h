/* A datatype as it lies in a file. Under a representation with other sizes than memory has, what a
 * constructor counts in extents is scaled, and what it counts in bytes is not. */
#pragma once

#include "io/datarep.h"

/* The caller releases `*stored`. */
enum status stored_type(struct datarep *datarep, struct datatype *type, struct datatype **stored);
