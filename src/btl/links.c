#include "btl/links.h"

#include <stdio.h>

#include "base/log.h"
#include "boot/boot.h"
#include "btl/choice.h"

/* Best first. */
static const struct btl *const transports[] = {&btl_self, &btl_shm, &btl_ofi};
static bool in_use[COUNT_OF(transports)];

bool links_have_others, links_have_network;

#define FOR_EACH_IN_USE(btl)                                                                       \
    for (const struct btl *const *at_ = transports, *btl; at_ < transports + COUNT_OF(transports); \
         at_++)                                                                                    \
        if (btl = *at_, in_use[at_ - transports])

enum status links_open(btl_deliver *deliver)
{
    TRY(btl_choice_check());
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        TRY(transports[i]->open(deliver, &in_use[i]));
        links_have_network |= in_use[i] && transports[i] == &btl_ofi;
    }
    links_have_others = links_have_network;
    return OK;
}

enum status links_start(void)
{
    FOR_EACH_IN_USE (btl)
        TRY(btl->start ? btl->start() : OK);
    return OK;
}

void links_close(void)
{
    FOR_EACH_IN_USE (btl)
        btl->close();
}

enum status links_connect(int peer, struct link **link)
{
    char reasons[1536] = "";
    FOR_EACH_IN_USE (btl) {
        if (btl->connect(peer, link) == OK) {
            links_have_others |= btl != &btl_shm;
            if (log_enabled(LOG_INFO))
                log_info("rank %d (%s) is reached by %s", peer, boot_host_name(peer),
                         (*link)->name);
            return OK;
        }
        size_t used = strlen(reasons);
        if (btl != &btl_self)
            snprintf(reasons + used, sizeof reasons - used, "\n  %s: %s", btl->name,
                     status_message());
    }
    return fail(ERR_OTHER, "no transport reaches rank %d (%s).%s%s%s", peer, boot_host_name(peer),
                reasons, *params.btl ? "\n  --btl or PLAIT_BTL allows only: " : "", params.btl);
}

bool links_poll_others(void)
{
    bool busy = false;
    FOR_EACH_IN_USE (btl)
        busy |= btl != &btl_shm && btl->poll();
    return busy;
}

bool links_drained(void)
{
    FOR_EACH_IN_USE (btl)
        if (btl->drained && !btl->drained())
            return false;
    return true;
}

int links_prepare_sleep(struct pollfd *fds, int64_t *nanoseconds)
{
    int count = 0;
    FOR_EACH_IN_USE (btl)
        count += btl->prepare_sleep(fds + count, nanoseconds);
    return count;
}
