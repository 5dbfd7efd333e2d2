/* What mpirun and the ranks share about the file of PLAIT_TRACE. Rank 0 writes it. If that rank is
 * not on mpirun's host, its daemon makes a pipe of this name (boot_host_file) that leads there. */
#pragma once

#define TRACE_PIPE "trace"
