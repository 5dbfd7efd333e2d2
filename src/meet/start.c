/* The runtime of a process that meets strangers: its start, and its end at exit. */
#include <unistd.h>

#include "base/exits.h"
#include "base/lock.h"
#include "base/memory.h"
#include "btl/links.h"
#include "coll/coll.h"
#include "meet/parts.h"
#include "pml/pml.h"

static void (*watcher)(void);

void meet_on_tick(void (*watch)(void))
{
    watcher = watch;
}

static void tick(void)
{
    hosts_tick();
    if (watcher)
        watcher();
}

static void leave(int status)
{
    lifelines_exit(status);
    pml_stop_network();
}

static enum status start(void)
{
    lock_enable(false);
    TRY(pml_welcome_strangers());
    TRY(coll_init());
    TRY(door_open(tick));
    lifelines_init();
    at_exit_do(EXIT_PART, leave);
    return OK;
}

enum status meet_start(void)
{
    static bool tried;
    static enum status status;
    static char *failure;
    if (!tried) {
        status = start();
        failure = status == OK ? NULL : text_clone(status_message());
    }
    tried = true;
    if (status != OK)
        return fail(status, "%s", failure);
    if (getpid() != (pid_t)own_passport.pid)
        return fail(ERR_OTHER, "this process was forked from one that already used the library, "
                               "and lacks its threads. Fork first, or start a new program");
    return OK;
}
