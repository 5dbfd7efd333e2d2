/* Dynamic processes: spawning, ports and names. */
#include "base/memory.h"
#include "comm/attribute.h"
#include "comm/introduce.h"
#include "comm/names.h"
#include "comm/spawn.h"
#include "meet/port.h"
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"
#include "mpi/comm/predefined.h"
#include "pml/buffered.h"

static uintptr_t parent_handle;

enum status mpi_find_parent(void)
{
    struct comm *parent;
    TRY(comm_find_parent(&parent));
    parent_handle = parent ? parent->dressing.handle : 0;
    return parent ? mpi_comm_set_name(parent, "MPI_COMM_PARENT") : OK;
}

enum status mpi_comm_get_parent(MPI_Comm *parent)
{
    *parent = handle_find(HANDLE_COMM, parent_handle) ? (MPI_Comm)parent_handle : MPI_COMM_NULL;
    return OK;
}

static enum status check_root(const struct comm *comm, int root)
{
    TRY(check_intra(comm));
    return check_rank(root, comm->team.size, "root") == OK ? OK : ERR_ROOT;
}

static enum status describe_brood(int count, char *commands[], char **arguments[],
                                  const int counts[], const MPI_Info infos[],
                                  struct offspring *kinds, int *total)
{
    if (count < 1 || !commands || !counts || !infos)
        return fail(ERR_ARG, "there must be at least one command, with its count and info");
    for (int i = 0; i < count; i++) {
        struct info *hints;
        if (!commands[i] || !*commands[i])
            return fail(ERR_ARG, "command %d is NULL or empty", i);
        if (counts[i] < 0 || __builtin_add_overflow(*total, counts[i], total))
            return fail(ERR_ARG, "cannot spawn %d processes of %.200s", counts[i], commands[i]);
        TRY(mpi_find_info(infos[i], &hints));
        kinds[i] =
            (struct offspring){commands[i], arguments ? arguments[i] : NULL, counts[i], hints};
    }
    return *total ? OK : fail(ERR_ARG, "cannot spawn 0 processes");
}

enum status mpi_comm_spawn_multiple(int count, char *commands[], char **arguments[],
                                    const int counts[], const MPI_Info infos[], int root,
                                    struct comm *comm, MPI_Comm *intercomm, int errcodes[])
{
    *intercomm = MPI_COMM_NULL;
    TRY(check_root(comm, root));
    bool is_root = comm->team.rank == root;
    struct offspring *kinds = memory_new(is_root ? MAX(count, 0) : 0, sizeof *kinds);
    struct brood brood = {OK, kinds, count};
    int total = 0;
    if (is_root)
        brood.status = describe_brood(count, commands, arguments, counts, infos, kinds, &total);

    struct comm *made;
    enum status status = comm_spawn(&brood, comm, root, &made);
    free(kinds);
    total = status == OK ? made->team.partners->size : brood.status == OK ? total : 0;
    for (int i = 0; errcodes != MPI_ERRCODES_IGNORE && i < total; i++)
        errcodes[i] = status == OK ? MPI_SUCCESS : MPI_ERR_SPAWN;
    TRY(status);
    return hand_over(made, NULL, intercomm);
}

enum status mpi_comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root,
                           struct comm *comm, MPI_Comm *intercomm, int errcodes[])
{
    return mpi_comm_spawn_multiple(1, (char **)&command, &argv, &maxprocs, &info, root, comm,
                                   intercomm, errcodes);
}

enum status mpi_open_port(MPI_Info info, char *port_name)
{
    (void)info;
    TRY(comm_welcome_strangers());
    port_open(port_name);
    return OK;
}

enum status mpi_close_port(const char *port_name)
{
    return port_close(port_name);
}

enum status mpi_comm_accept(const char *port_name, MPI_Info info, int root, struct comm *comm,
                            MPI_Comm *newcomm)
{
    (void)info;
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    TRY(check_root(comm, root));
    TRY(comm_accept(port_name, comm, root, &made));
    return hand_over(made, NULL, newcomm);
}

enum status mpi_comm_connect(const char *port_name, MPI_Info info, int root, struct comm *comm,
                             MPI_Comm *newcomm)
{
    struct comm *made;
    struct info *hints = NULL;
    *newcomm = MPI_COMM_NULL;
    TRY(check_root(comm, root));
    if (comm->team.rank == root)
        TRY(mpi_find_info(info, &hints));
    TRY(comm_connect(port_name, hints, comm, root, &made));
    return hand_over(made, NULL, newcomm);
}

enum status mpi_comm_join(int fd, MPI_Comm *intercomm)
{
    struct comm *made;
    *intercomm = MPI_COMM_NULL;
    TRY(comm_join_over_socket(fd, &made));
    return hand_over(made, NULL, intercomm);
}

/* A communicator that has failed is freed too. */
enum status mpi_comm_disconnect(MPI_Comm *handle)
{
    struct comm *comm;
    TRY(mpi_find_comm(*handle, &comm));
    enum status status = OK;
    if (comm != comm_world && comm != comm_self) {
        TRY(mpi_blame(comm, attributes_delete(&comm->dressing)));
        (void)request_finish(send_pool_flush(comm->send_pool, &comm->team));
        status = mpi_blame(
            comm, coll_run(&(struct coll_call){.kind = COLL_BARRIER, .team = comm->whole}));
    }
    TRY(mpi_comm_free(handle));
    return status;
}

enum status mpi_publish_name(const char *service_name, MPI_Info info, const char *port_name)
{
    (void)info;
    return name_publish(service_name, port_name);
}

enum status mpi_unpublish_name(const char *service_name, MPI_Info info, const char *port_name)
{
    (void)info;
    return name_unpublish(service_name, port_name);
}

enum status mpi_lookup_name(const char *service_name, MPI_Info info, char *port_name)
{
    (void)info;
    return name_look_up(service_name, port_name, MPI_MAX_PORT_NAME);
}
