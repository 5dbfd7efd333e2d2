/* The roots meet as a pair, which is then the bridge between their groups. */
#include "comm/spawn.h"

#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "boot/boot.h"
#include "comm/children.h"
#include "comm/introduce.h"
#include "meet/port.h"

/* `pair` has no members unless this is the root, and `met` is OK. */
static enum status join_across(struct team *pair, enum status met, struct comm *comm, int root,
                               struct comm **result)
{
    struct bridge bridge = {met, pair, !pair->rank, .first = pair->rank ? FIRST_THERE : FIRST_HERE};
    enum status status = comm_join(comm, root, bridge, result);
    if (pair->members)
        team_release(pair);
    return status;
}

static enum status accept_pair(const char *port, struct team *pair)
{
    TRY(comm_welcome_strangers());
    return port ? port_accept(port, NULL, NULL, pair) : fail(ERR_PORT, "the port's name is NULL");
}

enum status comm_accept(const char *port, struct comm *comm, int root, struct comm **result)
{
    struct team pair = {0};
    enum status met = comm->team.rank == root ? accept_pair(port, &pair) : OK;
    return join_across(&pair, met, comm, root, result);
}

static enum status read_timeout(const struct info *info, double *seconds)
{
    enum { USUAL_SECONDS = 600 }; /* the standard wants a limit */
    const char *text = info_get(info, "timeout");
    char *end = "";
    *seconds = text ? strtod(text, &end) : (double)(params.meeting_timeout ?: USUAL_SECONDS);
    if (*end || !(*seconds > 0))
        return fail(ERR_INFO_VALUE, "timeout is \"%s\", not a number of seconds above 0", text);
    return OK;
}

static enum status connect_pair(const char *port, const struct info *info, struct team *pair)
{
    double seconds;
    TRY(read_timeout(info, &seconds));
    TRY(comm_welcome_strangers());
    enum status status =
        port ? port_connect(port, seconds, pair) : fail(ERR_PORT, "the port's name is NULL");
    return status == ERR_PROC_FAILED ? ERR_PORT : status; /* the standard's class for a timeout */
}

enum status comm_connect(const char *port, const struct info *info, struct comm *comm, int root,
                         struct comm **result)
{
    struct team pair = {0};
    enum status met = comm->team.rank == root ? connect_pair(port, info, &pair) : OK;
    return join_across(&pair, met, comm, root, result);
}

enum status comm_join_over_socket(int fd, struct comm **result)
{
    struct team pair = {0};
    TRY(comm_welcome_strangers());
    TRY(meet_over_socket(fd, &pair));
    return join_across(&pair, OK, comm_self, 0, result);
}

static enum status spawn_pair(const struct brood *brood, struct team *pair)
{
    TRY(brood->status);
    if (job.foreign_launcher)
        return fail(ERR_SPAWN, "this job's launcher, such as srun, cannot start more processes. "
                               "Start the job with mpirun, which also works in a Slurm allocation");
    TRY(comm_welcome_strangers());
    char port[PORT_NAME_BYTES];
    pid_t launcher;
    port_open(port);
    enum status status = children_launch(brood, port, &launcher);
    if (status == OK)
        status = port_accept(port, children_check, &launcher, pair);
    (void)port_close(port);
    if (status == OK)
        children_adopt(launcher);
    return status;
}

enum status comm_spawn(const struct brood *brood, struct comm *comm, int root, struct comm **result)
{
    struct team pair = {0};
    enum status met = comm->team.rank == root ? spawn_pair(brood, &pair) : OK;
    return join_across(&pair, met, comm, root, result);
}

enum status comm_find_parent(struct comm **parent)
{
    *parent = NULL;
    if (!getenv(PARENT_VARIABLE))
        return OK;
    char *port = text_clone(getenv(PARENT_VARIABLE));
    unsetenv(PARENT_VARIABLE); /* a job that we start is not our parent's */
    enum status status = comm_connect(port, NULL, comm_world, 0, parent);
    free(port);
    return status == OK ? OK : fail(status, "cannot reach the spawning job: %s", status_message());
}
