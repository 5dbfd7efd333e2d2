#include "io/rounds.h"

#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "io/accord.h"
#include "io/collective.h"
#include "io/window.h"

enum {
    /* From this mean length on, runs are not worth collecting. On one host a run costs only a
     * system call; across hosts, writers also compete for stripes. */
    LONG_LOCAL_RUN = 32 * KiB,
    LONG_REMOTE_RUN = MiB,

    /* Domains begin at multiples of this, so that aggregators share no block of the file. */
    DOMAIN_ALIGNMENT = 64 * KiB,
};
enum { TAG_SPANS, TAG_DATA };

/* What a rank tells the others at the start. */
struct plan {
    int64_t low, high; /* offsets */
    int64_t bytes, runs;
    int window, aggregators, aggregate;
    int alone; /* this rank's access cannot be aggregated */
};

/* What is left of this rank's stream in a domain. */
struct cursor {
    int64_t position, end;
    int rank;   /* the aggregator */
    char *data; /* this round's piece */
};

/* Places in `least`, of which the ranks take the minimum before each round. */
enum {
    LIMIT,      /* the offset from which on nothing is known to have moved */
    ERROR,      /* an errno, negated */
    FIRST_START /* for each domain, the offset of the next byte in it */
};

struct workspace {
    struct plan plan, *plans;
    int domains, window_bytes;
    struct cursor *cursors;
    int64_t *least;

    struct share *given, *taken; /* by rank: what we have in its window, and it has in ours */
    struct store given_spans, taken_spans, given_data, taken_data;
    struct span *own_spans;
    char *own_data;
    int64_t own_start, taken_span_count;
    struct window window;
};

static struct workspace *workspace_of(const struct collective *collective)
{
    struct file *file = collective->access.file;
    int ranks = file_team(file)->size;
    if (!file->workspace) {
        struct workspace *work = file->workspace = memory_new(1, sizeof *work);
        work->plans = memory_new(ranks, sizeof *work->plans);
        work->cursors = memory_new(ranks, sizeof *work->cursors);
        work->least = memory_new(FIRST_START + ranks, sizeof *work->least);
        work->given = memory_new(2 * ranks, sizeof *work->given);
        work->taken = work->given + ranks;
    }
    return file->workspace;
}

void workspace_free(struct workspace *work)
{
    if (!work)
        return;
    void *blocks[] = {work->plans,
                      work->cursors,
                      work->least,
                      work->given,
                      work->given_spans.bytes,
                      work->taken_spans.bytes,
                      work->given_data.bytes,
                      work->taken_data.bytes,
                      work->window.image.bytes,
                      work->window.marks.bytes,
                      work};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
}

static void note_error(struct workspace *work, int error)
{
    if (error)
        work->least[ERROR] = -error;
}

/* The last step. A failure anywhere is one on all ranks, each with its own count. */
static void conclude(struct collective *collective)
{
    int error = (int)-workspace_of(collective)->least[ERROR];
    if (error && collective->request.outcome.status == OK)
        request_set_failure(&collective->request, access_failure(&collective->access, error));
    collective->step = NULL;
}

static void meet_on_least(struct collective *collective, int count,
                          void (*next)(struct collective *))
{
    struct coll_call call =
        accord_least(collective->request.team, workspace_of(collective)->least, count);
    collective->step = next;
    collective_meet(collective, &call);
}

/* A round, from its last step to its first */

static void open_windows(struct collective *collective);

static void begin_round(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    for (int domain = 0; domain < work->domains; domain++) {
        const struct cursor *cursor = &work->cursors[domain];
        work->least[FIRST_START + domain] =
            cursor->position < cursor->end
                ? view_offset(&collective->access.file->view, cursor->position, NULL)
                : INT64_MAX;
    }
    meet_on_least(collective, FIRST_START + work->domains, open_windows);
}

/* Copies between the window and each rank's piece, and sends those that were read. */
static void serve_ranks(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    const struct team *team = collective->request.team;
    bool reading = !collective->access.writing;
    const struct span *spans = (struct span *)work->taken_spans.bytes;
    char *data = work->taken_data.bytes;
    for (int rank = 0; rank < team->size; spans += work->taken[rank++].span_count) {
        struct share share = work->taken[rank];
        if (share.bytes == 0)
            continue;
        char *piece = rank == team->rank ? work->own_data : data;
        if (reading && work->least[LIMIT] < work->window.start + work->window.high) {
            /* Nothing beyond the end of the file may reach a user's buffer. */
            share.bytes =
                window_bytes_before(&work->window, spans, share.span_count, work->least[LIMIT]);
            piece = data;
        }
        window_copy(&work->window, spans, share.span_count, piece, reading);
        if (reading && rank != team->rank)
            collective_send(collective, rank, TAG_DATA, piece, share.bytes);
        else if (rank == team->rank && piece != work->own_data)
            memcpy(work->own_data, piece, share.bytes);
        data += work->taken[rank].bytes;
    }
}

