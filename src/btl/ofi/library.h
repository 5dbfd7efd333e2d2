/* libfabric, loaded on demand: loading takes longer than a whole job on one host. All its other
 * functions are inline, and call through the objects that these make. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "base/status.h"

extern INTERNAL struct library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    __typeof__(fi_version) *version;
} libfabric;

/* Also sets those of libfabric's variables whose defaults would fail us, unless the user has. */
enum status library_load(void);

/* Once the providers have read them: unsets those variables, lest child processes inherit them. */
void library_restore_environment(void);

/* How many bytes of buffers we may pin, and leave the providers enough for new connections. */
size_t library_pinning_budget(void);

/* Explains a negative result of libfabric. The text is this thread's until the next call. */
const char *library_error(long result);
