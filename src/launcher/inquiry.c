#include "launcher/inquiry.h"

#include <stdio.h>

#include "base/memory.h"
#include "launcher/loop.h"
#include "launcher/ranks.h"
#include "launcher/tree.h"
#include "record/desk.h"

enum { MOST_ASKERS = 64 }; /* at one desk; more wait in its backlog */

static struct {
    const struct plan *plan;
    int host;
    message_handler *upward;
    int socket;
    struct watch knock;
    int askers[MOST_ASKERS], asker_count;
} desk;

/* One runs at a time, and answers all who have asked by its end. */
static struct {
    bool running;
    int number, hosts_heard;
    struct census census;
    struct watch deadline;
    bool *asking, *finished; /* by host */
    void (*then)(const struct census *census);
} roll;

static void on_knock(void *unused UNUSED)
{
    bool stamps;
    int connection = desk_accept(desk.socket, &stamps);
    if (connection < 0)
        return;
    desk.askers[desk.asker_count++] = connection;
    if (desk.asker_count == MOST_ASKERS)
        watch_off(&desk.knock);
    desk.upward(&(struct message){MESSAGE_QUESTION, desk.host, .value = stamps});
}

static void answer_askers(const void *packed, size_t bytes)
{
    if (desk.asker_count == MOST_ASKERS)
        watch_on(&desk.knock);
    while (desk.asker_count)
        desk_answer(desk.askers[--desk.asker_count], packed, bytes);
}

static struct identity identify(int rank)
{
    struct identity is = {.rank = rank, .size = desk.plan->size};
    snprintf(is.job, sizeof is.job, "%s", desk.plan->name);
    snprintf(is.host, sizeof is.host, "%s", desk.plan->hosts.at[MAX(desk.host, 0)]);
    return is;
}

void inquiry_open_desk(const struct plan *plan, int host, message_handler *upward)
{
    desk.plan = plan;
    desk.host = host;
    desk.upward = upward;
    struct identity is = identify(LAUNCHER_RANK);
    if (desk_open(&desk.socket, &is.desk) != OK || record_open(&is) != OK)
        return;
    watch_file(&desk.knock, desk.socket, EV_READ, on_knock, NULL);
    watch_on(&desk.knock);
}

/* A daemon */

static void stand_in(void *context, int rank, pid_t pid, enum rank_phase phase)
{
    struct census *census = context;
    struct identity is = identify(rank);
    is.phase = phase;
    if (!census->views[rank])
        census_add(census, view_stand_in(&is, pid));
}

void inquiry_from_above(const struct message *message)
{
    if (message->kind == MESSAGE_CENSUS) {
        answer_askers(message->body, message->bytes);
        return;
    }
    struct census census;
    census_init(&census, desk.plan->name, desk.plan->size);
    census_scan(&census, message->value);
    ranks_outside_mpi(stand_in, &census);
    size_t bytes;
    void *packed = census_pack(&census, &bytes);
    desk.upward(&(struct message){MESSAGE_VIEWS, message->subject, 0, packed, bytes});
    free(packed);
    census_free(&census);
}

/* mpirun */

static void end_roll_call(void *unused UNUSED)
{
    for (int rank = 0; rank < desk.plan->size; rank++)
        if (roll.finished[desk.plan->host_of[rank]])
            stand_in(&roll.census, rank, 0, RANK_EXITED);
    size_t bytes;
    void *packed = census_pack(&roll.census, &bytes);
    for (int host = 0; host < desk.plan->hosts.count; host++) {
        if (roll.asking[host])
            tree_send(&(struct message){MESSAGE_CENSUS, host, 0, packed, bytes});
        roll.asking[host] = false;
    }
    answer_askers(packed, bytes);
    free(packed);
    if (roll.then)
        roll.then(&roll.census);
    roll.then = NULL;
    roll.running = false;
    watch_off(&roll.deadline);
    census_free(&roll.census);
}

static void prepare_roll(void)
{
    if (roll.asking)
        return;
    roll.asking = memory_new(desk.plan->hosts.count, sizeof *roll.asking);
    roll.finished = memory_new(desk.plan->hosts.count, sizeof *roll.finished);
    watch_timer(&roll.deadline, end_roll_call, NULL);
}

void inquiry_note_finished(int host)
{
    prepare_roll();
    roll.finished[host] = true;
}

static void call_the_roll(bool stamps)
{
    prepare_roll();
    if (roll.running)
        return;
    roll.running = true;
    roll.hosts_heard = 0;
    census_init(&roll.census, desk.plan->name, desk.plan->size);
    watch_after(&roll.deadline, (double)ROLL_CALL_TIME / SECOND);
    tree_send(&(struct message){MESSAGE_ROLL_CALL, ++roll.number, .value = stamps});
}

void inquiry_from_below(const struct message *message)
{
    if (message->kind == MESSAGE_QUESTION) {
        call_the_roll(message->value);
        if (message->subject >= 0 && message->subject < desk.plan->hosts.count)
            roll.asking[message->subject] = true;
    } else if (roll.running && message->subject == roll.number) {
        views_unpack(message->body, message->bytes, census_add, &roll.census);
        if (++roll.hosts_heard == desk.plan->hosts.count)
            end_roll_call(NULL);
    }
}

void inquiry_start(void (*then)(const struct census *census))
{
    roll.then = then;
    call_the_roll(false);
}
