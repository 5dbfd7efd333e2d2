/* Wrong calls, missing files and full disks. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "mpi/io/files.h"

static int try_open(const char *name, int mode)
{
    MPI_File file;
    int code = MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    return code;
}

TEST(opening_fails_on_all_ranks)
{
    char text[MPI_MAX_ERROR_STRING];
    make_folder();
    int code = try_open(path, MPI_MODE_RDONLY);
    CHECK_ERROR(code, MPI_ERR_NO_SUCH_FILE);
    CHECK_OK(MPI_Error_string(code, text, &(int){0}));
    CHECK(strstr(text, path));
    CHECK_ERROR(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    CHECK_ERROR(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    CHECK_ERROR(try_open(path, MPI_MODE_CREATE), MPI_ERR_AMODE);
    CHECK_ERROR(try_open(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    set_contents("kept", 4);
    CHECK_ERROR(try_open(path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL),
                MPI_ERR_FILE_EXISTS);
    CHECK_ERROR(try_open(world_rank == world_size - 1 ? "missing" : path, MPI_MODE_RDONLY),
                MPI_ERR_NO_SUCH_FILE);
    if (world_size > 1)
        CHECK_ERROR(try_open(path, world_rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME);
    check_contents("kept", 4);
    remove_folder();
}

TEST(wrong_calls_change_nothing)
{
    MPI_File file = open_new(MPI_MODE_WRONLY, ""), reader;
    MPI_Status status;
    MPI_Offset offset;
    int value = 0;
    CHECK_OK(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &reader));
    CHECK_ERROR(MPI_File_write(reader, &value, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
    CHECK_ERROR(MPI_File_set_size(reader, 1), MPI_ERR_READ_ONLY);
    CHECK_OK(MPI_File_close(&reader));
    CHECK_ERROR(MPI_File_sync(reader), MPI_ERR_FILE);
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    CHECK_ERROR(MPI_File_read(file, &value, 1, MPI_INT, &status), MPI_ERR_ACCESS);
    CHECK_ERROR(MPI_File_write(file, &value, 3, MPI_BYTE, &status), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_write(file, &value, -1, MPI_INT, &status), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_File_write_at(file, -1, &value, 1, MPI_INT, &status), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_write_at(file, INT64_MAX / 4, &value, 1, MPI_INT, &status), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_seek_shared(file, 0, SEEK_SET), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, world_rank ? "native" : "roman",
                                  MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_Datatype backward;
    CHECK_OK(MPI_Type_create_indexed_block(3, 1, (int[]){0, 4, 2}, MPI_INT, &backward));
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, committed(backward), "native", MPI_INFO_NULL),
                MPI_ERR_IO);
    CHECK_OK(MPI_Type_free(&backward));
    if (world_size > 1)
        CHECK_ERROR(MPI_File_set_size(file, world_rank), MPI_ERR_NOT_SAME);
    CHECK_OK(MPI_File_write_all_begin(file, &value, 0, MPI_INT));
    CHECK_ERROR(MPI_File_write_all_begin(file, &value, 1, MPI_INT), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_write_ordered_end(file, &value, &status), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_FILE_IN_USE);
    CHECK_OK(MPI_File_write_all_end(file, &value, &status));
    CHECK_OK(MPI_File_get_position(file, &offset));
    CHECK_EQUAL(offset, 0);
    check_contents("", 0);
    close_and_remove(&file);
}

static void forgive(MPI_File *file, int *code, ...)
{
    *code = *file == MPI_FILE_NULL ? MPI_SUCCESS : *code;
}

TEST(a_handler_may_change_the_code)
{
    MPI_Errhandler handler;
    CHECK_OK(MPI_File_create_errhandler(forgive, &handler));
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_OK(try_open("missing", MPI_MODE_RDONLY));
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
}

static int errors_handled;

static void count_error(MPI_File *file, int *code, ...)
{
    CHECK(*file != MPI_FILE_NULL);
    CHECK_ERROR(*code, MPI_ERR_NO_SPACE);
    errors_handled++;
}

TEST(a_full_device_takes_nothing)
{
    MPI_File file;
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Status status;
    int values[8] = {0};
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK_OK(MPI_File_create_errhandler(count_error, &handler));
    CHECK_OK(MPI_File_set_errhandler(file, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
    interleave(file, 1, "native");
    CHECK_ERROR(MPI_File_write_all(file, values, 8, MPI_INT, &status), MPI_ERR_NO_SPACE);
    CHECK_EQUAL(count_of(&status, MPI_INT), 0);
    CHECK_OK(MPI_File_iwrite(file, values, 8, MPI_INT, &request));
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
    CHECK_EQUAL(count_of(&status, MPI_INT), 0);
    CHECK_EQUAL(errors_handled, 2);
    CHECK_OK(MPI_File_close(&file));
}

/* Returns the count, having seen that as much is in the file. */
static int overfill(MPI_File file, bool together, int class)
{
    enum { COUNT = 100000, BLOCK = 16 };
    static int values[COUNT], back[COUNT];
    MPI_Status status;
    for (int i = 0; i < COUNT; i++)
        values[i] = 1 + i + world_rank;
    CHECK_OK(MPI_File_set_size(file, 0));
    interleave(file, BLOCK, "native");
    CHECK_ERROR(
        (together ? MPI_File_write_all : MPI_File_write)(file, values, COUNT, MPI_INT, &status),
        class);
    int count = count_of(&status, MPI_INT);
    CHECK(count >= 0 && count < COUNT);
    CHECK_OK(MPI_File_read_at(file, 0, back, count, MPI_INT, &status));
    CHECK(count_of(&status, MPI_INT) == count && !memcmp(back, values, count * sizeof *back));
    return count;
}

TEST(a_write_that_stops_midway_has_its_count)
{
    enum { EACH = 16 * 2000 };
    MPI_File file = open_new(MPI_MODE_RDWR, "cb_buffer_size=16384");
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * (EACH * world_size + 5), before.rlim_max}) ==
          0);
    for (int together = 0; together < 2; together++)
        CHECK_EQUAL(overfill(file, together, MPI_ERR_IO), EACH + (world_rank == 0 ? 5 : 0));
    CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0);
    close_and_remove(&file);
}

/* For small-disk. */
TEST_ON_REQUEST(a_disk_fills_up)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "cb_buffer_size=16384");
    CHECK(overfill(file, true, MPI_ERR_NO_SPACE) > 0);
    overfill(file, false, MPI_ERR_NO_SPACE);
    CHECK_ERROR(MPI_File_preallocate(file, 1 << 24), MPI_ERR_NO_SPACE);
    close_and_remove(&file);
}
