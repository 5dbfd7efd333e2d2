/* The rounds are those of a meeting (meet/attend.c), but go through the groups' leaders. */
#include "comm/introduce.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "comm/agree.h"
#include "meet/meet.h"

enum { ROUNDS = 3 };

/* What a member says in a round. */
struct word {
    enum status status;
    uint32_t bytes;
    char text[4 * KiB]; /* its dossier, or why it has failed */
};

static bool welcomes;

enum status comm_welcome_strangers(void)
{
    TRY(meet_start());
    if (!welcomes)
        meet_retain();
    welcomes = true;
    return OK;
}

void comm_part_from_strangers(void)
{
    if (welcomes)
        meet_release();
    welcomes = false;
}

static void say(struct word *word, enum status status)
{
    struct dossier own = strangers_own_dossier();
    if (status == OK && own.bytes > sizeof word->text)
        status = fail(ERR_INTERN, "this process has too many addresses to publish");
    *word = (struct word){status, status == OK ? own.bytes : 0, ""};
    if (status == OK)
        memcpy(word->text, own.entries, own.bytes);
    else
        snprintf(word->text, sizeof word->text, "%s", status_message());
}

/* Fills `theirs` with the other group's words. A failure in this group takes the first one's place.
 */
static enum status go_round(struct team *local, int leader, const struct bridge *bridge,
                            const struct word *mine, struct word *theirs, int remote_size)
{
    bool leads = local->rank == leader;
    struct word *ours = memory_new(leads ? local->size : 1, sizeof *ours);
    struct buffer heard = buffer_of_bytes(theirs, remote_size * sizeof *theirs);
    struct coll_call gather = {.kind = COLL_GATHER,
                               .team = local,
                               .constructs = true,
                               .root = leader,
                               .send.first = buffer_of_bytes(mine, sizeof *mine)};
    if (leads)
        gather.recv.first = buffer_of_bytes(ours, sizeof *ours);
    enum status status = coll_run(&gather);
    if (leads) {
        if (status != OK)
            say(ours, status);
        enum status swapped = agree_swap(bridge->team, bridge->rank, bridge->tag,
                                         buffer_of_bytes(ours, local->size * sizeof *ours), heard);
        if (swapped != OK)
            say(theirs, swapped);
        for (int rank = 0; rank < local->size; rank++)
            if (ours[rank].status != OK)
                *theirs = ours[rank];
    }
    free(ours);
    TRY(status);
    TRY(agree_broadcast(local, leader, theirs, buffer_bytes(&heard)));
    for (const struct word *word = theirs; word < theirs + remote_size; word++)
        if (word->status != OK)
            return fail(word->status, "%.*s", (int)sizeof word->text, word->text);
    return OK;
}

static enum status take_in(struct word *words, int count, int *peers)
{
    for (int i = 0; i < count; i++) {
        struct dossier dossier = {words[i].text, MIN(words[i].bytes, sizeof words[i].text)};
        TRY(strangers_admit(dossier, &peers[i]));
        TRY(meet_prepare(peers[i], &(bool){false}));
    }
    return meet_await_lifelines(peers, count);
}

enum status introduce_groups(struct team *local, int leader, const struct bridge *bridge,
                             int remote_size, int *peers)
{
    struct word mine, *theirs = memory_new(remote_size, sizeof *theirs);
    enum status status = OK;
    say(&mine, comm_welcome_strangers());
    for (int round = 1; round <= ROUNDS && status == OK; round++) {
        status = go_round(local, leader, bridge, &mine, theirs, remote_size);
        if (status == OK && round < ROUNDS)
            say(&mine, take_in(theirs, remote_size, peers));
    }
    free(theirs);
    return status;
}
