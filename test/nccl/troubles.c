/* NCCL's calls, when something is wrong. But for the first, each process has one rank. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "nccl/ranks.h"

ncclResult_t ncclDevCommCreate(ncclComm_t comm, const void *requirements, void *made);

static struct member *const me = members;

static ncclResult_t reduce(size_t count)
{
    return ncclAllReduce(me->in, me->out, count, ncclInt, ncclSum, me->comm, me->stream);
}

static void abort_comm(void)
{
    OK(ncclCommAbort(me->comm));
    me->comm = NULL;
    CU(cuStreamSynchronize, me->stream);
}

/* A file that the test makes when it has seen enough. */
static void await_release(void)
{
    puts("waiting to be released");
    while (access(getenv("ID_FILE") ?: "", F_OK) != 0)
        usleep(10000);
}

SCENE(bad_arguments)
{
    ncclComm_t comm;
    ncclUniqueId zeroes = {0};
    int host[1];
    GIVES(ncclCommInitRank(&comm, 1, zeroes, 0), ncclInvalidArgument);
    GIVES(ncclCommInitRank(&comm, 2, zeroes, 2), ncclInvalidArgument);
    GIVES(ncclCommInitAll(&comm, 1, (int[]){99}), ncclInvalidArgument);
    GIVES(ncclCommCount((ncclComm_t)&comm, host), ncclInvalidArgument);
    GIVES(ncclCommCount(me->comm, NULL), ncclInvalidArgument);
    GIVES(ncclGroupEnd(), ncclInvalidUsage);
    GIVES(ncclDevCommCreate(me->comm, NULL, NULL), ncclInvalidUsage);
    GIVES(ncclAllReduce(host, host, 1, ncclInt, ncclSum, me->comm, me->stream),
          ncclInvalidArgument);
    GIVES(ncclAllReduce(me->in, me->out, 1, ncclNumTypes, ncclSum, me->comm, me->stream),
          ncclInvalidArgument);
    GIVES(ncclAllReduce(me->in, me->out, 1, ncclInt, ncclNumOps, me->comm, me->stream),
          ncclInvalidArgument);
    OK(ncclGroupStart());
    OK(reduce(1));
    GIVES(ncclSend(me->in, 1, ncclInt, size, me->comm, me->stream), ncclInvalidArgument);
    GIVES(ncclGroupEnd(), ncclInvalidArgument);
}

BARE_SCENE(init_fails)
{
    CHECK(ncclCommInitRank(&me->comm, size, share_id(), me->rank) != ncclSuccess && !me->comm);
}

BARE_SCENE(abort_an_init)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    GIVES(ncclCommInitRankConfig(&me->comm, size + 1, share_id(), me->rank, &config),
          ncclInProgress);
    abort_comm();
}

SCENE(mismatch)
{
    (void)reduce(me->rank == 1 ? 200 : 100);
    CU(cuStreamSynchronize, me->stream);
    CHECK(state_after(me->comm, ncclSuccess) != ncclSuccess);
    CHECK(reduce(1) != ncclSuccess);
}

SCENE(last_rank_dies)
{
    ncclComm_t rest;
    int dead = size - 1;
    if (me->rank == dead)
        raise(SIGKILL);
    (void)reduce(100);
    GIVES(state_after(me->comm, ncclSuccess), ncclRemoteError);
    OK(ncclCommShrink(me->comm, &dead, 1, &rest, NULL, NCCL_SHRINK_ABORT));
    abort_comm();
    me->comm = rest;
    check_sum(dead, dead * (dead - 1) / 2);
}

SCENE(last_rank_leaves)
{
    if (me->rank == size - 1)
        return;
    (void)reduce(100);
    GIVES(state_after(me->comm, ncclSuccess), ncclRemoteError);
    abort_comm();
}

SCENE(last_rank_is_late)
{
    if (me->rank == size - 1)
        await_release();
    check_sum(size, size * (size - 1) / 2);
}

SCENE(abort_while_waiting)
{
    if (me->rank == 0)
        OK(reduce(100));
    else
        GIVES(state_after(me->comm, ncclSuccess), ncclRemoteError);
    abort_comm();
}

SCENE(host_vanishes)
{
    await_release();
    GIVES(state_after(me->comm, ncclSuccess), ncclRemoteError);
    abort_comm();
}
