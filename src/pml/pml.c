/* Start-up, shutdown, and the way in for every packet. */
#include "pml/pml.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/param.h"
#include "base/strays.h"
#include "base/thread.h"
#include "boot/losses.h"
#include "btl/choice.h"
#include "btl/ofi/interface.h"
#include "config.h"
#include "pml/failure.h"
#include "pml/farewell.h"
#include "pml/helper.h"
#include "pml/match.h"
#include "pml/meter.h"
#include "pml/receive.h"
#include "pml/relay.h"
#include "pml/send.h"
#include "sentry/sentry.h"

#define SETTINGS_KEY "plait.settings"

static bool core_is_running, has_left_only_job;

static void (*notice_handlers[NOTICES])(int peer, const void *data, size_t bytes);

void pml_on_notice(enum notice notice, void (*handler)(int peer, const void *data, size_t bytes))
{
    notice_handlers[notice] = handler;
}

void pml_notify(int peer, enum notice notice, const void *data, size_t bytes)
{
    peer_post(peer_get(peer), &(struct header){.kind = PACKET_NOTICE, .number = notice}, data,
              bytes);
}

bool pml_uses_shared_memory(void)
{
    return btl_allowed("shm");
}

static bool deliver(int peer, const void *packet, size_t bytes)
{
    const struct header *header = packet;
    if (unlikely(bytes < sizeof *header))
        peer_sent_nonsense(peer, &(struct header){0});
    bytes -= sizeof *header;
    if (likely(packet_is_counted(header)))
        count_packet(&traffic[peer].received);
    if (likely(header->kind == PACKET_EAGER))
        return receive_on_eager(peer, header, bytes);
    if (unlikely(failures.count) && peer_is_lost(peer))
        return false;
    switch (header->kind) {
    case PACKET_MORE:
        return receive_on_more(peer, header, bytes);
    case PACKET_OFFER:
        return receive_on_offer(peer, header, bytes);
    case PACKET_DATA:
    case PACKET_RELAYED:
        return receive_on_data(peer, header, bytes);
    case PACKET_CANCEL:
        receive_on_cancel(peer, header, bytes);
        return false;
    case PACKET_ACCEPT:
    case PACKET_DONE:
    case PACKET_CANCELLED:
        send_on_answer(peer, header, bytes);
        return false;
    case PACKET_VACATED:
        if (!WITH_CUDA)
            break;
        relay_on_vacated(peer, header);
        return false;
    case PACKET_CREDIT:
        peer_get(peer)->credit += (int64_t)header->bytes;
        return false;
    case PACKET_FAREWELL:
    case PACKET_PARTED:
        farewell_on_packet(peer, header);
        return false;
    case PACKET_NOTICE:
        if (header->number >= NOTICES)
            break;
        if (notice_handlers[header->number])
            notice_handlers[header->number](peer, header + 1, bytes);
        return false;
    }
    peer_sent_nonsense(peer, header);
}

char *pml_settings(bool with_strangers)
{
    char *parameters = params_shared(with_strangers);
    char *settings = text_format("Plait " PACKAGE_VERSION "\n%s--btl %s shm\n", parameters,
                                 pml_uses_shared_memory() ? "with" : "without");
    free(parameters);
    return settings;
}

static enum status compare_settings(const char *mine, const char *first)
{
    while (*mine || *first) {
        int length = (int)strcspn(mine, "\n"), first_length = (int)strcspn(first, "\n");
        if (length != first_length || memcmp(mine, first, length) != 0)
            return fail(ERR_ARG, "this rank has %.*s, but rank 0 has %.*s. All must have the same.",
                        length, mine, first_length, first);
        mine += length + (mine[length] != 0);
        first += length + (first[length] != 0);
    }
    return OK;
}

enum status pml_compare_settings(const char *first, bool with_strangers)
{
    char *mine = pml_settings(with_strangers);
    enum status status = compare_settings(mine, first);
    free(mine);
    return status;
}

/* Exchanges addresses, and with them the settings. */
static enum status exchange(const char *settings)
{
    if (job.rank == 0) {
        TRY(boot_put(SETTINGS_KEY, settings, strlen(settings) + 1));
        return boot_exchange();
    }
    void *first;
    size_t bytes;
    TRY(boot_exchange());
    TRY(boot_get(0, SETTINGS_KEY, &first, &bytes));
    enum status status = compare_settings(settings, first);
    free(first);
    return status;
}

static void warn_of_strays(void)
{
    char *strays = strays_describe();
    if (strays)
        boot_warn("variables", strays);
    free(strays);
}

/* What a job and strangers both need. Whichever comes first starts it. */
static enum status start_core(void)
{
    if (core_is_running)
        return OK;
    warn_of_strays();
    TRY(params_load());
    TRY(links_init(meter_wrap_delivery(deliver)));
    waits_init();
    peers_init();
    match_init();
    failures_init();
    TRY(progress_init());
    core_is_running = true;
    return OK;
}

enum status pml_init(bool threads)
{
    if (has_left_only_job)
        return fail(ERR_OTHER, "MPI cannot start again after MPI_Finalize in a process that has "
                               "met others, or used NCCL. Open a session before that call");
    /* PMIx and libfabric start threads, which must not be taken for the application's. */
    TRY(threads ? thread_adopting(boot_init) : boot_init());
    TRY(start_core());
    if (params.crash_report)
        boot_watch_crashes();
    TRY(threads ? thread_adopting(links_open) : links_open());
    TRY(sentry_start_for_job(threads || strangers_are_welcome()));

    char *settings = pml_settings(false);
    enum status status = exchange(settings);
    free(settings);
    TRY(status);
    sentry_joined();

    TRY(links_start());
    boot_ready();
    if (threads)
        lock_enable(!params.async_progress);
    return params.async_progress ? helper_start() : OK;
}

enum status pml_finalize(void)
{
    has_left_only_job = strangers_are_welcome();
    if (!has_left_only_job)
        helper_stop();
    TRY(farewell_to_all());
    sentry_stop();
    if (!has_left_only_job) {
        links_close();
        if (WITH_CUDA)
            relays_free();
        receives_finalize();
        sends_finalize();
        failures_finalize();
        peers_finalize();
        waits_finalize();
        core_is_running = false;
    }
    boot_finalize();
    record_close();
    if (!has_left_only_job)
        progress_finalize(); /* last: until now, the barrier's callback may still be running */
    return OK;
}

enum status pml_welcome_strangers(void)
{
    char stack[sizeof own_passport.stack];
    boot_init_without_job();
    ip_stack_identity(stack, sizeof stack);
    strangers_init(stack);
    if (core_is_running) {
        waits_init();
        peers_init();
    }
    TRY(start_core());
    return links_welcome_strangers();
}

void pml_stop_network(void)
{
    for (int id = 0; id < FIRST_STRANGER + stranger_count; id++) {
        if (id == job.size)
            id = FIRST_STRANGER;
        if (id != job.rank && peers[id] && peers[id]->link->btl->rails)
            losses_report_parting(id, "this process is ending");
    }
    failures_take_losses();
    links_stop_network();
}
