/* A large message goes straight from buffer to buffer, and both ranks do the copying: the receiver
 * takes chunks from the front, and the sender, if it is in the library, from the back. */
#pragma once

#include "base/list.h"
#include "btl/btl.h"
#include "btl/shm/segment.h"

/* What a rank keeps for one peer. */
struct single_copy {
    struct list link; /* in single_copies_open, while there is a transfer or an exposure */
    int local_rank;
    struct list transfers; /* from the peer; the first is in our joint copy */
    size_t exposures;      /* to the peer */
};

extern INTERNAL struct list single_copies_open;

void single_copy_init(struct single_copy *copy, int local_rank);

/* As in struct btl. The pin is `copy`. */
void single_copy_expose(struct single_copy *copy, const void *address, size_t bytes,
                        struct region *region);
void single_copy_conceal(void *pin);
bool single_copy_get(struct single_copy *copy, struct transfer *transfer);
void single_copy_forget(struct single_copy *copy);

/* Returns whether anything happened. */
bool single_copies_poll(void);
