/* How this process was started, under the keys of MPI_INFO_ENV. */
#pragma once

#include "comm/info.h"

/* The keys that are known without joining the job. With no arguments, it asks the kernel. */
struct info *invocation_describe(int argc, char *const argv[]);
