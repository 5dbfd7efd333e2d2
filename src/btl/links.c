#include "btl/links.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "boot/boot.h"
#include "btl/choice.h"
#include "btl/ofi/ofi.h"
#include "btl/shm/pair.h"

/* Best first. */
enum { SELF, SHM, PAIR, OFI };
static const struct btl *const transports[] = {&btl_self, &btl_shm, &btl_pair, &btl_ofi};
static bool in_use[COUNT_OF(transports)], for_job[COUNT_OF(transports)];
static btl_deliver *deliver;

bool links_have_others, links_have_network;

#define FOR_EACH_IN_USE(btl)                                                                       \
    for (const struct btl *const *at_ = transports, *btl; at_ < transports + COUNT_OF(transports); \
         at_++)                                                                                    \
        if (btl = *at_, in_use[at_ - transports])

static void take_into_use(int transport)
{
    in_use[transport] = true;
    links_have_network |= transport == OFI;
    links_have_others |= transport == OFI || transport == PAIR;
}

enum status links_init(btl_deliver *handler)
{
    deliver = handler;
    TRY(btl_choice_check());
    return btl_self.open(deliver, &in_use[SELF]);
}

static enum status open_for_job(int transport)
{
    for_job[transport] = false;
    TRY(transports[transport]->open(deliver, &for_job[transport]));
    if (for_job[transport])
        take_into_use(transport);
    return OK;
}

enum status links_open(void)
{
    TRY(open_for_job(SHM));
    return open_for_job(OFI);
}

enum status links_start(void)
{
    for (size_t i = 0; i < COUNT_OF(transports); i++)
        TRY(for_job[i] ? transports[i]->start() : OK);
    return OK;
}

void links_close(void)
{
    FOR_EACH_IN_USE (btl)
        btl->close();
    memset(in_use, 0, sizeof in_use);
    links_have_others = links_have_network = false;
}

enum status links_welcome_strangers(void)
{
    bool opened = false;
    TRY(btl_pair.open(deliver, &opened));
    if (opened)
        take_into_use(PAIR);
    return in_use[OFI] ? ofi_welcome_strangers(deliver) : OK;
}

enum status links_prepare(int stranger, bool *published)
{
    if (pair_check(stranger) == OK)
        return OK;
    if (!btl_allowed("ofi"))
        return fail(ERR_OTHER, "no transport reaches %s: %s, and PLAIT_BTL allows only %s",
                    boot_peer_name(stranger), status_message(), params.btl);
    TRY(ofi_welcome_strangers(deliver));
    take_into_use(OFI);
    *published = true;
    return OK;
}

void links_stop_network(void)
{
    if (in_use[OFI])
        ofi_stop_thread();
    in_use[OFI] = false;
}

static bool may_serve(const struct btl *btl, int peer)
{
    return btl != (boot_is_stranger(peer) ? &btl_shm : &btl_pair);
}

enum status links_connect(int peer, struct link **link)
{
    char reasons[1536] = "";
    FOR_EACH_IN_USE (btl) {
        if (!may_serve(btl, peer))
            continue;
        if (btl->connect(peer, link) == OK) {
            links_have_others |= btl != &btl_shm;
            if (log_enabled(LOG_INFO))
                log_info("%s is reached by %s", boot_peer_name(peer), (*link)->name);
            return OK;
        }
        size_t used = strlen(reasons);
        if (btl != &btl_self)
            snprintf(reasons + used, sizeof reasons - used, "\n  %s: %s", btl->name,
                     status_message());
    }
    return fail(ERR_OTHER, "no transport reaches %s.%s%s%s", boot_peer_name(peer), reasons,
                *params.btl ? "\n  --btl or PLAIT_BTL allows only: " : "", params.btl);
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
