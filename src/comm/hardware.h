/* Dividing ranks by the hardware that they share. A process belongs to a part of its host, such as
 * a package or a core, if all the CPUs that it may run on do. The rules of comm/create.h hold. */
#pragma once

#include "comm/comm.h"
#include "comm/info.h"

#define RESOURCE_KEY "mpi_hw_resource_type"
#define RESOURCE_HOST "mpi_shared_memory"

/* `resource` is RESOURCE_HOST, or a key of hardware_describe, in any case and with or without its
 * "hwloc://". A rank is left out if it is anything else, or NULL. */
enum status comm_split_by_resource(struct comm *parent, const char *resource, int key,
                                   struct comm **result);

/* By the largest kind of resource that the ranks do not all share. */
enum status comm_split_finer(struct comm *parent, int key, struct comm **result);

/* A key for each kind of resource on this host: whether this process keeps to one of them. */
enum status hardware_describe(struct info *info);
