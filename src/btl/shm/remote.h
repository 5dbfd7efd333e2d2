/* Copying from and to the memory of another rank of this host: with a plain copy if it is shared,
 * and otherwise through the kernel, where that is allowed. */
#pragma once

#include "btl/shm/shared.h"

enum direction { REMOTE_READ, REMOTE_WRITE };

/* Fills in this rank's mailbox. */
void remote_init(void);
void remote_finalize(void);

bool remote_reaches(int local_rank, const struct place *theirs);

/* Copies `bytes`, from `offset` on in both `theirs` and `ours`. Fails only on private memory. */
bool remote_copy(int local_rank, const struct place *theirs, enum direction direction, char *ours,
                 size_t offset, size_t bytes);
