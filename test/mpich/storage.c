/* Windows and files, through MPICH's ABI. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/harness.h"

int file_to_fortran(MPI_File) __asm__("MPI_File_c2f");
MPI_File file_from_fortran(int) __asm__("MPI_File_f2c");

TEST(a_window_takes_locks_and_assertions_and_tells_its_kind)
{
    int *base, *flavor, *model, found, one = 1, before;
    MPI_Win window;
    CHECK_OK(MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window));
    CHECK_OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavor, &found));
    CHECK(found && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
    CHECK_OK(MPI_Win_get_attr(window, MPI_WIN_MODEL, &model, &found));
    CHECK(found && *model == MPI_WIN_UNIFIED);
    *base = 0;
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, window));
    CHECK_OK(MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window));
    CHECK_OK(MPI_Put(&one, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOSTORE, window));
    CHECK_ERROR(MPI_Win_lock(301, 0, 0, window), MPI_ERR_LOCKTYPE); /* exclusive, to Plait */
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
    CHECK_OK(MPI_Fetch_and_op(NULL, &before, MPI_INT, 0, 0, MPI_NO_OP, window));
    CHECK_OK(MPI_Win_unlock(0, window));
    CHECK_EQUAL(before, world_size);
    CHECK_OK(MPI_Win_free(&window));
    CHECK(window == MPI_WIN_NULL);
}

static MPI_File open_scratch(int mode)
{
    char name[64];
    MPI_File file;
    snprintf(name, sizeof name, "mpich-scratch.%d", getpid());
    mode |= MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_OK(MPI_File_open(MPI_COMM_SELF, name, mode, MPI_INFO_NULL, &file));
    int told;
    CHECK_OK(MPI_File_get_amode(file, &told));
    CHECK_EQUAL(told, mode);
    return file;
}

TEST(a_file_is_written_sought_and_read)
{
    MPI_File file = open_scratch(MPI_MODE_RDWR);
    MPI_Status status;
    int got[4], count;
    CHECK_OK(MPI_File_set_view(file, 8, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    CHECK_OK(MPI_File_write(file, (int[]){5, 6, 7}, 3, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_seek(file_from_fortran(file_to_fortran(file)), -2, MPI_SEEK_END));
    CHECK_OK(MPI_File_read(file, got, 4, MPI_INT, &status));
    CHECK_OK(MPI_Get_count(&status, MPI_INT, &count));
    CHECK(count == 2 && got[0] == 6 && got[1] == 7);
    CHECK_OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL && file_from_fortran(file_to_fortran(file)) == MPI_FILE_NULL);

    file = open_scratch(MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    CHECK_OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                               MPI_INFO_NULL));
    CHECK_OK(MPI_File_close(&file));
}

static MPI_File blamed;

static void note_file(MPI_File *file, int *code, ...)
{
    CHECK_ERROR(*code, MPI_ERR_ACCESS);
    blamed = *file;
}

TEST(a_files_handler_gets_the_file)
{
    MPI_File file = open_scratch(MPI_MODE_WRONLY);
    MPI_Errhandler handler;
    char byte;
    CHECK_OK(MPI_File_create_errhandler(note_file, &handler));
    CHECK_OK(MPI_File_set_errhandler(file, handler));
    CHECK_ERROR(MPI_File_read(file, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    CHECK(blamed == file);
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_OK(MPI_File_close(&file));
}

static int narrow(void *user, MPI_Datatype type, int count, void *file, MPI_Offset at, void *state)
{
    CHECK(type == MPI_INT && state == &blamed);
    for (int i = 0; i < count; i++)
        ((char *)file)[i] = (char)((int *)user)[at + i];
    return MPI_SUCCESS;
}

static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    CHECK(type == MPI_INT && state == &blamed);
    *extent = 1;
    return MPI_SUCCESS;
}

TEST(a_representation_gets_its_datatype_and_state)
{
    MPI_File file = open_scratch(MPI_MODE_RDWR);
    char got[3] = "";
    CHECK_OK(MPI_Register_datarep("narrow", MPI_CONVERSION_FN_NULL, narrow, one_byte, &blamed));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "narrow", MPI_INFO_NULL));
    CHECK_OK(MPI_File_write(file, (int[]){'o', 'k'}, 2, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    CHECK_OK(MPI_File_read(file, got, 2, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK(strcmp(got, "ok") == 0);
    CHECK_OK(MPI_File_close(&file));
}
