#include "io/window.h"

#include <string.h>

#include "base/memory.h"

char *store_reserve(struct store *store, size_t bytes)
{
    if (!store->bytes || bytes > store->room) {
        store->room = MAX(bytes + CACHE_LINE, 2 * store->room);
        store->bytes = memory_resize(store->bytes, 1, store->room);
    }
    return store->bytes;
}

struct describer {
    struct visitor visitor;
    struct store *store;
    int64_t used;
};

static void describe_runs(struct visitor *visitor, const struct runs *runs, size_t at)
{
    struct describer *describer = CONTAINER_OF(visitor, struct describer, visitor);
    int64_t count = runs->offsets ? runs->count : 1;
    struct span *spans =
        (struct span *)store_reserve(describer->store, (describer->used + count) * sizeof *spans);
    spans += describer->used;
    describer->used += count;
    if (!runs->offsets)
        *spans = (struct span){
            runs->address, runs->bytes, runs->count, runs->count > 1 ? runs->stride : 0, at,
            runs->step};
    for (int64_t i = 0; runs->offsets && i < count; i++)
        spans[i] = (struct span){runs->address + runs->offsets[i], runs->bytes, 1,
                                 .at = at + i * runs->step};
}

void spans_describe(struct store *spans, int64_t used, const struct view *view, int64_t position,
                    int64_t window_start, struct share *share)
{
    struct describer describer = {{describe_runs}, spans, used};
    struct buffer image = view_as_buffer(view, -(uintptr_t)window_start);
    buffer_visit(&image, position, share->bytes, &describer.visitor);
    share->span_count = describer.used - used;
}

void window_prepare(struct window *window, int64_t start, const struct span *spans, int64_t count)
{
    uint32_t bits = 1U << 31;
    window->start = start;
    window->high = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        bits |= span->offset | span->bytes | span->stride;
        window->high =
            MAX(window->high, span->offset + (span->count - 1) * span->stride + span->bytes);
    }
    window->shift = __builtin_ctz(bits);
    store_reserve(&window->image, window->high);
}

void window_copy(const struct window *window, const struct span *spans, int64_t count, char *piece,
                 bool outward)
{
    for (const struct span *span = spans; span < spans + count; span++) {
        char *first = window->image.bytes + span->offset, *packed = piece + span->at;
        if (span->count == 1) {
            copy_bytes(outward ? packed : first, outward ? first : packed, span->bytes);
            continue;
        }
        struct runs runs = {(uintptr_t)first, span->count,  span->bytes,
                            span->step,       span->stride, NULL};
        runs_move(packed, &runs, outward);
    }
}

static int move(const struct window *window, const struct storage *storage, bool writing,
                int64_t from, int64_t to, int64_t *limit)
{
    int64_t offset = window->start + from, moved;
    int error =
        storage_move(storage, writing, offset, window->image.bytes + from, to - from, &moved);
    if (moved < to - from)
        *limit = MIN(*limit, offset + moved);
    return error;
}

int window_read(const struct window *window, const struct storage *storage, int64_t *limit)
{
    return move(window, storage, false, 0, window->high, limit);
}

static void mark(char *marks, struct span span, int shift)
{
    size_t length = span.bytes >> shift, stride = span.stride >> shift;
    char *first = marks + (span.offset >> shift);
    for (size_t i = 0; length == 1 && i < span.count; i++)
        first[i * stride] = 1;
    for (size_t i = 0; length > 1 && i < span.count; i++)
        memset(first + i * stride, 1, length);
}

/* Writes only what some rank gave. Counting bytes cannot tell whether there are holes, since the
 * ranks' pieces may overlap. */
int window_write(struct window *window, const struct storage *storage, const struct span *spans,
                 int64_t count, int64_t *limit)
{
    int shift = window->shift;
    size_t length = window->high >> shift;
    char *marks = memset(store_reserve(&window->marks, length + 1), 0, length + 1);
    for (int64_t i = 0; i < count; i++)
        mark(marks, spans[i], shift);
    int error = 0;
    for (char *from = marks, *to; !error && (from = memchr(from, 1, marks + length - from));
         from = to) {
        to = from + strlen(from);
        error = move(window, storage, true, (from - marks) << shift, (to - marks) << shift, limit);
    }
    return error;
}

int64_t window_bytes_before(const struct window *window, const struct span *spans, int64_t count,
                            int64_t limit)
{
    int64_t bytes = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        int64_t room = limit - window->start - span->offset;
        if (room <= 0)
            continue;
        int64_t passed = span->stride ? MIN(room / span->stride, span->count - 1) : 0;
        bytes += passed * span->bytes + MIN(room - passed * span->stride, span->bytes);
    }
    return bytes;
}
