/* The host's side of a meeting. It runs on the door's thread, whatever the application does. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "meet/parts.h"

enum { RANKS_NAMED = 16 };

struct place {
    struct meeting *meeting;
    int rank; /* -1 until the guest says */
    struct line *line;
    void *said; /* in this round; NULL: nothing yet */
    size_t bytes;
    struct list link;
};

struct meeting {
    struct guest guest;
    struct list link;
    struct list places;
    int size, round, heard, reported;
    struct place **by_rank; /* NULL until the first guest speaks, like `lines` */
    struct line **lines;
    char *failure; /* such a meeting stays, to tell those who come late */
};

static struct list meetings = LIST_INIT(meetings);

void remark_send(struct line *const *lines, int count, struct remark remark, const void *body,
                 size_t bytes)
{
    struct remark *whole = memory_resize(NULL, 1, sizeof remark + bytes);
    *whole = remark;
    if (bytes)
        memcpy(whole + 1, body, bytes);
    lines_send(lines, count, whole, sizeof remark + bytes);
    free(whole);
}

static void dismiss(struct place *place)
{
    const char *failure = place->meeting->failure;
    if (failure)
        remark_send(&place->line, 1, (struct remark){.kind = REMARK_FAILED}, failure,
                    strlen(failure));
    line_close(place->line);
    list_remove(&place->link);
    free(place->said);
    free(place);
}

/* Takes over `failure`, which is NULL if all went well. */
static void adjourn(struct meeting *meeting, char *failure)
{
    meeting->failure = failure;
    LIST_FOR_EACH (link, &meeting->places)
        dismiss(CONTAINER_OF(link, struct place, link));
    free(meeting->by_rank);
    free(meeting->lines);
    list_remove(&meeting->link);
    if (failure)
        return;
    list_remove(&meeting->guest.link);
    free(meeting);
}

static void end_round(struct meeting *meeting)
{
    size_t total = 0;
    for (int rank = 0; rank < meeting->size; rank++)
        total += sizeof(uint64_t) + round_up(meeting->by_rank[rank]->bytes, sizeof(uint64_t));
    char *all = memory_new(1, total), *at = all;
    for (int rank = 0; rank < meeting->size; rank++) {
        struct place *place = meeting->by_rank[rank];
        at = mempcpy(at, &(uint64_t){place->bytes}, sizeof(uint64_t));
        memcpy(at, place->said, place->bytes);
        at += round_up(place->bytes, sizeof(uint64_t));
        free(place->said);
        place->said = NULL;
    }
    remark_send(meeting->lines, meeting->size, (struct remark){.kind = REMARK_ALL}, all, total);
    free(all);
    meeting->heard = meeting->reported = 0;
    if (++meeting->round == MEETING_ROUNDS)
        adjourn(meeting, NULL);
}

/* Returns NULL, or why the meeting cannot go on. */
static char *seat(struct place *place, const struct remark *remark)
{
    struct meeting *meeting = place->meeting;
    if (remark->size > MOST_GUESTS || remark->rank < 0 || remark->rank >= remark->size)
        return text_format("a process came as rank %d of %d", remark->rank, remark->size);
    if (!meeting->by_rank) {
        meeting->size = remark->size;
        meeting->by_rank = memory_new(meeting->size, sizeof *meeting->by_rank);
        meeting->lines = memory_new(meeting->size, sizeof *meeting->lines);
    }
    if (remark->size != meeting->size)
        return text_format("rank %d expects %d ranks, but the first to come expects %d",
                           remark->rank, remark->size, meeting->size);
    if (meeting->by_rank[remark->rank])
        return text_format("two callers came as rank %d", remark->rank);
    place->rank = remark->rank;
    meeting->by_rank[place->rank] = place;
    meeting->lines[place->rank] = place->line;
    return NULL;
}

static void hear(struct line *line UNUSED, void *owner, void *note, size_t bytes)
{
    struct place *place = owner;
    struct meeting *meeting = place->meeting;
    const struct remark *remark = note;
    char *failure = NULL;
    if (bytes <= sizeof *remark || place->said)
        failure = text_clone("a process sent a damaged note");
    else if (remark->kind == REMARK_FAILED)
        failure = text_format("%.*s", (int)(bytes - sizeof *remark), (const char *)(remark + 1));
    else if (place->rank < 0)
        failure = seat(place, remark);
    if (failure) {
        adjourn(meeting, failure);
        return;
    }
    place->bytes = bytes - sizeof *remark;
    place->said = memory_clone(remark + 1, place->bytes);
    if (++meeting->heard == meeting->size)
        end_round(meeting);
}

static void miss(void *owner, const char *why)
{
    struct place *place = owner;
    if (place->rank < 0)
        dismiss(place);
    else
        adjourn(place->meeting, text_format("rank %d came, but is gone: %s", place->rank, why));
}

static void welcome(struct guest *guest, struct line *line)
{
    static const struct line_user user = {hear, miss};
    struct meeting *meeting = CONTAINER_OF(guest, struct meeting, guest);
    struct place *place = memory_new(1, sizeof *place);
    *place = (struct place){.meeting = meeting, .rank = -1, .line = line};
    list_append(&meeting->places, &place->link);
    line_adopt(line, &user, place);
    if (meeting->failure)
        dismiss(place);
}

static void report(struct meeting *meeting)
{
    char text[RANKS_NAMED * 16 + 64];
    int missing = meeting->size - meeting->heard, named = 0, first_present = -1;
    char *at = stpcpy(text, missing > 1 ? "ranks" : "rank");
    for (int rank = 0; rank < meeting->size; rank++) {
        bool present = meeting->by_rank[rank] && meeting->by_rank[rank]->said;
        if (present && first_present < 0)
            first_present = rank;
        if (!present && named < RANKS_NAMED)
            at += sprintf(at, "%s %d", named++ ? "," : "", rank);
    }
    if (named < missing)
        at += sprintf(at, " and %d more", missing - named);
    at += sprintf(at, " of %d", meeting->size);
    remark_send(meeting->lines, meeting->size,
                (struct remark){.kind = REMARK_WAITING, .rank = first_present}, text, at - text);
    meeting->reported = meeting->heard;
}

void hosts_tick(void)
{
    LIST_FOR_EACH (link, &meetings) {
        struct meeting *meeting = CONTAINER_OF(link, struct meeting, link);
        if (meeting->heard != meeting->reported)
            report(meeting);
    }
}

void meet_invite(struct invitation *invitation)
{
    memset(invitation, 0, sizeof *invitation);
    invitation->magic = INVITATION_MAGIC;
    invitation->address = door_address;
    secret_draw(&invitation->label, sizeof invitation->label);
    secret_draw(&invitation->secret, sizeof invitation->secret);
    struct meeting *meeting = memory_new(1, sizeof *meeting);
    meeting->guest = (struct guest){.secret = invitation->secret, .enter = welcome};
    list_init(&meeting->places);
    list_append(&meetings, &meeting->link);
    door_expect(&meeting->guest);
}
