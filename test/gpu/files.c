/* Files and device memory. */
#include <stdlib.h>
#include <unistd.h>

#include "gpu/calls.h"

TEST_ON_REQUEST(files)
{
    enum { COUNT = 3000 };
    static const char *const datareps[] = {"native", "external32"};
    char name[] = "gpu-file-XXXXXX";
    MPI_File file;
    CHECK(world_rank != 0 || close(mkstemp(name)) == 0);
    CHECK_OK(MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD));
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                           MPI_INFO_NULL, &file));
    MPI_Datatype turns;
    CHECK_OK(MPI_Type_create_resized(MPI_INT, 0, 4 * world_size, &turns));
    CHECK_OK(MPI_Type_commit(&turns));
    for (int i = 0; i < 4; i++) {
        int *written = new_sequence(i + world_rank, COUNT), *back = new_sequence(-COUNT, COUNT + 1);
        CHECK_OK(MPI_File_set_view(file, 4 * world_rank, MPI_INT, turns, datareps[i / 2],
                                   MPI_INFO_NULL));
        CHECK_OK((i % 2 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, written, COUNT,
                                                                     MPI_INT, MPI_STATUS_IGNORE));
        CHECK_OK((i % 2 ? MPI_File_read_all : MPI_File_read)(file, back, COUNT + 1, MPI_INT,
                                                             MPI_STATUS_IGNORE));
        check_sequence(back, i + world_rank, 1, COUNT);
        check_sequence(back + COUNT, 0, 0, 1);
        device_free(written);
        device_free(back);
    }
    CHECK_OK(MPI_Type_free(&turns));
    CHECK_OK(MPI_File_close(&file));
}
