/* A file's shared pointer. It lies in the memory of rank 0, and never in a file. The others map it
 * if they all can. Otherwise they ask by notice, and a thread of rank 0 answers while its program
 * is outside MPI. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "base/status.h"
#include "pml/team.h"

struct shared_pointer {
    struct team *team;
    _Atomic int64_t *position; /* NULL if this rank must ask */
    _Atomic int64_t own;       /* the position, unless it is in shared memory */
    size_t mapped;             /* how many bytes of shared memory it lies in */
    struct list link;          /* among those that this process answers for */
    unsigned questions;
};

/* Collective. Only rank 0's `position` counts. Close it even if this fails. */
enum status pointer_open(struct shared_pointer *pointer, struct team *team, bool on_one_host,
                         int64_t position);

/* Once no rank uses it. */
void pointer_close(struct shared_pointer *pointer);

enum status pointer_advance(struct shared_pointer *pointer, int64_t bytes, int64_t *before);

/* Ends the thread, before pml_finalize. */
void pointers_finalize(void);
