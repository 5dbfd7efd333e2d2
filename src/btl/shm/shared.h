/* Memory that the other ranks of this host can map: blocks of the segment's file, past the part
 * that all of them have mapped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Plain data, which means the same to every rank of the host. A freed block's offset is not given
 * to a block of another length, so an old mapping never misleads. */
struct block {
    uint64_t offset, bytes; /* no bytes: the memory is private */
};

/* Where some of a rank's memory lies. */
struct place {
    uint64_t address; /* in its owner */
    struct block block;
    uint64_t within; /* the block */
};

/* Not zeroed. NULL if there is no segment or no room. `alignment` is a power of two. */
void *shared_allocate(size_t bytes, size_t alignment);

/* False unless `address` came from shared_allocate. */
bool shared_free(void *address);

struct place shared_find(const void *address, size_t bytes);

/* Another rank's block, until munmap; or NULL. */
char *shared_map(struct block block);

/* Gives back what was freed. Blocks in use stay valid. */
void shared_finalize(void);