static void use_window(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    const struct storage *storage = &collective->access.file->storage;
    const struct span *spans = (struct span *)work->taken_spans.bytes;
    int64_t count = work->taken_span_count, *limit = &work->least[LIMIT];
    if (count == 0)
        return;
    window_prepare(&work->window, work->own_start, spans, count);
    if (!collective->access.writing)
        note_error(work, window_read(&work->window, storage, limit));
    serve_ranks(collective);
    if (collective->access.writing)
        note_error(work, window_write(&work->window, storage, spans, count, limit));
}

static void write_window(struct collective *collective)
{
    use_window(collective);
    begin_round(collective);
}

static void read_window(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    for (const struct cursor *cursor = work->cursors; cursor < work->cursors + work->domains;
         cursor++) {
        int64_t bytes = work->given[cursor->rank].bytes;
        if (bytes && cursor->rank != collective->request.team->rank)
            collective_receive(collective, cursor->rank, TAG_DATA, cursor->data, bytes);
    }
    use_window(collective);
    collective->step = begin_round;
}

static void take_pieces(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    const struct team *team = collective->request.team;
    struct share total = {0};
    for (int rank = 0; rank < team->size; rank++) {
        total.span_count += work->taken[rank].span_count;
        total.bytes += work->taken[rank].bytes;
    }
    work->taken_span_count = total.span_count;
    char *spans = store_reserve(&work->taken_spans, total.span_count * sizeof(struct span));
    char *data = store_reserve(&work->taken_data, total.bytes);
    for (int rank = 0; rank < team->size; rank++) {
        struct share share = work->taken[rank];
        size_t span_bytes = share.span_count * sizeof(struct span);
        if (share.bytes && rank == team->rank) {
            memcpy(spans, work->own_spans, span_bytes);
        } else if (share.bytes) {
            collective_receive(collective, rank, TAG_SPANS, spans, span_bytes);
            if (collective->access.writing)
                collective_receive(collective, rank, TAG_DATA, data, share.bytes);
        }
        spans += span_bytes;
        data += share.bytes;
    }
}

static void give_pieces(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    const struct access *access = &collective->access;
    struct span *spans = (struct span *)work->given_spans.bytes;
    char *staging = work->given_data.bytes;
    for (struct cursor *cursor = work->cursors; cursor < work->cursors + work->domains; cursor++) {
        struct share share = work->given[cursor->rank];
        if (share.bytes == 0)
            continue;
        int64_t at = cursor->position - access->position;
        cursor->position += share.bytes;
        if (buffer_is_plain(&access->stream)) {
            cursor->data = buffer_start(&access->stream) + at;
        } else {
            cursor->data = staging;
            staging += share.bytes;
            if (access->writing)
                buffer_pack(&access->stream, at, cursor->data, share.bytes);
        }
        if (cursor->rank == collective->request.team->rank) {
            work->own_spans = spans;
            work->own_data = cursor->data;
        } else {
            collective_send(collective, cursor->rank, TAG_SPANS, spans,
                            share.span_count * sizeof *spans);
            if (access->writing)
                collective_send(collective, cursor->rank, TAG_DATA, cursor->data, share.bytes);
        }
        spans += share.span_count;
    }
}

static void exchange(struct collective *collective)
{
    give_pieces(collective);
    take_pieces(collective);
    collective->step = collective->access.writing ? write_window : read_window;
}

/* The last round's staged pieces go to the user's buffer only now that the limit is known. */
static void unpack_pieces(struct collective *collective, int64_t end)
{
    struct workspace *work = workspace_of(collective);
    const struct access *access = &collective->access;
    for (const struct cursor *cursor = work->cursors; cursor < work->cursors + work->domains;
         cursor++) {
        int64_t from = cursor->position - work->given[cursor->rank].bytes;
        int64_t to = MIN(cursor->position, end);
        if (from < to)
            buffer_unpack(&access->stream, from - access->position, cursor->data, to - from);
    }
}

