/* Ranks die in collectives on device memory. */
#include <unistd.h>

#include "gpu/calls.h"
#include "survival/survivors.h"

enum { SHORT = 100, LONG = 6000 }; /* integers: less than the FIFOs hold, and more */
enum { RELAYED = 2000000 };        /* more than a relay holds */

#define COMM survivors.comm

static CUstream stream; /* NULL while the calls are blocking ones */

static void use_stream(bool wanted)
{
    device_open(world_rank);
    if (stream)
        CU(cuStreamDestroy, stream);
    stream = NULL;
    if (wanted)
        CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
}

static int finish(int code)
{
    CU(cuStreamSynchronize, stream);
    return code == MPI_SUCCESS ? MPIX_Comm_check_enqueued(COMM) : code;
}

/* A broadcast if `root` is a rank, and otherwise a sum. */
static int run(int *values, int count, int root)
{
    CU(cuStreamSynchronize, NULL);
    if (root == MPI_PROC_NULL)
        return stream ? finish(MPIX_Allreduce_enqueue(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM,
                                                      COMM, stream))
                      : MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, COMM);
    return stream ? finish(MPIX_Bcast_enqueue(values, count, MPI_INT, root, COMM, stream))
                  : MPI_Bcast(values, count, MPI_INT, root, COMM);
}

/* A call in a stream counts only once all ranks say that it went well. */
static bool try_call(int count, int root)
{
    int start = draw(0, 1000), size = survivors.size;
    int *values = new_sequence(start + survivors.rank, count);
    int class = class_of(run(values, count, root)), good = class == MPI_SUCCESS;
    CHECK(good || class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED);
    if (!good)
        CHECK_OK(MPIX_Comm_revoke(COMM));
    good = MPIX_Comm_agree(COMM, &good) == MPI_SUCCESS && good;
    if (good || (!stream && class == MPI_SUCCESS)) {
        if (root == MPI_PROC_NULL)
            check_sequence(values, size * start + size * (size - 1) / 2, size, count);
        else
            check_sequence(values, start + root, 1, count);
    }
    device_free(values);
    return good;
}

static void check_calls_work(void)
{
    CHECK(try_call(LONG, MPI_PROC_NULL));
    CHECK(try_call(SHORT, survivors.size - 1));
}

/* The victim is stopped at its launch, when the others have its vote and go on to theirs. */
static void lose_one_in_a_kernel(void)
{
    survivors_meet();
    check_calls_work();
    int victim = choose_victim(), *values = new_sequence(0, LONG);
    if (survivors.rank == victim) {
        uint32_t *gate;
        CU(cuMemHostAlloc, (void **)&gate, sizeof *gate, CU_MEMHOSTALLOC_DEVICEMAP);
        *gate = 0;
        CU(cuStreamSynchronize, NULL);
        CU(cuStreamWaitValue32, stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_GEQ);
        perish_after(100000);
        if (stream)
            run(values, LONG, MPI_PROC_NULL);
        else
            MPI_Allreduce(MPI_IN_PLACE, values, LONG, MPI_INT, MPI_SUM, COMM);
        FAIL("the kernel got past its gate");
    }
    CHECK_ERROR(run(values, LONG, MPI_PROC_NULL), MPIX_ERR_PROC_FAILED);
    CU(cuCtxSynchronize);
    device_free(values);
    recover_from(victim);
    check_calls_work();
}

TEST_ON_REQUEST(one_dies_in_a_blocking_kernel)
{
    use_stream(false);
    lose_one_in_a_kernel();
}

TEST_ON_REQUEST(one_dies_in_a_stream)
{
    use_stream(true);
    lose_one_in_a_kernel();
    use_stream(false);
}

/* The revoker never votes, so it keeps the links that the others give up. */
TEST_ON_REQUEST(a_revocation_leaves_some_links_stale)
{
    use_stream(false);
    survivors_meet();
    check_calls_work();
    int *values = new_sequence(0, LONG);
    if (survivors.rank == 1) {
        usleep(20000);
        CHECK_OK(MPIX_Comm_revoke(COMM));
    }
    CHECK_ERROR(run(values, LONG, MPI_PROC_NULL), MPIX_ERR_REVOKED);
    device_free(values);
    survivors_shrink();
    check_calls_work();
}

TEST_ON_REQUEST(one_dies_in_long_messages)
{
    use_stream(false);
    int victim = choose_victim(), other = (victim + 1) % survivors.size, code = MPI_SUCCESS;
    int *given = new_sequence(0, RELAYED), *gotten = new_sequence(1, RELAYED);
    int peer = survivors.rank == victim ? other : victim, delay = draw(0, 20000);
    for (int round = 0; code == MPI_SUCCESS; round++) {
        if (round == 1 && survivors.rank == victim)
            perish_after(delay);
        code = MPI_Sendrecv(given, RELAYED, MPI_INT, peer, 0, gotten, RELAYED, MPI_INT, peer, 0,
                            COMM, MPI_STATUS_IGNORE);
    }
    CHECK_ERROR(code, MPIX_ERR_PROC_FAILED);
    device_free(given);
    device_free(gotten);
    recover_from(victim);
}

/* Its clock may run out while the links are made, in the vote, or in a kernel. */
TEST_ON_REQUEST(one_dies_at_any_moment)
{
    use_stream(draw(0, 1));
    int victim = choose_victim(), calls_before = draw(0, 3), delay = draw(0, 50000 >> draw(0, 6));
    int size = survivors.size;
    do {
        if (calls_before-- == 0 && survivors.rank == victim)
            perish_after(delay);
    } while (try_call(draw(0, 1) ? SHORT : LONG, draw(0, 1) ? MPI_PROC_NULL : draw(0, size - 1)));
    survivors_shrink();
    CHECK_EQUAL(survivors.size, size - 1);
    check_calls_work();
    use_stream(false);
}
