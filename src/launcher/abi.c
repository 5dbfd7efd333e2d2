#include "launcher/abi.h"

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/loop.h"

/* Preloaded, each is taken for the library of its name, even where an rpath leads to another. */
static const char *const LIBRARIES[] = {"libmpi.so.12", "libmpich.so.12", "libmpifort.so.12",
                                        "libmpichfort.so.12"};
#define FOLDER "/plait/mpich"

/* As the value of PMI_FD in a plan: this program wants none. */
#define NO_DESCRIPTOR "none"

enum { LEAST_DESCRIPTOR = 100 }; /* above those that scripts choose */

static struct {
    int ours, theirs;
    struct watch watch;
    message_handler *upward;
} listener = {.theirs = -1};

static enum status add_libraries(const struct plan *plan, struct words *preloads)
{
    char *mpirun = text_clone(plan->mpirun);
    char *path = text_format("%s/" TO_LIB FOLDER, dirname(mpirun)), *folder = realpath(path, NULL);
    enum status status = OK;
    if (!folder)
        status = fail(ERR_OTHER, "--abi mpich needs %s: %m", path);
    else if (strpbrk(folder, " :"))
        status = fail(ERR_OTHER,
                      "--abi mpich cannot preload from \"%s\": the loader takes no path with a "
                      "space or a colon. Move Plait.",
                      folder);
    for (size_t i = 0; status == OK && i < COUNT_OF(LIBRARIES); i++)
        words_take(preloads, text_format("%s/%s", folder, LIBRARIES[i]));
    free(folder);
    free(path);
    free(mpirun);
    return status;
}

enum status abi_select(const struct plan *plan, struct program *program, enum abi abi)
{
    if (abi == ABI_UNSAID) /* so a nested job keeps its parent's choice */
        return OK;
    const char *before = words_get(&program->settings, "LD_PRELOAD");
    before = before ? before : words_get(&plan->environment, "LD_PRELOAD");
    struct words given = {0}, preloads = {0};
    words_split(&given, before ? before : "", " :");
    for (int i = 0; i < given.count; i++) /* first, as a profiler must be */
        if (!strstr(given.at[i], FOLDER "/"))
            words_add(&preloads, given.at[i]);
    enum status status = abi == ABI_MPICH ? add_libraries(plan, &preloads) : OK;
    char *joined = words_join(&preloads, ":");
    if (before || preloads.count)
        words_set(&program->settings, text_format("LD_PRELOAD=%s", joined));
    if (abi == ABI_NONE)
        words_set(&program->settings, text_clone("PMI_FD=" NO_DESCRIPTOR));
    free(joined);
    words_free(&given);
    words_free(&preloads);
    return status;
}

static void hear(void *unused)
{
    (void)unused;
    watch_off(&listener.watch);
    message_say(listener.upward, MESSAGE_FAULT, 1,
                "the program uses the library of MPICH or Intel MPI, with which each process would "
                "run alone as rank 0.\n  If it is linked dynamically, `mpirun --abi mpich` runs it "
                "on Plait. Otherwise build it again with Plait's mpicc.");
}

void abi_listen(message_handler *upward)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    listener.ours = pair[0];
    listener.theirs = fcntl(pair[1], F_DUPFD_CLOEXEC, LEAST_DESCRIPTOR);
    close(pair[1]);
    if (listener.theirs < 0) { /* under so low a limit, the job has better uses for descriptors */
        close(listener.ours);
        return;
    }
    listener.upward = upward;
    watch_file(&listener.watch, listener.ours, EV_READ, hear, NULL);
    watch_on(&listener.watch);
}

int abi_prepare(struct words *environment)
{
    const char *before = words_get(environment, "PMI_FD");
    if (listener.theirs < 0 || (before && strcmp(before, NO_DESCRIPTOR) == 0)) {
        words_unset(environment, "PMI_FD");
        return -1;
    }
    words_set(environment, text_format("PMI_FD=%d", listener.theirs));
    /* MPICH 5 would otherwise choose PMIx, and unless built with it, stop and blame the launcher.
     */
    if (!words_get(environment, "MPIR_CVAR_PMI_VERSION"))
        words_add(environment, "MPIR_CVAR_PMI_VERSION=1");
    return listener.theirs;
}
