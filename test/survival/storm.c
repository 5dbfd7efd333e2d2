/* Ranks die at random moments, while all make random calls. A call that succeeds must have the
 * right result, and all survivors must see the same agreements and communicators. */
#include <stdio.h>
#include <unistd.h>

#include "survival/survivors.h"

enum { MOST_RANKS = 30, LONGEST = 1 << 18 };

#define COMM survivors.comm
#define TRY(call)                 \
    do {                          \
        int code_ = (call);       \
        if (code_ != MPI_SUCCESS) \
            return code_;         \
    } while (0)

struct step {
    int number, count, root;
    int *given, *gotten; /* LONGEST each */
};

static int value_at(const struct step *step, int rank, int index)
{
    return (rank + 1) * (index % 251 + step->number);
}

static void check_values(const struct step *step, const int *values, int rank, int first, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(values[i], value_at(step, rank, first + i));
}

/* As if from a rank whose number, from 1, is the sum of all. */
static int check_sum(const struct step *step)
{
    check_values(step, step->gotten, survivors.size * (survivors.size + 1) / 2 - 1, 0, step->count);
    return MPI_SUCCESS;
}

static int sum_on(const struct step *step, MPI_Comm comm)
{
    TRY(MPI_Allreduce(step->given, step->gotten, step->count, MPI_INT, MPI_SUM, comm));
    return check_sum(step);
}

static int sum(const struct step *step)
{
    return sum_on(step, COMM);
}

static int sum_with_a_request(const struct step *step)
{
    MPI_Request request;
    TRY(MPI_Iallreduce(step->given, step->gotten, step->count, MPI_INT, MPI_SUM, COMM, &request));
    TRY(MPI_Wait(&request, MPI_STATUS_IGNORE));
    return check_sum(step);
}

static int sum_twice(const struct step *step)
{
    MPI_Request request;
    int code = MPI_SUCCESS;
    TRY(MPI_Allreduce_init(step->given, step->gotten, step->count, MPI_INT, MPI_SUM, COMM,
                           MPI_INFO_NULL, &request));
    for (int round = 0; round < 2 && code == MPI_SUCCESS; round++) {
        CHECK_OK(MPI_Start(&request));
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK_OK(MPI_Request_free(&request));
    return code == MPI_SUCCESS ? check_sum(step) : code;
}

static int broadcast(const struct step *step)
{
    int *values = survivors.rank == step->root ? step->given : step->gotten;
    TRY(MPI_Bcast(values, step->count, MPI_INT, step->root, COMM));
    check_values(step, values, step->root, 0, step->count);
    return MPI_SUCCESS;
}

static int transpose(const struct step *step)
{
    int each = step->count / survivors.size;
    TRY(MPI_Alltoall(step->given, each, MPI_INT, step->gotten, each, MPI_INT, COMM));
    for (int rank = 0; rank < survivors.size; rank++)
        check_values(step, &step->gotten[rank * each], rank, survivors.rank * each, each);
    return MPI_SUCCESS;
}

static int shift(const struct step *step, bool wild)
{
    int to = (survivors.rank + step->root) % survivors.size;
    int from = (survivors.rank + survivors.size - step->root) % survivors.size;
    MPI_Request send;
    CHECK_OK(MPI_Isend(step->given, step->count, MPI_INT, to, step->number, COMM, &send));
    int code = MPI_Recv(step->gotten, step->count, MPI_INT, wild ? MPI_ANY_SOURCE : from,
                        step->number, COMM, MPI_STATUS_IGNORE);
    if (code == MPI_SUCCESS)
        check_values(step, step->gotten, from, 0, step->count);
    else /* or else the send could wait for a rank that has given up */
        CHECK_OK(MPIX_Comm_revoke(COMM));
    TRY(MPI_Wait(&send, MPI_STATUS_IGNORE));
    return code;
}

static int shift_by_name(const struct step *step)
{
    return shift(step, false);
}

static int shift_by_wildcard(const struct step *step)
{
    return shift(step, true);
}

static int sum_on_a_new_communicator(const struct step *step)
{
    MPI_Comm comm;
    TRY(step->root % 2 ? MPI_Comm_dup(COMM, &comm) : MPI_Comm_split(COMM, 0, 0, &comm));
    int code = sum_on(step, comm);
    CHECK_OK(MPI_Comm_free(&comm));
    return code;
}

static int do_nothing(const struct step *step)
{
    (void)step;
    return MPI_SUCCESS;
}

static int (*const calls[])(const struct step *step) = {do_nothing,
                                                        sum,
                                                        sum_with_a_request,
                                                        sum_twice,
                                                        broadcast,
                                                        transpose,
                                                        shift_by_name,
                                                        shift_by_wildcard,
                                                        sum_on_a_new_communicator};

enum { ALL_KINDS = sizeof calls / sizeof *calls };

static int take_step(struct step *step, int kinds)
{
    step->count = draw(1, LONGEST >> draw(0, 17));
    step->root = draw(0, survivors.size - 1);
    for (int i = 0; i < step->count && kinds > 1; i++) {
        step->given[i] = value_at(step, survivors.rank, i);
        step->gotten[i] = -1;
    }
    return class_of(calls[draw(0, kinds - 1)](step));
}

/* A bit for each rank of MPI_COMM_WORLD that is in COMM. */
static int members(void)
{
    MPI_Group world, group;
    int bits = 0;
    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Comm_group(COMM, &group));
    for (int rank = 0, in_world; rank < survivors.size; rank++) {
        CHECK_OK(MPI_Group_translate_ranks(group, 1, &rank, world, &in_world));
        bits |= 1 << in_world;
    }
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Group_free(&world));
    return bits;
}

