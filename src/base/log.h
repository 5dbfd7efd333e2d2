/* Lines for people, on standard error. Each goes out in one write, so ranks do not interleave. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"
#include "base/param.h"

/* In the order of PLAIT_DEBUG's choices. */
enum log_level { LOG_WARN, LOG_INFO, LOG_TRACE };

/* From now on lines start "plait: rank 3 (host): " instead of "plait: ". */
void log_identify(int rank, const char *host);
void log_identify_process(const char *host); /* for one that has no rank */

void log_warn(const char *format, ...) COLD PRINTF(1, 2);
void log_info(const char *format, ...) COLD PRINTF(1, 2);
void log_trace(const char *format, ...) COLD PRINTF(1, 2);

static inline bool log_enabled(enum log_level level)
{
    return unlikely(params.debug >= (int)level);
}
