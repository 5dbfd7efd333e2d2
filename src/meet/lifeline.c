/* No launcher tells us when a stranger ends. So we keep a line to the door of each, which the
 * kernel ends with the process or its host. All that the stranger says on it is whether it may end.
 */
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "boot/losses.h"
#include "btl/links.h"
#include "meet/parts.h"
#include "pml/progress.h"
#include "pml/send.h"

enum { PARTING_SECONDS = 3 }; /* the longest wait for a peer that does not take our last messages */

enum word { WORD_BUSY, WORD_PARTING };

/* To a stranger's door. */
struct lifeline {
    int peer;
    struct line *line; /* NULL once it has ended */
    bool parted;
    char *why;
};

/* A stranger's lifeline to our door. */
struct tether {
    struct list link;
    struct line *line;
};

static const char DOOR_KEY[] = "door";

static struct lifeline **lifelines; /* by peer */
static struct list tethers = LIST_INIT(tethers);
static int users;

static void hear_word(struct line *line UNUSED, void *owner, void *note, size_t bytes UNUSED)
{
    ((struct lifeline *)owner)->parted = *(const char *)note == WORD_PARTING;
}

static void note_end(void *owner, const char *why)
{
    struct lifeline *lifeline = owner;
    const char *name = boot_peer_name(lifeline->peer);
    lifeline->line = NULL;
    if (lifeline->parted) {
        lifeline->why = text_format("%s has finished its work and ended", name);
        losses_report_parting(lifeline->peer, lifeline->why);
    } else {
        lifeline->why = text_format("%s is lost: %s", name, why);
        losses_report(lifeline->peer, lifeline->why);
    }
}

enum status meet_prepare(int peer, bool *grown)
{
    static const struct line_user user = {hear_word, note_end};
    if (!boot_is_stranger(peer))
        return OK;
    if (!lifelines[peer]) {
        struct door_address address = {0};
        size_t bytes;
        const void *found = dossier_find(stranger_dossier(peer), DOOR_KEY, &bytes);
        if (found)
            memcpy(&address, found, MIN(bytes, sizeof address));
        struct lifeline *lifeline = lifelines[peer] = memory_new(1, sizeof *lifeline);
        lifeline->peer = peer;
        lifeline->line = line_dial(&address, stranger_passport(peer)->secret, &user, lifeline);
    }
    return links_prepare(peer, grown);
}

enum status meet_await_lifelines(const int *members, int count)
{
    struct waiter waiter = {.patient = true};
    for (int i = 0; i < count; i++) {
        const struct lifeline *lifeline = lifelines[members[i]];
        while (lifeline && lifeline->line && !line_is_open(lifeline->line))
            progress_wait(&waiter);
        if (lifeline && !lifeline->line)
            return fail(ERR_PROC_FAILED, "%s", lifeline->why);
    }
    return OK;
}

static void tell_all(enum word word)
{
    LIST_FOR_EACH (link, &tethers)
        lines_send(&CONTAINER_OF(link, struct tether, link)->line, 1, &(char){(char)word}, 1);
}

static void part(void)
{
    int64_t start = clock_now();
    for (struct waiter waiter = {0};
         !sends_are_finished() && (clock_now() - start) / SECOND < PARTING_SECONDS;)
        progress_wait(&waiter);
}

void meet_retain(void)
{
    if (users++ == 0)
        tell_all(WORD_BUSY);
}

void meet_release(void)
{
    if (users == 1)
        part();
    if (--users == 0)
        tell_all(WORD_PARTING);
}

/* The lines end now, since the process may yet wait for its children. */
void lifelines_exit(int status)
{
    if (status == 0 && users > 0) {
        part();
        tell_all(WORD_PARTING);
    }
    LIST_FOR_EACH (link, &tethers) {
        line_close(CONTAINER_OF(link, struct tether, link)->line);
        free(CONTAINER_OF(link, struct tether, link));
    }
    list_init(&tethers);
}

static void ignore(struct line *line UNUSED, void *owner UNUSED, void *note UNUSED,
                   size_t bytes UNUSED)
{
}

static void untether(void *owner, const char *why UNUSED)
{
    list_remove(&((struct tether *)owner)->link);
    free(owner);
}

static void hold(struct guest *guest UNUSED, struct line *line)
{
    static const struct line_user user = {ignore, untether};
    struct tether *tether = memory_new(1, sizeof *tether);
    tether->line = line;
    list_append(&tethers, &tether->link);
    line_adopt(line, &user, tether);
}

void lifelines_init(void)
{
    static struct guest guest = {.enter = hold};
    guest.secret = own_passport.secret;
    door_expect(&guest);
    lifelines = boot_peer_table(NULL, sizeof *lifelines);
    strangers_put(DOOR_KEY, &door_address, sizeof door_address);
}