/* Each victim's clock starts in the step of the one before, or a little later. */
struct doom {
    int count;
    int victims; /* as in members(), as far as they are known */
    int step;    /* of this rank's, or 0 */
    int microseconds;
};

static struct doom draw_doom(void)
{
    struct doom doom = {.count = draw(1, world_size - 1)};
    int step = draw(1, 5);
    for (int left = doom.count; left > 0; left--, step += draw(0, 1) * draw(1, 8)) {
        int rank = draw(0, 1) * draw(0, world_size - 1), microseconds = draw(0, 4000 >> draw(0, 8));
        while (doom.victims >> rank & 1)
            rank = (rank + 1) % world_size;
        doom.victims |= 1 << rank;
        if (rank == world_rank)
            doom = (struct doom){doom.count, doom.victims, step, microseconds};
    }
    return doom;
}

static uint64_t history;

static void remember(int event)
{
    history += (unsigned)event;
    history = random_next(&history);
}

/* Bit 0 of the flag says that the step went well; each rank clears one of the others. */
static void settle(int class)
{
    CHECK(class == MPI_SUCCESS || class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED);
    if (class != MPI_SUCCESS)
        CHECK_OK(MPIX_Comm_revoke(COMM));
    int flag = ~(2 << world_rank | (class != MPI_SUCCESS));
    class = class_of(MPIX_Comm_agree(COMM, &flag));
    remember(class);
    remember(flag);
    if (class == MPI_SUCCESS)
        CHECK_EQUAL(~flag >> 1, members());
    else
        CHECK_EQUAL(class, MPIX_ERR_PROC_FAILED);
    if (class == MPI_SUCCESS && flag & 1 && draw(0, 7))
        return;
    survivors_shrink();
    remember(members());
    CHECK_EQUAL(flag >> 1 & members(), 0);
}

static void storm(struct doom doom, int kinds)
{
    CHECK(world_size <= MOST_RANKS);
    int *memory;
    CHECK_OK(MPI_Alloc_mem(2 * sizeof(int[LONGEST]), MPI_INFO_NULL, &memory));
    static int private[2 * LONGEST];
    struct step step = {.given = private, .gotten = private + LONGEST};
    for (step.number = 1; survivors.size > world_size - doom.count; step.number++) {
        step.given = draw(0, 1) ? memory : private;
        step.gotten = (draw(0, 1) ? memory : private) + LONGEST;
        if (step.number == doom.step)
            perish_after(doom.microseconds);
        settle(take_step(&step, kinds));
    }
    CHECK_EQUAL(survivors.size, world_size - doom.count);
    CHECK_EQUAL(members() & doom.victims, 0);
    for (int i = 0; i < 10; i++, step.number++)
        CHECK_EQUAL(take_step(&step, kinds), MPI_SUCCESS);
    uint64_t first = history;
    CHECK_OK(MPI_Bcast(&first, 1, MPI_UINT64_T, 0, COMM));
    CHECK(first == history);
    CHECK_OK(MPI_Free_mem(memory));
    printf("rank %d is one of %d survivors\n", world_rank, survivors.size);
}

TEST_ON_REQUEST(storm_of_calls)
{
    survivors_meet();
    storm(draw_doom(), ALL_KINDS);
}

TEST_ON_REQUEST(storm_of_agreements)
{
    survivors_meet();
    storm(draw_doom(), 1);
}

/* Goes on until a script has killed, or cut off, $TEST_VICTIMS ranks. */
TEST_ON_REQUEST(storm_from_outside)
{
    survivors_meet();
    printf("rank %d is process %d\n", world_rank, getpid());
    const char *count = getenv("TEST_VICTIMS");
    CHECK(count);
    storm((struct doom){.count = atoi(count)}, ALL_KINDS);
}
