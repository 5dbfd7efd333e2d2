/* The ranks that this process plays in a scene of NCCL calls, each with its GPU and a stream.
 *
 * usage: scenes SCENE...
 *
 * With RANK, it has that rank of WORLD_SIZE and the next OWN_RANKS - 1, and the id travels in the
 * file ID_FILE. Under mpirun it travels by MPI. Otherwise the process has all ranks, by
 * ncclCommInitAll. */
#pragma once

#include <nccl.h>
#include <stdbool.h>

#include "gpu/device.h"

struct member {
    int rank;
    ncclComm_t comm;
    CUcontext context;
    CUstream stream;
    int *in, *out; /* ROOM numbers each */
};

enum { ROOM = 4096, MOST_OWN = 8 };

extern struct member members[MOST_OWN];
extern int own_count, size;

#define EACH(m)                      \
    for (struct member *m = members; \
         m < members + own_count && (CU(cuCtxSetCurrent, m->context), true); m++)
#define GROUPED(m)                                                                      \
    for (int open_ = (OK(ncclGroupStart()), 1); open_; open_ = (OK(ncclGroupEnd()), 0)) \
        EACH (m)

#define CHECK(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define GIVES(call, result) CHECK((call) == (result))
#define OK(call) GIVES(call, ncclSuccess)

_Noreturn void give_up(const char *file, int line, const char *what);

/* Number i of `in` is 1000 * rank + i, and all of `out` is -1. */
void fill(struct member *m);

/* Waits for the stream, and returns `out`. */
const int *result(struct member *m);

/* Checks an allreduce on each member's communicator, of `count` ranks whose old ranks add up so. */
void check_sum(int count, int rank_sum);

/* The same new id in all processes. */
ncclUniqueId share_id(void);

/* Polls until that is no longer `state`, and prints the last error. */
ncclResult_t state_after(ncclComm_t comm, ncclResult_t state);

void scene_register(const char *name, void (*play)(void), bool needs_comm);

#define SCENE_DEFINE(name, needs_comm)                             \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        scene_register(#name, name, needs_comm);                   \
    }                                                              \
    static void name(void)
#define SCENE(name) SCENE_DEFINE(name, true)
#define BARE_SCENE(name) SCENE_DEFINE(name, false)
