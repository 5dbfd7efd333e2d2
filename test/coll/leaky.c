/* Programs that leave things behind, for the list of PLAIT_CHECK. Two ranks. */
#include "support/harness.h"

#define WORLD MPI_COMM_WORLD

static int value, large[100000];

TEST_ON_REQUEST(one_of_each)
{
    MPI_Request request;
    MPI_Message message;
    if (world_rank == 0) {
        for (int i = 0; i < 3; i++)
            CHECK_OK(MPI_Isend(&value, 1, MPI_INT, 1, 1, WORLD, &request));
        CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, 1, 2, WORLD, &request));
        CHECK_OK(MPI_Send(&value, 1, MPI_INT, 1, 3, WORLD));
        CHECK_OK(MPI_Send(&value, 1, MPI_INT, 1, 4, WORLD));
        CHECK_OK(MPI_Isend(large, 100000, MPI_INT, 1, 5, WORLD, &request));
        CHECK_OK(MPI_Request_free(&request));
    } else {
        for (int i = 0; i < 3; i++)
            CHECK_OK(MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Mprobe(0, 3, WORLD, &message, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send_init(&value, 1, MPI_INT, 0, 6, WORLD, &request));
    }
}

TEST_ON_REQUEST(many)
{
    MPI_Request request;
    for (int tag = 0; world_rank == 0 && tag < 25; tag++)
        CHECK_OK(MPI_Isend(&value, 1, MPI_INT, 1, tag, WORLD, &request));
}

TEST_ON_REQUEST(none)
{
    MPI_Request requests[4];
    MPI_Status statuses[4];
    int other = 1 - world_rank;
    CHECK_OK(MPI_Irecv(large, 1, MPI_INT, other, 0, WORLD, &requests[0]));
    CHECK_OK(MPI_Isend(&value, 1, MPI_INT, other, 0, WORLD, &requests[1]));
    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]));
    CHECK_OK(MPI_Ibarrier(WORLD, &requests[3]));
    CHECK_OK(MPI_Waitall(4, requests, statuses));
    CHECK_EQUAL(statuses[2].MPI_SOURCE, MPI_PROC_NULL);
}
