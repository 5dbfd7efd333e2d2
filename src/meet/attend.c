/* A guest's side of a meeting. The rounds:
 *
 *     1. its settings and its dossier. Each then knows whether it needs the network.
 *     2. its dossier again, if opening the network has added to it.
 *     3. the team's context. After this round, everyone knows everyone, and messages may start. */
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/links.h"
#include "meet/parts.h"
#include "pml/pml.h"

enum { WARNING_SECONDS = 20 };

struct visit {
    struct attendance *attendance;
    struct line *line; /* NULL once it has ended */
    int *peers;
    char *all; /* the answer in this round; NULL until it has come */
    size_t bytes;
    char *failure;
    char *missing;
    bool speaks; /* for all who are waiting */
};

static void replace(char **text, char *by)
{
    free(*text);
    *text = by;
}

static void hear(struct line *line UNUSED, void *owner, void *note, size_t bytes)
{
    struct visit *visit = owner;
    const struct remark *remark = note;
    if (bytes < sizeof *remark || visit->failure)
        return;
    const char *body = (const char *)(remark + 1);
    bytes -= sizeof *remark;
    if (remark->kind == REMARK_ALL) {
        replace(&visit->all, memory_clone(body, bytes));
        visit->bytes = bytes;
        replace(&visit->missing, NULL);
    } else if (remark->kind == REMARK_WAITING) {
        replace(&visit->missing, text_format("%.*s", (int)bytes, body));
        visit->speaks = remark->rank == visit->attendance->rank;
    } else {
        visit->failure = text_format("%.*s", (int)bytes, body);
    }
    progress_wake();
}

static void lose_host(void *owner, const char *why)
{
    struct visit *visit = owner;
    visit->line = NULL;
    if (!visit->failure)
        visit->failure = text_format(
            "the process that made the id is out of reach (%s). It must run until all ranks have "
            "come, and an id serves only once",
            why);
    progress_wake();
}

static void say(struct visit *visit, enum remark_kind kind, const void *body, size_t bytes)
{
    struct remark remark = {
        .kind = kind, .rank = visit->attendance->rank, .size = visit->attendance->size};
    remark_send(&visit->line, 1, remark, body, bytes);
}

static const char *whom_we_miss(const struct visit *visit)
{
    if (visit->attendance->absentee)
        return visit->attendance->absentee;
    return visit->missing ? visit->missing : "the process that made the id";
}

static enum status await_answer(struct visit *visit)
{
    const struct attendance *attendance = visit->attendance;
    int64_t start = clock_now(), warn_after = WARNING_SECONDS;
    for (struct waiter waiter = {.patient = true}; !visit->all; progress_wait(&waiter)) {
        int64_t seconds = (clock_now() - start) / SECOND;
        if (visit->failure)
            return fail(ERR_PROC_FAILED, "%s", visit->failure);
        TRY(attendance->check ? attendance->check(attendance->subject) : OK);
        if (params.meeting_timeout && seconds >= params.meeting_timeout)
            return fail(ERR_PROC_FAILED, "waited %ld s (PLAIT_MEETING_TIMEOUT) in vain for %s",
                        (long)seconds, whom_we_miss(visit));
        if (seconds >= warn_after && (visit->speaks || !visit->missing))
            log_warn("a new communicator has waited %ld s for %s. Still waiting.", (long)seconds,
                     whom_we_miss(visit));
        if (seconds >= warn_after)
            warn_after *= 3;
    }
    return OK;
}

/* Says `mine`, which is not empty, and calls `take` with what each rank said. */
static enum status go_round(struct visit *visit, struct dossier mine,
                            enum status (*take)(struct visit *visit, int rank, struct dossier said))
{
    say(visit, REMARK_SAID, mine.entries, mine.bytes);
    TRY(await_answer(visit));
    size_t at = 0;
    for (int rank = 0; rank < visit->attendance->size; rank++) {
        uint64_t bytes = UINT64_MAX;
        if (at + sizeof bytes <= visit->bytes)
            memcpy(&bytes, visit->all + at, sizeof bytes);
        at += sizeof bytes;
        if (at > visit->bytes || bytes == 0 || bytes > visit->bytes - at)
            return fail(ERR_OTHER, "the process that made the id sent a damaged note");
        TRY(take(visit, rank, (struct dossier){visit->all + at, bytes}));
        at += round_up(bytes, sizeof bytes);
    }
    replace(&visit->all, NULL);
    return OK;
}

static enum status take_dossier(struct visit *visit, int rank, struct dossier said)
{
    return said.bytes == 1 ? OK : strangers_admit(said, &visit->peers[rank]);
}

/* The settings are a text, which only rank 0 fills. */
static enum status take_introduction(struct visit *visit, int rank, struct dossier said)
{
    size_t skip = strnlen(said.entries, said.bytes - 1) + 1;
    TRY(strangers_admit((struct dossier){said.entries + skip, said.bytes - skip},
                        &visit->peers[rank]));
    return rank == 0 ? pml_compare_settings(said.entries, true) : OK;
}

static enum status introduce(struct visit *visit)
{
    char *settings = visit->attendance->rank == 0 ? pml_settings(true) : text_clone("");
    struct dossier own = strangers_own_dossier();
    size_t length = strlen(settings) + 1;
    struct dossier both = {memory_resize(settings, 1, length + own.bytes), length + own.bytes};
    memcpy(both.entries + length, own.entries, own.bytes);
    enum status status = go_round(visit, both, take_introduction);
    free(both.entries);
    return status;
}

static enum status take_context(struct visit *visit, int rank, struct dossier said)
{
    if (rank == 0)
        memcpy(&visit->attendance->context, said.entries, MIN(said.bytes, sizeof(uint64_t)));
    return OK;
}

static enum status go_through_rounds(struct visit *visit)
{
    TRY(introduce(visit));
    bool grown = false;
    for (int rank = 0; rank < visit->attendance->size; rank++)
        TRY(meet_prepare(visit->peers[rank], &grown));
    TRY(go_round(visit, grown ? strangers_own_dossier() : (struct dossier){"", 1}, take_dossier));
    uint64_t context = team_draw_context();
    TRY(meet_await_lifelines(visit->peers, visit->attendance->size));
    return go_round(visit, (struct dossier){(char *)&context, sizeof context}, take_context);
}

enum status meet_check(const struct invitation *invitation)
{
    if (invitation->magic != INVITATION_MAGIC)
        return fail(ERR_ARG,
                    "the id was not made by this release of Plait. Do all ranks run on it, "
                    "and did the whole id reach this one?");
    return OK;
}

enum status meet_attend(struct attendance *attendance)
{
    static const struct line_user user = {hear, lose_host};
    const struct invitation *invitation = attendance->invitation;
    TRY(meet_check(invitation));
    if (attendance->size > MOST_GUESTS)
        return fail(ERR_ARG, "at most %d ranks can meet", MOST_GUESTS);
    struct visit visit = {attendance, .peers = memory_new(attendance->size, sizeof(int))};
    visit.line = line_dial(&invitation->address, invitation->secret, &user, &visit);
    enum status status = go_through_rounds(&visit);
    if (status == OK) {
        attendance->members = roster_new(attendance->size, visit.peers);
    } else if (!visit.failure) {
        char *text =
            text_format("rank %d (%s) gave up: %s", attendance->rank, job.host, status_message());
        say(&visit, REMARK_FAILED, text, strlen(text));
        free(text);
    }
    if (visit.line)
        line_close(visit.line);
    free(visit.peers);
    free(visit.all);
    free(visit.failure);
    free(visit.missing);
    return status;
}
