/* The library, the host, the time, and memory. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/harness.h"

TEST(library_and_host_have_names)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING], host[MPI_MAX_PROCESSOR_NAME];
    int major, minor, length;
    CHECK_OK(MPI_Get_version(&major, &minor));
    CHECK(major == 5 && minor == 0);
    CHECK_OK(MPI_Get_library_version(text, &length));
    CHECK(!strncmp(text, "Plait ", 6) && length == (int)strlen(text));
    CHECK_OK(MPI_Get_processor_name(text, &length));
    CHECK(gethostname(host, sizeof host) == 0);
    CHECK(length > 0 && length == (int)strlen(text) && !strncmp(text, host, length));
}

TEST(process_keeps_to_one_machine)
{
    MPI_Info info;
    char value[8];
    int flag;
    CHECK_OK(MPI_Get_hw_resource_info(&info));
    CHECK_OK(MPI_Info_get(info, "hwloc://Machine", sizeof value - 1, value, &flag));
    CHECK(flag && !strcmp(value, "true"));
    CHECK_OK(MPI_Info_free(&info));
}

TEST(clock_counts_seconds)
{
    double start = MPI_Wtime();
    usleep(20000);
    double elapsed = MPI_Wtime() - start;
    CHECK(elapsed >= 0.02 && elapsed < 20);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
}

static int allocate_aligned(MPI_Aint size, const char *alignment, char **block)
{
    MPI_Info info;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", alignment));
    int code = MPI_Alloc_mem(size, info, block);
    CHECK_OK(MPI_Info_free(&info));
    return code;
}

TEST(memory_is_aligned_as_asked)
{
    for (int alignment = 1; alignment <= 1 << 22; alignment *= 2) {
        char text[16], *block;
        snprintf(text, sizeof text, "%d", alignment);
        CHECK_OK(allocate_aligned(100, text, &block));
        CHECK_EQUAL((uintptr_t)block % alignment, 0);
        memset(block, 1, 100);
        CHECK_OK(MPI_Free_mem(block));
    }
}

TEST(bad_allocations_and_frees_are_errors)
{
    char *block;
    const char *alignments[] = {"0", "-8", "24", "64K", "", "99999999999999999999"};
    for (size_t i = 0; i < sizeof alignments / sizeof *alignments; i++)
        CHECK_ERROR(allocate_aligned(8, alignments[i], &block), MPI_ERR_INFO_VALUE);
    CHECK_ERROR(MPI_Alloc_mem(-1, MPI_INFO_NULL, &block), MPI_ERR_SIZE);
    CHECK_ERROR(MPI_Alloc_mem(INTPTR_MAX / 2, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
    CHECK_OK(MPI_Alloc_mem(0, MPI_INFO_NULL, &block));
    CHECK_ERROR(MPI_Free_mem(block + 1), MPI_ERR_BASE);
    CHECK_OK(MPI_Free_mem(block));
    CHECK_ERROR(MPI_Free_mem(block), MPI_ERR_BASE);
}
