/* Splitting by hardware. */
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "members.h"

#define KEY "mpi_hw_resource_type"

static MPI_Comm split(int type, const char *resource)
{
    MPI_Comm comm;
    MPI_Info info;
    CHECK_OK(MPI_Info_create(&info));
    if (resource)
        CHECK_OK(MPI_Info_set(info, KEY, resource));
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &comm));
    CHECK_OK(MPI_Info_free(&info));
    return comm;
}

/* Every `stride`-th world rank, if its host has the name of ours. */
static struct members on_this_host(int stride)
{
    char names[MAX_RANKS][MPI_MAX_PROCESSOR_NAME] = {0};
    int length;
    CHECK_OK(MPI_Get_processor_name(names[world_rank], &length));
    CHECK_OK(
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, names, sizeof names[0], MPI_CHAR, MPI_COMM_WORLD));
    struct members members = {0};
    for (int rank = 0; rank < world_size; rank += stride)
        if (!strcmp(names[rank], names[world_rank]))
            members.ranks[members.size++] = rank;
    return members;
}

TEST(ranks_of_one_host_share_memory)
{
    struct members here = on_this_host(1), even = on_this_host(2);
    consume_comm(split(MPI_COMM_TYPE_SHARED, NULL), here, NOBODY);
    consume_comm(split(world_rank % 2 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, NULL), even, NOBODY);
    consume_comm(split(MPI_COMM_TYPE_HW_GUIDED, "mpi_shared_memory"), here, NOBODY);
    consume_comm(split(MPI_COMM_TYPE_RESOURCE_GUIDED, "hwloc://Machine"), here, NOBODY);
    if (here.size < world_size)
        consume_comm(split(MPI_COMM_TYPE_HW_UNGUIDED, NULL), here, NOBODY);
    consume_comm(split(MPI_COMM_TYPE_HW_GUIDED, NULL), NOBODY, NOBODY);
    consume_comm(split(MPI_COMM_TYPE_RESOURCE_GUIDED, "no such thing"), NOBODY, NOBODY);
}

static void run_on(int first, int last)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(first, &set);
    CPU_SET(last, &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

/* Pretends that the host is one package, in which two of its CPUs are cores. For unbound ranks
 * on one host. */
TEST_ON_REQUEST(ranks_are_divided_by_where_they_may_run)
{
    cpu_set_t permitted;
    int cpus[2], found = 0, length = 100;
    char text[100];
    CHECK(sched_getaffinity(0, sizeof permitted, &permitted) == 0);
    for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &permitted))
            cpus[found++] = cpu;
    if (found < 2) {
        puts("this test needs two CPUs");
        fflush(stdout);
        MPI_Finalize();
        exit(77);
    }
    snprintf(text, sizeof text, "package:1 core:2 pu:1(indexes=%d,%d)", cpus[0], cpus[1]);
    CHECK(setenv("HWLOC_SYNTHETIC", text, true) == 0);

    run_on(cpus[0], cpus[0]);
    consume_comm(split(MPI_COMM_TYPE_HW_UNGUIDED, NULL), NOBODY, NOBODY);

    /* The last rank keeps to neither core. */
    bool roams = world_rank == world_size - 1;
    struct members neighbors = members_between(world_rank % 2, world_size - 1, 2);
    run_on(cpus[world_rank % 2], cpus[(world_rank + roams) % 2]);
    consume_comm(split(MPI_COMM_TYPE_HW_GUIDED, "hwloc://Package"), EVERYBODY, NOBODY);
    consume_comm(split(MPI_COMM_TYPE_HW_GUIDED, "hwloc://L3Cache"), NOBODY, NOBODY);
    consume_comm(split(MPI_COMM_TYPE_RESOURCE_GUIDED, "core"), neighbors, NOBODY);

    MPI_Info info;
    MPI_Comm comm = split(MPI_COMM_TYPE_HW_UNGUIDED, NULL);
    if (!roams) {
        CHECK_OK(MPI_Comm_get_info(comm, &info));
        CHECK_OK(MPI_Info_get_string(info, KEY, &length, text, &found));
        CHECK(found && !strcmp(text, "hwloc://Core"));
        CHECK_OK(MPI_Info_free(&info));
    }
    consume_comm(comm, neighbors, NOBODY);
}
