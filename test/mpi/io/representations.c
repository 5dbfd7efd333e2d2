/* external32, and a user's data representation. */
#include <stdio.h>

#include "mpi/io/files.h"

/* Frees the type. */
static MPI_Aint extent_in(MPI_File file, MPI_Datatype type)
{
    MPI_Aint extent;
    CHECK_OK(MPI_File_get_type_extent(file, type, &extent));
    CHECK_OK(MPI_Type_free(&type));
    return extent;
}

/* A long takes 4 bytes. */
TEST(only_portable_displacements_are_scaled)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Datatype type;
    int lengths[] = {1, 2}, places[] = {1, 5};
    MPI_Aint bytes[] = {0, 17};
    CHECK_OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
    CHECK_OK(MPI_Type_vector(3, 1, 2, MPI_LONG, &type));
    CHECK_EQUAL(extent_in(file, type), 20);
    CHECK_OK(MPI_Type_create_hvector(3, 1, 16, MPI_LONG, &type));
    CHECK_EQUAL(extent_in(file, type), 36);
    CHECK_OK(MPI_Type_indexed(2, lengths, places, MPI_LONG, &type));
    CHECK_EQUAL(extent_in(file, type), 24);
    CHECK_OK(MPI_Type_create_hindexed_block(2, 2, bytes, MPI_LONG, &type));
    CHECK_EQUAL(extent_in(file, type), 25);
    CHECK_OK(
        MPI_Type_create_struct(2, lengths, bytes, (MPI_Datatype[]){MPI_DOUBLE, MPI_LONG}, &type));
    CHECK_EQUAL(extent_in(file, type), 25);
    CHECK_OK(MPI_Type_create_subarray_c(2, (MPI_Count[]){3, 5}, (MPI_Count[]){1, 2},
                                        (MPI_Count[]){2, 1}, MPI_ORDER_C, MPI_LONG, &type));
    CHECK_EQUAL(extent_in(file, type), 60);
    CHECK_OK(MPI_Type_create_darray(2, 1, 1, (int[]){7}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2},
                                    (int[]){2}, MPI_ORDER_C, MPI_LONG, &type));
    CHECK_EQUAL(extent_in(file, type), 28);
    close_and_remove(&file);
}

TEST(external32_is_big_endian)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Datatype turns;
    MPI_Status status;
    long mine[] = {world_rank, -2}, back[3] = {9, 9, 9};
    unsigned char *all = calloc(world_size, 8);
    for (int rank = 0; rank < world_size; rank++) {
        all[4 * rank + 3] = rank;
        memcpy(all + 4 * (world_size + rank), (unsigned char[]){255, 255, 255, 254}, 4);
    }
    CHECK_OK(MPI_Type_create_subarray(1, &world_size, (int[]){1}, &world_rank, MPI_ORDER_C,
                                      MPI_LONG, &turns));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_LONG, committed(turns), "external32", MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_at_all(file, 0, mine, 2, MPI_LONG, &status));
    CHECK_EQUAL(count_of(&status, MPI_LONG), 2);
    check_contents(all, 8 * world_size);
    CHECK_OK(MPI_File_read_all(file, back, 3, MPI_LONG, &status));
    CHECK(count_of(&status, MPI_LONG) == 2 && back[0] == world_rank && back[1] == -2 &&
          back[2] == 9);
    CHECK_OK(MPI_Type_free(&turns));
    free(all);
    close_and_remove(&file);
}

TEST(the_end_of_the_file_cuts_a_converted_element)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Status status;
    struct {
        long value;
        int index;
    } pairs[] = {{9, 9}, {9, 9}};
    int elements;
    set_contents("\0\0\0\1\0\0\0\2\0\0\0\3\0\0", 14);
    CHECK_OK(MPI_File_set_view(file, 0, MPI_LONG_INT, MPI_LONG_INT, "external32", MPI_INFO_NULL));
    CHECK_OK(MPI_File_read(file, pairs, 2, MPI_LONG_INT, &status));
    CHECK_OK(MPI_Get_elements(&status, MPI_LONG_INT, &elements));
    CHECK_EQUAL(elements, 3);
    CHECK(pairs[0].value == 1 && pairs[0].index == 2 && pairs[1].value == 3 && pairs[1].index == 9);
    close_and_remove(&file);
}

/* "decimal" has an int as three digits. */

static int decimal_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = *(int *)state;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int decimal_write(void *user, MPI_Datatype type, int count, void *file, MPI_Offset at,
                         void *state)
{
    for (int i = 0; i < count; i++) {
        char text[16];
        if (snprintf(text, sizeof text, "%03d", ((int *)user)[at + i]) != *(int *)state ||
            type != MPI_INT)
            return MPI_ERR_OTHER;
        memcpy((char *)file + 3 * i, text, 3);
    }
    return MPI_SUCCESS;
}

static int decimal_read(void *user, MPI_Datatype type, int count, void *file, MPI_Offset at,
                        void *state)
{
    for (int i = 0; i < count; i++) {
        char text[16] = "";
        memcpy(text, (char *)file + 3 * i, *(int *)state);
        ((int *)user)[at + i] = (int)strtol(text, NULL, 10);
    }
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

TEST(a_user_defines_a_representation)
{
    static int digits = 3;
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Request request;
    MPI_Status status;
    int mine[] = {world_rank, 100 + world_rank}, back[3];
    char all[1000];
    for (int i = 0; i < 2 * world_size; i++)
        snprintf(all + 3 * i, 16, "%03d", i / world_size * 100 + i % world_size);
    CHECK_OK(MPI_Register_datarep("decimal", decimal_read, decimal_write, decimal_extent, &digits));
    CHECK_ERROR(MPI_Register_datarep_c("decimal", NULL, NULL, decimal_extent, NULL),
                MPI_ERR_DUP_DATAREP);
    interleave(file, 1, "decimal");
    CHECK_OK(MPI_File_write_all(file, mine, 2, MPI_INT, MPI_STATUS_IGNORE));
    check_contents(all, 6 * world_size);
    CHECK_OK(MPI_File_iread_at_all(file, 0, back, 3, MPI_INT, &request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(count_of(&status, MPI_INT) == 2 && !memcmp(back, mine, sizeof mine));

    /* The rank that fails is the others' aggregator. */
    mine[1] = world_rank == 0 ? 1000 : mine[1];
    CHECK_ERROR(MPI_File_write_at_all(file, 0, mine, 2, MPI_INT, &status),
                world_rank == 0 ? MPI_ERR_CONVERSION : MPI_SUCCESS);
    CHECK_EQUAL(count_of(&status, MPI_INT), world_rank == 0 ? 0 : 2);
    check_contents(all, 6 * world_size);
    CHECK_ERROR(MPI_File_write(file, back, 1, MPI_FLOAT, &status), MPI_ERR_CONVERSION);
    close_and_remove(&file);
}
