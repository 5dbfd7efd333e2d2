/* Sessions and their process sets. */
#include <strings.h>

#include "base/lock.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "comm/group.h"
#include "comm/hints.h"
#include "mpi/bodies.h"
#include "mpi/env/lifetime.h"
#include "pml/buffered.h"

struct session {
    struct comm *comm; /* see comm_lend */
};

static const char *const PSETS[] = {"mpi://WORLD", "mpi://SELF"};

/* A session always gets the highest level, but a misspelt one is worth knowing about. */
static enum status check_thread_level(const char *name)
{
    static const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                 MPI_THREAD_MULTIPLE};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (!name || !strcasecmp(name, mpi_thread_level_name(levels[i])))
            return OK;
    return fail(ERR_INFO_VALUE,
                "thread_level is \"%.100s\", not the name of an MPI_THREAD_ constant", name);
}

static enum status open_session(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *handle)
{
    struct info *hints;
    struct errhandler *handler;
    mpi_define_errhandlers();
    TRY(mpi_find_errhandler(errhandler, &handler));
    TRY(mpi_check_errhandler(handler, HANDLE_SESSION));
    TRY(mpi_find_info(info, &hints));
    TRY(check_thread_level(info_get(hints, "thread_level")));

    struct call *call = CALL_ENTER("MPI_Session_init", .traits = 0);
    enum status status = mpi_open_session();
    call_leave(call);
    TRY(status);
    struct session *session = memory_new(1, sizeof *session);
    session->comm = comm_new(team_draw_context(), 0, comm_self->team.members, handler);
    comm_lend(session->comm, HANDLE_SESSION, session, handler);
    send_pools_share(&session->comm->send_pool);
    *handle = (MPI_Session)session->comm->dressing.handle;
    return OK;
}

/* Several threads may call this first of all, so it takes the lock itself. */
enum status mpi_session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    runtime_lock();
    lock_enable(true);
    enum status status = open_session(info, errhandler, session);
    runtime_unlock();
    pthread_mutex_unlock(&turn);
    return status;
}

enum status mpi_session_finalize(MPI_Session *handle)
{
    struct session *session;
    TRY(mpi_find_session(*handle, &session));
    send_pools_unshare(&session->comm->send_pool);
    TRY(comm_free(session->comm));
    free(session);
    *handle = MPI_SESSION_NULL;
    mpi_close_session();
    return OK;
}

enum status mpi_session_get_info(struct session *session, MPI_Info *info_used)
{
    (void)session;
    struct info *info = info_new();
    info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    info_set(info, "mpi_memory_alloc_kinds", MEMORY_ALLOC_KINDS);
    *info_used = mpi_info_handle(info);
    return OK;
}

enum status mpi_session_get_num_psets(struct session *session, const struct info *info,
                                      int *npset_names)
{
    (void)session, (void)info;
    *npset_names = COUNT_OF(PSETS);
    return OK;
}

enum status mpi_session_get_nth_pset(struct session *session, const struct info *info, int n,
                                     int *pset_len, char *pset_name)
{
    (void)session, (void)info;
    if (n < 0 || n >= (int)COUNT_OF(PSETS))
        return fail(ERR_ARG, "there is no process set number %d among %zu", n, COUNT_OF(PSETS));
    if (*pset_len < 0)
        return fail(ERR_ARG, "the buffer's length is negative (%d)", *pset_len);
    TRY(mpi_check_array(pset_name, *pset_len, "pset_name"));
    if (*pset_len > 0)
        mpi_give_text(pset_name, *pset_len, PSETS[n]);
    *pset_len = (int)strlen(PSETS[n]) + 1;
    return OK;
}

static enum status find_pset(const char *name, const struct team **team)
{
    if (strcasecmp(name, PSETS[0]) != 0 && strcasecmp(name, PSETS[1]) != 0)
        return fail(ERR_ARG, "there is no process set '%.200s', only %s and %s", name, PSETS[0],
                    PSETS[1]);
    *team = strcasecmp(name, PSETS[0]) ? &comm_self->team : &comm_world->team;
    return OK;
}

enum status mpi_session_get_pset_info(struct session *session, const char *pset_name,
                                      MPI_Info *info)
{
    (void)session;
    const struct team *team;
    TRY(find_pset(pset_name, &team));
    struct info *about = info_new();
    info_set_number(about, "mpi_size", team->size);
    *info = mpi_info_handle(about);
    return OK;
}

enum status mpi_group_from_session_pset(struct session *session, const char *pset_name,
                                        MPI_Group *newgroup)
{
    (void)session;
    const struct team *team;
    TRY(find_pset(pset_name, &team));
    *newgroup = (MPI_Group)group_new(team->members, team->rank)->handle;
    return OK;
}
