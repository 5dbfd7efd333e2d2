#include "mpi/io/files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[500];
char path[sizeof folder + 16];

void make_folder(void)
{
    const char *base = getenv("TEST_FOLDER") ? getenv("TEST_FOLDER") : getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/plait-io-XXXXXX", base ? base : "/tmp");
    CHECK(world_rank != 0 || mkdtemp(folder));
    CHECK_OK(MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD));
    snprintf(path, sizeof path, "%s/data", folder);
}

void remove_folder(void)
{
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(world_rank != 0 || ((unlink(path) == 0 || errno == ENOENT) && rmdir(folder) == 0));
}

MPI_File open_new(int mode, const char *hints)
{
    MPI_Info info;
    MPI_File file;
    char key[64], value[64];
    CHECK_OK(MPI_Info_create(&info));
    for (int used; sscanf(hints, " %63[^=]=%63s%n", key, value, &used) == 2; hints += used)
        CHECK_OK(MPI_Info_set(info, key, value));
    make_folder();
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, path, mode | MPI_MODE_CREATE, info, &file));
    CHECK_OK(MPI_Info_free(&info));
    return file;
}

void close_and_remove(MPI_File *file)
{
    CHECK_OK(MPI_File_close(file));
    CHECK(*file == MPI_FILE_NULL);
    remove_folder();
}

void set_contents(const void *data, size_t bytes)
{
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank == 0) {
        FILE *stream = fopen(path, "w");
        CHECK(stream && fwrite(data, 1, bytes, stream) == bytes && fclose(stream) == 0);
    }
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
}

void check_contents(const void *expected, size_t bytes)
{
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    FILE *stream = fopen(path, "r");
    unsigned char *found = malloc(bytes + 1);
    CHECK(stream && found);
    CHECK_EQUAL(fread(found, 1, bytes + 1, stream), bytes);
    for (size_t i = 0; i < bytes; i++)
        if (found[i] != ((const unsigned char *)expected)[i])
            FAIL("byte %zu is %d, not %d", i, found[i], ((const unsigned char *)expected)[i]);
    free(found);
    fclose(stream);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
}

MPI_Datatype committed(MPI_Datatype type)
{
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    CHECK_OK(MPI_Get_count(status, type, &count));
    return count;
}

void interleave(MPI_File file, int block, const char *datarep)
{
    MPI_Datatype type;
    CHECK_OK(MPI_Type_create_subarray(1, (int[]){block * world_size}, &block,
                                      (int[]){block * world_rank}, MPI_ORDER_C, MPI_INT, &type));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, committed(type), datarep, MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&type));
}

TEST(a_file_reports_its_properties)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "file_perm=0600 cb_buffer_size=4096 cb_nodes=x");
    MPI_Group group;
    MPI_Info info;
    MPI_Offset size;
    struct stat facts;
    char text[MPI_MAX_INFO_VAL];
    int number, found;
    CHECK(stat(path, &facts) == 0 && (facts.st_mode & 0777) == 0600);
    CHECK_OK(MPI_File_get_amode(file, &number));
    CHECK_EQUAL(number, MPI_MODE_RDWR | MPI_MODE_CREATE);
    CHECK_OK(MPI_File_get_group(file, &group));
    CHECK_OK(MPI_Group_rank(group, &number));
    CHECK_EQUAL(number, world_rank);
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_File_get_info(file, &info));
    CHECK_OK(MPI_Info_get_string(info, "cb_buffer_size", &(int){sizeof text}, text, &found));
    CHECK(found && !strcmp(text, "4096"));
    CHECK_OK(MPI_Info_free(&info));

    set_contents("abcdef", 6);
    CHECK_OK(MPI_File_preallocate(file, 3));
    CHECK_OK(MPI_File_set_size(file, 4));
    CHECK_OK(MPI_File_preallocate(file, 7));
    CHECK_OK(MPI_File_sync(file));
    CHECK_OK(MPI_File_get_size(file, &size));
    CHECK_EQUAL(size, 7);
    check_contents("abcd\0\0\0", 7);
    close_and_remove(&file);
}

TEST(a_file_is_deleted_on_close)
{
    MPI_File file =
        open_new(MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, "plait_sync_on_close=true");
    CHECK(access(path, F_OK) == 0);
    CHECK_OK(MPI_File_close(&file));
    CHECK(access(path, F_OK) != 0);
    remove_folder();
}