static void open_windows(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    struct access *access = &collective->access;
    struct team *team = collective->request.team;
    const struct view *view = &access->file->view;
    bool plain = buffer_is_plain(&access->stream), goes_on = false;
    int64_t limit = work->least[LIMIT], spans = 0, bytes = 0;
    int64_t end = view_find(view, access->position, access->position + access->bytes, limit);
    if (!plain && !access->writing)
        unpack_pieces(collective, end);

    for (int domain = 0; domain < work->domains; domain++) {
        struct cursor *cursor = &work->cursors[domain];
        struct share *share = &work->given[cursor->rank];
        int64_t start = work->least[FIRST_START + domain];
        *share = (struct share){0};
        if (start >= limit)
            continue;
        goes_on = true;
        int64_t length = MIN(work->window_bytes - start % work->window_bytes, limit - start);
        share->bytes =
            view_find(view, cursor->position, cursor->end, start + length) - cursor->position;
        if (share->bytes)
            spans_describe(&work->given_spans, spans, view, cursor->position, start, share);
        spans += share->span_count;
        bytes += share->bytes;
        if (cursor->rank == team->rank)
            work->own_start = start;
    }
    if (!goes_on) {
        access->moved = end - access->position;
        conclude(collective);
        return;
    }
    store_reserve(&work->given_data, plain ? 0 : bytes);
    collective->step = exchange;
    collective_meet(
        collective,
        &(struct coll_call){.kind = COLL_ALLTOALL,
                            .team = team,
                            .send.first = buffer_of_bytes(work->given, sizeof *work->given),
                            .recv.first = buffer_of_bytes(work->taken, sizeof *work->taken)});
}

/* The start */

static void divide(struct collective *collective, int64_t low, int64_t high)
{
    struct workspace *work = workspace_of(collective);
    const struct access *access = &collective->access;
    int ranks = collective->request.team->size, most = work->plans[0].aggregators;
    work->window_bytes = work->plans[0].window;
    int64_t alignment = (high - low) / most >= work->window_bytes
                            ? work->window_bytes
                            : MIN(DOMAIN_ALIGNMENT, work->window_bytes);
    low -= low % alignment;
    int64_t length = (int64_t)round_up((high - low - 1) / most + 1, alignment);
    work->domains = (int)((high - low - 1) / length + 1);
    int64_t position = access->position, end = position + access->bytes;
    for (int domain = 0; domain < work->domains; domain++) {
        struct cursor *cursor = &work->cursors[domain];
        *cursor =
            (struct cursor){position, end, (int)((int64_t)domain * ranks / work->domains), NULL};
        if (domain + 1 < work->domains)
            position = cursor->end =
                view_find(&access->file->view, position, end, low + (domain + 1) * length);
    }
    memset(work->given, 0, ranks * sizeof *work->given);
}

/* Sets the range that all ranks touch. */
static bool should_aggregate(const struct plan *plans, int ranks, bool on_one_host, int64_t *low,
                             int64_t *high)
{
    double bytes = 0, runs = 0;
    bool interleaved = false;
    *low = INT64_MAX;
    *high = 0;
    for (const struct plan *plan = plans; plan < plans + ranks; plan++) {
        if (plan->alone)
            return false;
        if (plan->bytes == 0)
            continue;
        interleaved |= plan->low < *high && plan->high > *low;
        *low = MIN(*low, plan->low);
        *high = MAX(*high, plan->high);
        bytes += (double)plan->bytes;
        runs += (double)plan->runs;
    }
    if (bytes == 0 || plans[0].aggregate != WHEN_AUTO)
        return bytes > 0 && plans[0].aggregate == WHEN_ALWAYS;
    if (bytes > 2 * (double)(*high - *low)) /* an aggregator would hold the same data many times */
        return false;
    return on_one_host ? interleaved && runs > ranks && bytes < runs * LONG_LOCAL_RUN
                       : bytes < runs * LONG_REMOTE_RUN;
}

static void choose(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    struct access *access = &collective->access;
    int64_t low, high;
    work->least[LIMIT] = INT64_MAX;
    work->least[ERROR] = 0;
    if (should_aggregate(work->plans, collective->request.team->size, access->file->on_one_host,
                         &low, &high)) {
        divide(collective, low, high);
        begin_round(collective);
    } else {
        note_error(work, access_alone(access));
        meet_on_least(collective, FIRST_START, conclude);
    }
}

void rounds_begin(struct collective *collective)
{
    struct workspace *work = workspace_of(collective);
    const struct access *access = &collective->access;
    const struct file *file = access->file;
    const struct view *view = &file->view;
    int64_t end = access->position + access->bytes;
    struct plan *plan = &work->plan;
    *plan = (struct plan){.bytes = access->bytes,
                          .runs = (access->bytes - 1) / view->mean_run + 1,
                          .window = file->hints.window,
                          .aggregators = file->hints.aggregators,
                          .aggregate = file->hints.aggregate[access->writing],
                          .alone = file->atomic || (access->bytes && end > view->ascending)};
    if (access->bytes) {
        plan->low = view_offset(view, access->position, NULL);
        plan->high = view_offset(view, end - 1, NULL) + 1;
    }
    collective->step = choose;
    collective_meet(collective,
                    &(struct coll_call){.kind = COLL_ALLGATHER,
                                        .team = file_team(file),
                                        .send.first = buffer_of_bytes(plan, sizeof *plan),
                                        .recv.first = buffer_of_bytes(work->plans, sizeof *plan)});
}
