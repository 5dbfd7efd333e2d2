#include "base/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

enum status thread_start(pthread_t *id, const char *name, void *(*run)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* a fault that is blocked kills with no handler, and no report */
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGFPE);
    sigdelset(&all, SIGILL);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(id, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return fail(ERR_OTHER, "cannot start the thread %s: %s", name, strerror(error));
    pthread_setname_np(*id, name);
    return OK;
}

enum status thread_adopting(enum status (*work)(void))
{
    char name[16];
    if (prctl(PR_GET_NAME, name) != 0)
        return work();
    prctl(PR_SET_NAME, THREAD_PREFIX "library");
    enum status status = work();
    prctl(PR_SET_NAME, name);
    return status;
}
