#include "comm/hardware.h"

#include <hwloc/glibc-sched.h>
#include <strings.h>

#include "boot/boot.h"
#include "comm/create.h"
#include "topo/cpus.h"
#include "topo/survey.h"

#define SCHEME "hwloc://"

/* Largest first. */
static const struct level {
    const char *name;
    hwloc_obj_type_t type;
} levels[] = {
    {SCHEME "Machine", HWLOC_OBJ_MACHINE},
    {SCHEME "Package", HWLOC_OBJ_PACKAGE},
    {SCHEME "NUMANode", HWLOC_OBJ_NUMANODE},
    {SCHEME "Die", HWLOC_OBJ_DIE},
    {SCHEME "L3Cache", HWLOC_OBJ_L3CACHE},
    {SCHEME "L2Cache", HWLOC_OBJ_L2CACHE},
    {SCHEME "L1Cache", HWLOC_OBJ_L1CACHE},
    {SCHEME "Core", HWLOC_OBJ_CORE},
    {SCHEME "PU", HWLOC_OBJ_PU},
};

enum { LEVELS = COUNT_OF(levels) };

/* A place is the number of the part that holds this process, or one of these. */
enum { PLACE_ABSENT = -2, PLACE_SEVERAL = -1 };

static int place_at(hwloc_topology_t host, hwloc_const_cpuset_t cpus, hwloc_obj_type_t type)
{
    int place = PLACE_ABSENT;
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_obj_by_type(host, type, part));) {
        if (hwloc_bitmap_isincluded(cpus, part->cpuset))
            return (int)part->logical_index;
        place = PLACE_SEVERAL;
    }
    return place;
}

static enum status find_places(int places[LEVELS])
{
    hwloc_topology_t host;
    TRY(survey_host(SURVEY_ALL_CPUS, &host));
    cpu_set_t permitted;
    cpus_permitted(&permitted);
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_cpuset_from_glibc_sched_affinity(host, cpus, &permitted, sizeof permitted);
    for (int level = 0; level < LEVELS; level++)
        places[level] = place_at(host, cpus, levels[level].type);
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(host);
    return OK;
}

static enum status split_at(struct comm *parent, const char *resource, int place, int key,
                            struct comm **result)
{
    int64_t color =
        place < 0 ? COLOR_NONE
                  : (int64_t)boot_host_label(job.rank, roster_has_strangers(parent->whole->members))
                            << 32 |
                        place;
    TRY(comm_split(parent, color, key, result));
    if (*result)
        (*result)->resource = resource;
    return OK;
}

/* -1 if there is none. */
static int level_named(const char *name)
{
    if (!strncasecmp(name, SCHEME, strlen(SCHEME)))
        name += strlen(SCHEME);
    int level = LEVELS - 1;
    while (level >= 0 && strcasecmp(name, levels[level].name + strlen(SCHEME)) != 0)
        level--;
    return level;
}

enum status comm_split_by_resource(struct comm *parent, const char *resource, int key,
                                   struct comm **result)
{
    if (resource && !strcmp(resource, RESOURCE_HOST))
        return split_at(parent, RESOURCE_HOST, 0, key, result);
    int level = resource ? level_named(resource) : -1;
    if (level < 0)
        return comm_split(parent, COLOR_NONE, key, result);
    int places[LEVELS];
    TRY(find_places(places));
    return split_at(parent, levels[level].name, places[level], key, result);
}

/* If one rank gets everybody then all do, and they share a host. So they go on together, and skip
 * the same levels. */
enum status comm_split_finer(struct comm *parent, int key, struct comm **result)
{
    int places[LEVELS];
    TRY(find_places(places));
    for (int level = 0; level < LEVELS; level++) {
        if (places[level] == PLACE_ABSENT)
            continue;
        struct comm *comm;
        TRY(split_at(parent, levels[level].name, places[level], key, &comm));
        if (!comm || comm->whole->size < parent->whole->size) {
            *result = comm;
            return OK;
        }
        TRY(comm_free(comm));
    }
    *result = NULL;
    return OK;
}

enum status hardware_describe(struct info *info)
{
    int places[LEVELS];
    TRY(find_places(places));
    for (int level = 0; level < LEVELS; level++)
        if (places[level] != PLACE_ABSENT)
            info_set(info, levels[level].name, places[level] >= 0 ? "true" : "false");
    return OK;
}
