/* The tuning file: lines of NAME = VALUE for the parameters in params/model.def. As those are
 * shared by the job, start-up finds ranks whose files differ. */
#pragma once

#include "base/status.h"

enum { TUNING_VERSION = 1 };

/* Sets the parameters that the file names and the environment does not. */
enum status tuning_load(const char *path);
