/* The bits of floating-point sums, whose value depends on the order of the additions. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/random.h"
#include "trial.h"

enum { LONGEST = 300000 };
static const int counts[] = {1, 2, 7, 64, 1000, 4097, 40000, LONGEST};
enum { COUNTS = sizeof counts / sizeof *counts };

static float term(int rank, int index)
{
    uint64_t state = ((uint64_t)rank << 32) + index, bits = random_next(&state);
    return (float)(int32_t)bits / (float)(1 << (bits >> 32) % 12);
}

static float *terms(int count)
{
    float *values = malloc(count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = term(world_rank, i);
    return values;
}

static uint64_t digest(const float *values, int count)
{
    uint64_t hash = 0;
    for (int i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        hash = hash * 0x100000001b3 + bits;
    }
    return hash;
}

static void sum(enum collective collective, enum form form, const float *in, float *out, int count)
{
    struct arena arena = {.comm = MPI_COMM_WORLD};
    struct trial trial = {&arena, collective, form, .op = WORD_SUM, .request = MPI_REQUEST_NULL};
    trial.root_argument = world_size / 2;
    trial.send = (struct side){.count = 1, .address = (void *)in, .type = MPI_FLOAT};
    trial.send.wide.count = count;
    trial.recv.address = out;
    CHECK_OK(trial_call(&trial));
    if (form == PERSISTENT)
        CHECK_OK(MPI_Start(&trial.request));
    CHECK_OK(MPI_Wait(&trial.request, MPI_STATUS_IGNORE));
    if (form == PERSISTENT)
        CHECK_OK(MPI_Request_free(&trial.request));
}

/* A different rank is late each time. Prints a digest, for comparison between jobs. */
TEST(same_bits_on_every_rank_and_every_time)
{
    float *in = terms(LONGEST), *out = terms(LONGEST + 1);
    uint64_t overall = 0;
    for (int i = 0; i < COUNTS * FORMS; i++) {
        uint64_t first = 0, all[MAX_RANKS];
        for (int again = 0; again < 3; again++) {
            if ((i + again) % world_size == world_rank)
                usleep(200);
            sum(ALLREDUCE, i % FORMS, in, out, counts[i / FORMS]);
            uint64_t mine = digest(out, counts[i / FORMS]);
            CHECK(again == 0 || mine == first);
            first = mine;
        }
        CHECK_OK(MPI_Allgather(&first, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, MPI_COMM_WORLD));
        for (int rank = 0; rank < world_size; rank++)
            CHECK(all[rank] == first);
        overall = overall * 31 + first;
    }
    if (world_rank == 0)
        printf("digest %016llx\n", (unsigned long long)overall);
    free(in);
    free(out);
}

static void check_fold(const char *call, const float *out, int start, int count, int ranks)
{
    for (int i = 0; ranks > 0 && i < count; i++) {
        float total = term(0, start + i);
        for (int rank = 1; rank < ranks; rank++)
            total += term(rank, start + i);
        if (out[i] != total)
            FAIL("%s: element %d of %d is %a, not %a", call, i, count, out[i], total);
    }
}

/* With PLAIT_REPRODUCIBLE=1. One serial loop gives the bits, whatever the size, form or transport.
 */
TEST_ON_REQUEST(sums_fold_in_rank_order)
{
    float *in = terms(LONGEST + MAX_RANKS), *out = terms(LONGEST + 1);
    for (int i = 0; i < COUNTS * FORMS; i++) {
        int count = counts[i / FORMS], block = count / world_size + 1;
        sum(ALLREDUCE, i % FORMS, in, out, count);
        check_fold("Allreduce", out, 0, count, world_size);
        memset(out, 0, count * sizeof *out);
        sum(REDUCE, i % FORMS, in, out, count);
        check_fold("Reduce", out, 0, world_rank == world_size / 2 ? count : 0, world_size);
        sum(REDUCE_SCATTER_BLOCK, i % FORMS, in, out, block);
        check_fold("Reduce_scatter_block", out, world_rank * block, block, world_size);
        sum(SCAN, i % FORMS, in, out, count);
        check_fold("Scan", out, 0, count, world_rank + 1);
        sum(EXSCAN, i % FORMS, in, out, count);
        check_fold("Exscan", out, 0, count, world_rank);
    }
    free(in);
    free(out);
}

/* Which NaN or which zero wins may not depend on the rank that does the arithmetic. */
TEST(nans_and_zeroes_are_the_same_on_every_rank)
{
    static const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
    for (int i = 0; i < 4; i++) {
        uint32_t payload = 0x7fc00001 + world_rank;
        float in[3] = {world_rank % 2 ? 0.0F : -0.0F, world_rank ? 1 : NAN}, out[3];
        memcpy(&in[2], &payload, sizeof payload);
        CHECK_OK(MPI_Allreduce(in, out, 3, MPI_FLOAT, ops[i], MPI_COMM_WORLD));
        uint64_t mine = digest(out, 3), first = mine;
        CHECK_OK(MPI_Bcast(&first, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD));
        CHECK(mine == first);
    }
}
