/* gpu/memory.h for a build without CUDA: all memory is the host's. */
#include "gpu/memory.h"

#include <string.h>

#include "base/log.h"

_Thread_local bool gpu_call_is_enqueued;

enum memory_kind gpu_query_memory_kind(const void *address)
{
    (void)address;
    static const struct link_map *const end_of_list;
    if (watch_find_driver()) {
        log_info("the application uses CUDA, but Plait was built without it: every buffer is taken "
                 "for host memory");
        watch_link = (struct link_map *const volatile *)&end_of_list;
    }
    return MEMORY_HOST;
}

enum status gpu_copy(void *to, const void *from, size_t bytes)
{
    if (bytes)
        memcpy(to, from, bytes);
    return OK;
}
