/* Memory for messages. */
#include <search.h>
#include <stdlib.h>

#include "btl/shm/shared.h"
#include "comm/info.h"
#include "mpi/bodies.h"

/* A message from a shorter block is copied through the ring anyway. */
enum { MIN_SHARED_BYTES = 32 * KiB };

static void *blocks; /* a search tree of the private ones, so that a bad free is an error */

static int compare_addresses(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

enum status mpi_alloc_mem(MPI_Aint size, const struct info *info, void *baseptr)
{
    if (size < 0)
        return fail(ERR_SIZE, "the size is negative (%td)", size);
    size_t alignment;
    TRY(info_alignment(info, &alignment));
    void *block = size >= MIN_SHARED_BYTES ? shared_allocate(size, alignment) : NULL;
    if (!block && (posix_memalign(&block, alignment, MAX(size, 1)) ||
                   !tsearch(block, &blocks, compare_addresses))) {
        free(block);
        return fail(ERR_NO_MEM, "cannot allocate %td bytes aligned to %zu", size, alignment);
    }
    memcpy(baseptr, &block, sizeof block);
    return OK;
}

enum status mpi_free_mem(void *base)
{
    if (shared_free(base))
        return OK;
    /* NULL passes, as it does with free(): other libraries give it for 0 bytes. */
    if (base && !tdelete(base, &blocks, compare_addresses))
        return fail(ERR_BASE, "%p did not come from MPI_Alloc_mem, or has been freed", base);
    free(base);
    return OK;
}
