#include "datatype/layout.h"

#include "base/memory.h"

/* A list this short is dissolved in one that holds it. That saves a level of loops, and makes a
 * layout at most this many times as long as its description. */
enum { DISSOLVED_ENTRIES = 4 };

struct layout layout_share(const struct layout *layout)
{
    if (layout->list)
        layout->list->references++;
    return *layout;
}

void layout_release(const struct layout *layout)
{
    struct layout_list *list = layout->list;
    if (!list || --list->references > 0)
        return;
    for (int64_t i = 0; list->entries && i < list->count; i++)
        layout_release(&list->entries[i]);
    free(list);
}

bool layout_fold(struct layout *layout, int64_t count, int64_t stride)
{
    if (count == 1)
        return true;
    if (layout_is_run(layout) && stride == layout->bytes) {
        layout->bytes *= count;
        return true;
    }
    if (layout->count == 1)
        layout->stride = stride;
    else if ((__int128)layout->count * layout->stride != stride)
        return false;
    layout->count *= count;
    return true;
}

static size_t list_bytes(int64_t count, bool only_runs)
{
    size_t entry = only_runs ? sizeof(int64_t) : sizeof(struct layout);
    return sizeof(struct layout_list) + (count + 1) * sizeof(int64_t) + count * entry;
}

/* Makes a list of `pieces` in `memory`, which has list_bytes. */
static struct layout list_of(const struct layout *pieces, int64_t count, bool only_runs,
                             void *memory)
{
    struct layout_list *list = memory;
    *list = (struct layout_list){.references = 1, .count = count, .starts = (int64_t *)(list + 1)};
    if (only_runs) {
        list->offsets = list->starts + count + 1;
        list->run_bytes = pieces[0].bytes;
    } else {
        list->entries = (struct layout *)(list->starts + count + 1);
    }

    list->starts[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        struct layout entry = pieces[i];
        entry.offset -= pieces[0].offset;
        list->starts[i + 1] = list->starts[i] + entry.count * entry.bytes;
        if (entry.bytes != list->run_bytes)
            list->run_bytes = 0;
        if (only_runs)
            list->offsets[i] = entry.offset;
        else
            list->entries[i] = entry;
    }
    return (struct layout){
        .offset = pieces[0].offset, .count = 1, .bytes = list->starts[count], .list = list};
}

struct layout layout_repeat(struct layout layout, int64_t count, int64_t stride)
{
    if (layout_fold(&layout, count, stride))
        return layout;
    struct layout outer = list_of(&layout, 1, false, memory_new(1, list_bytes(1, false)));
    outer.count = count;
    outer.stride = stride;
    return outer;
}

static void release_all(const struct layout *pieces, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        layout_release(&pieces[i]);
}

/* If the pieces are alike and evenly spaced, joins them as a loop. */
static bool join_regular(const struct layout *pieces, int64_t count, struct layout *joined)
{
    int64_t step = count > 1 ? pieces[1].offset - pieces[0].offset : 0;
    for (const struct layout *piece = pieces + 1; piece < pieces + count; piece++)
        if (piece->offset - piece[-1].offset != step || piece->bytes != pieces->bytes ||
            piece->count != pieces->count || piece->stride != pieces->stride ||
            piece->list != pieces->list)
            return false;
    release_all(pieces + 1, count - 1);
    *joined = layout_repeat(pieces[0], count, step);
    return true;
}

static bool dissolves(const struct layout *piece)
{
    return piece->list && piece->count == 1 && piece->list->count <= DISSOLVED_ENTRIES;
}

/* Returns the new count. */
static int64_t append(struct layout *entries, int64_t count, struct layout entry)
{
    if (count > 0 && layout_is_run(&entry)) {
        struct layout *last = &entries[count - 1];
        if (layout_is_run(last) && last->offset + last->bytes == entry.offset) {
            last->bytes += entry.bytes;
            return count;
        }
    }
    entries[count] = entry;
    return count + 1;
}

static int64_t append_dissolved(struct layout *entries, int64_t count, const struct layout *piece)
{
    const struct layout_list *list = piece->list;
    for (int64_t i = 0; i < list->count; i++) {
        struct layout entry =
            list->entries ? layout_share(&list->entries[i])
                          : layout_of_run(list->offsets[i], list->starts[i + 1] - list->starts[i]);
        entry.offset += piece->offset;
        count = append(entries, count, entry);
    }
    layout_release(piece);
    return count;
}

static enum status join_as_list(const struct layout *entries, int64_t count, struct layout *joined)
{
    bool only_runs = true;
    for (int64_t i = 0; i < count; i++)
        only_runs &= layout_is_run(&entries[i]);
    void *memory = memory_try(1, list_bytes(count, only_runs), "a datatype's blocks");
    if (!memory) {
        release_all(entries, count);
        return ERR_NO_MEM;
    }
    *joined = list_of(entries, count, only_runs, memory);
    return OK;
}

enum status layout_join(const struct layout *pieces, int64_t count, struct layout *joined)
{
    if (count == 0) {
        *joined = layout_of_run(0, 0);
        return OK;
    }
    if (join_regular(pieces, count, joined))
        return OK;

    int64_t room = 0, used = 0;
    for (int64_t i = 0; i < count; i++)
        room += dissolves(&pieces[i]) ? pieces[i].list->count : 1;
    struct layout *entries = memory_try(room, sizeof *entries, "a datatype's blocks");
    if (!entries) {
        release_all(pieces, count);
        return ERR_NO_MEM;
    }
    for (int64_t i = 0; i < count; i++)
        used = dissolves(&pieces[i]) ? append_dissolved(entries, used, &pieces[i])
                                     : append(entries, used, pieces[i]);

    enum status status =
        join_regular(entries, used, joined) ? OK : join_as_list(entries, used, joined);
    free(entries);
    return status;
}
