#include "mpi/comm/predefined.h"

#include "base/memory.h"
#include "comm/group.h"
#include "mpi/arguments.h"
#include "profile/profile.h"

static void define(struct comm *comm, MPI_Comm handle, const char *name)
{
    comm->dressing.handle = (uintptr_t)handle;
    comm->dressing.name = text_clone(name);
    handle_define(HANDLE_COMM, comm->dressing.handle, comm);
    call_name_team(comm->team.context, name);
    profile_name_team(comm->team.context, name);
}

void mpi_comms_init(void)
{
    define(comm_world, MPI_COMM_WORLD, "MPI_COMM_WORLD");
    define(comm_self, MPI_COMM_SELF, "MPI_COMM_SELF");
    group_empty.handle = (uintptr_t)MPI_GROUP_EMPTY;
    handle_define(HANDLE_GROUP, group_empty.handle, &group_empty);
}
