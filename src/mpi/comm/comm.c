/* Questions about a communicator, its hints, and its end. */
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"

enum status mpi_comm_rank(const struct comm *comm, int *rank)
{
    *rank = comm->team.rank;
    return OK;
}

enum status mpi_comm_size(const struct comm *comm, int *size)
{
    *size = comm->team.size;
    return OK;
}

enum status mpi_comm_group(const struct comm *comm, MPI_Group *group)
{
    *group = (MPI_Group)group_new(comm->team.members, comm->team.rank)->handle;
    return OK;
}

enum status mpi_comm_test_inter(const struct comm *comm, int *flag)
{
    *flag = team_is_inter(&comm->team);
    return OK;
}

enum status mpi_comm_remote_size(const struct comm *comm, int *size)
{
    TRY(check_inter(comm));
    *size = comm->team.partners->size;
    return OK;
}

enum status mpi_comm_remote_group(const struct comm *comm, MPI_Group *group)
{
    TRY(check_inter(comm));
    *group = (MPI_Group)group_new(comm->team.partners, RANK_UNDEFINED)->handle;
    return OK;
}

enum status mpi_comm_compare(const struct comm *comm1, const struct comm *comm2, int *result)
{
    static const int results[] = {
        [SAME_ORDER] = MPI_CONGRUENT, [SAME_MEMBERS] = MPI_SIMILAR, [DIFFERENT] = MPI_UNEQUAL};
    enum likeness local = roster_compare(comm1->team.members, comm2->team.members);
    enum likeness remote = roster_compare(comm1->team.partners, comm2->team.partners);
    *result = comm1 == comm2 ? MPI_IDENT : results[MAX(local, remote)];
    return OK;
}

enum status mpi_topo_test(const struct comm *comm, int *status)
{
    *status = comm->topology ? (int)comm->topology->kind : MPI_UNDEFINED;
    return OK;
}

enum status mpi_comm_set_info(struct comm *comm, const struct info *info)
{
    hints_apply(comm, info);
    return OK;
}

enum status mpi_comm_get_info(const struct comm *comm, MPI_Info *info_used)
{
    *info_used = mpi_info_handle(hints_in_use(comm));
    return OK;
}

enum status mpi_comm_free(MPI_Comm *comm)
{
    struct comm *found;
    TRY(mpi_find_comm(*comm, &found));
    if (found == comm_world || found == comm_self)
        return mpi_blame(found, fail(ERR_COMM, "%s cannot be freed",
                                     found == comm_world ? "MPI_COMM_WORLD" : "MPI_COMM_SELF"));
    TRY(mpi_blame(found, comm_free(found)));
    *comm = MPI_COMM_NULL;
    return OK;
}
