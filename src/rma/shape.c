#include "rma/shape.h"

#include "base/memory.h"

/* A shape is a heading and a layout. A layout is a loop, and then its entries: layouts, or if they
 * are `only_runs`, an offset and a length each. */
struct heading {
    int64_t count, size, extent, true_lower_bound, true_extent;
};

struct loop {
    int64_t offset, count, stride, bytes, entries, only_runs;
};

struct pen {
    char *words;
    size_t at;
};

static void note(struct pen *pen, const void *data, size_t bytes)
{
    if (pen->words)
        memcpy(pen->words + pen->at, data, bytes);
    pen->at += bytes;
}

static void write_layout(struct pen *pen, const struct layout *layout)
{
    const struct layout_list *list = layout->list;
    struct loop loop = {layout->offset, layout->count,          layout->stride,
                        layout->bytes,  list ? list->count : 0, list && !list->entries};
    note(pen, &loop, sizeof loop);
    for (int64_t i = 0; list && i < list->count; i++) {
        if (list->entries) {
            write_layout(pen, &list->entries[i]);
        } else {
            int64_t run[] = {list->offsets[i], list->starts[i + 1] - list->starts[i]};
            note(pen, run, sizeof run);
        }
    }
}

size_t shape_write(const struct buffer *buffer, int64_t *words)
{
    const struct datatype *type = buffer->type;
    struct heading heading = {buffer->count, type->size, type->extent, type->true_lower_bound,
                              type->true_extent};
    struct pen pen = {(char *)words, 0};
    note(&pen, &heading, sizeof heading);
    write_layout(&pen, &type->layout);
    return pen.at;
}

static const void *take(const int64_t **words, size_t bytes)
{
    const int64_t *taken = *words;
    *words += bytes / sizeof **words;
    return taken;
}

static enum status read_layout(const int64_t **words, struct layout *layout);

static enum status read_entries(const int64_t **words, const struct loop *loop,
                                struct layout *joined)
{
    struct layout *entries = memory_try(loop->entries, sizeof *entries, "an origin's datatype");
    if (!entries)
        return ERR_NO_MEM;
    enum status status = OK;
    int64_t count = 0;
    while (count < loop->entries && status == OK) {
        if (loop->only_runs) {
            const int64_t *run = take(words, 2 * sizeof *run);
            entries[count] = layout_of_run(run[0], run[1]);
        } else {
            status = read_layout(words, &entries[count]);
        }
        count += status == OK;
    }
    if (status == OK)
        status = layout_join(entries, count, joined);
    else
        while (count > 0)
            layout_release(&entries[--count]);
    free(entries);
    return status;
}

static enum status read_layout(const int64_t **words, struct layout *layout)
{
    const struct loop *loop = take(words, sizeof *loop);
    struct layout block = layout_of_run(0, loop->bytes);
    if (loop->entries)
        TRY(read_entries(words, loop, &block));
    block.offset += loop->offset;
    *layout = layout_repeat(block, loop->count, loop->stride);
    return OK;
}

enum status shape_read(const int64_t *words, struct buffer *buffer)
{
    const struct heading *heading = take(&words, sizeof *heading);
    struct datatype type = {.size = heading->size,
                            .extent = heading->extent,
                            .true_lower_bound = heading->true_lower_bound,
                            .true_extent = heading->true_extent,
                            .committed = true,
                            .references = 1};
    TRY(read_layout(&words, &type.layout));
    buffer->count = heading->count;
    buffer->type = memory_clone(&type, sizeof type);
    return OK;
}
