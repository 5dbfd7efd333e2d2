#include "gpu/watch.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

/* To watch whichever library happens to be last, we would have to keep it from being unloaded, and
 * so break the application's dlclose. Instead we load a marker: one of these, which come with
 * glibc, hold next to nothing and run no code. Where none can be had the watch is never quiet,
 * and each query costs a call to dl_iterate_phdr. */
static const char *const marker_names[] = {"libanl.so.1", "libBrokenLocale.so.1"};

static struct link_map *const alarm_link = (struct link_map *)&alarm_link;
struct link_map *const volatile *watch_link = &alarm_link;

static void *marker;
static unsigned long long loads_seen;

static int read_load_count(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = library->dlpi_adds;
    return 1;
}

static unsigned long long load_count(void)
{
    unsigned long long count = 0;
    dl_iterate_phdr(read_load_count, &count);
    return count;
}

static int match_driver(struct dl_phdr_info *library, size_t size, void *path)
{
    (void)size;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (strncmp(slash ? slash + 1 : library->dlpi_name, "libcuda.so", strlen("libcuda.so")) != 0)
        return 0;
    snprintf(path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

static void remove_marker(void)
{
    watch_link = &alarm_link;
    if (marker)
        dlclose(marker);
    marker = NULL;
}

static void move_marker_to_end(void)
{
    for (size_t i = 0; i < COUNT_OF(marker_names); i++) {
        remove_marker();
        marker = dlopen(marker_names[i], RTLD_LAZY | RTLD_LOCAL);
        struct link_map *entry;
        if (marker && dlinfo(marker, RTLD_DI_LINKMAP, &entry) == 0)
            watch_link = &entry->l_next;
        if (watch_is_quiet())
            return;
    }
}

void *watch_find_driver(void)
{
    if (load_count() == loads_seen)
        return NULL;
    /* In this order, a library that another thread is loading is either found or counts as new. */
    move_marker_to_end();
    loads_seen = load_count();
    char path[PATH_MAX];
    void *driver =
        dl_iterate_phdr(match_driver, path) ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (driver)
        remove_marker();
    return driver;
}
