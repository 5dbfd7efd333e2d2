/* Sessions, ports and spawning, through MPICH's ABI. */
#include <string.h>

#include "support/harness.h"

TEST(a_session_makes_a_communicator)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int size;
    CHECK_OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    CHECK_OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    CHECK_OK(MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    CHECK_OK(MPI_Comm_size(comm, &size));
    CHECK_EQUAL(size, world_size);
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);
}

TEST(a_ports_name_fits)
{
    char port[MPI_MAX_PORT_NAME];
    CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    CHECK(memchr(port, '\0', sizeof port));
    CHECK_OK(MPI_Close_port(port));
}

TEST_ON_REQUEST(child)
{
    MPI_Comm parent;
    int value = 0;
    CHECK_OK(MPI_Comm_get_parent(&parent));
    CHECK_OK(MPI_Bcast(&value, 1, MPI_INT, 0, parent));
    CHECK_EQUAL(value, 42);
    CHECK_OK(MPI_Comm_disconnect(&parent));
}

TEST_ON_REQUEST(children_are_spawned)
{
    char *programs[] = {"test/mpich/translation", "test/mpich/translation"};
    char *words[] = {"child", NULL}, **arguments[] = {words, words};
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm children;
    int codes[] = {-1, -1}, value = 42;
    CHECK_OK(MPI_Comm_spawn_multiple(2, programs, arguments, (int[]){1, 1}, infos, 0,
                                     MPI_COMM_WORLD, &children, codes));
    CHECK(world_rank != 0 || (codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS));
    CHECK_OK(MPI_Bcast(&value, 1, MPI_INT, world_rank ? MPI_PROC_NULL : MPI_ROOT, children));
    CHECK_OK(MPI_Comm_disconnect(&children));
    CHECK(children == MPI_COMM_NULL);
}
