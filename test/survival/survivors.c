#include "survival/survivors.h"

#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

struct survivors survivors;

int draw(int low, int high)
{
    static uint64_t state;
    state = state ? state : random_seed();
    return (int)random_between(&state, low, high);
}

int class_of(int code)
{
    int class;
    CHECK_OK(MPI_Error_class(code, &class));
    return class;
}

static void adopt(MPI_Comm comm)
{
    survivors.comm = comm;
    CHECK_OK(MPI_Comm_rank(comm, &survivors.rank));
    CHECK_OK(MPI_Comm_size(comm, &survivors.size));
}

/* Unlike a barrier, an agreement that has ended on one rank cannot fail on another. */
void survivors_meet(void)
{
    if (!ranks_may_die)
        adopt(MPI_COMM_WORLD);
    ranks_may_die = true;
    CHECK_OK(MPIX_Comm_agree(survivors.comm, &(int){1}));
}

int choose_victim(void)
{
    static uint64_t chosen;
    survivors_meet();
    CHECK(survivors.size > 1);
    return (random_seed() + chosen++) % 2 ? 0 : draw(1, survivors.size - 1);
}

void perish(void)
{
    uint64_t manner = (random_seed() + survivors.size) % 4;
    prctl(PR_SET_DUMPABLE, 0);
    if (manner == 0)
        raise(SIGKILL);
    if (manner == 1)
        abort();
    exit(manner == 2 ? 0 : 3);
}

void perish_after(long microseconds)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {
        .it_value = {microseconds / 1000000, microseconds % 1000000 * 1000 + 1}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &delay, NULL) == 0);
}

void survivors_shrink(void)
{
    MPI_Comm shrunk;
    CHECK_OK(MPIX_Comm_revoke(survivors.comm));
    CHECK_OK(MPIX_Comm_shrink(survivors.comm, &shrunk));
    if (survivors.comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&survivors.comm));
    adopt(shrunk);
}

static void check_failed_is(int victim)
{
    MPI_Group all, failed;
    int size, rank;
    CHECK_OK(MPI_Comm_group(survivors.comm, &all));
    CHECK_OK(MPIX_Comm_get_failed(survivors.comm, &failed));
    CHECK_OK(MPI_Group_size(failed, &size));
    CHECK_EQUAL(size, 1);
    CHECK_OK(MPI_Group_translate_ranks(failed, 1, &(int){0}, all, &rank));
    CHECK_EQUAL(rank, victim);
    CHECK_OK(MPI_Group_free(&failed));
    CHECK_OK(MPI_Group_free(&all));
}

/* The first agreement keeps the revocation from ranks that still expect MPIX_ERR_PROC_FAILED. */
void recover_from(int victim)
{
    struct survivors old = survivors;
    int class = class_of(MPIX_Comm_agree(old.comm, &(int){1})), acknowledged, sum;
    CHECK(class == MPI_SUCCESS || class == MPIX_ERR_PROC_FAILED);
    check_failed_is(victim);
    CHECK_OK(MPIX_Comm_ack_failed(old.comm, old.size, &acknowledged));
    CHECK_EQUAL(acknowledged, 1);

    survivors_shrink();
    CHECK_EQUAL(survivors.size, old.size - 1);
    CHECK_EQUAL(survivors.rank, old.rank - (old.rank > victim));
    CHECK_OK(MPI_Allreduce(&old.rank, &sum, 1, MPI_INT, MPI_SUM, survivors.comm));
    CHECK_EQUAL(sum, old.size * (old.size - 1) / 2 - victim);
}
