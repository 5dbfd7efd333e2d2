#include "rma/regions.h"

#include "base/memory.h"

struct attachment {
    uintptr_t start, end;
    enum memory_kind memory;
};

static size_t count_up_to(const struct regions *regions, uintptr_t address)
{
    size_t low = 0, high = regions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (regions->list[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last one that starts at or before `address` and is not empty, or NULL. */
static const struct attachment *preceding(const struct regions *regions, uintptr_t address)
{
    for (size_t at = count_up_to(regions, address); at-- > 0;)
        if (regions->list[at].start < regions->list[at].end)
            return &regions->list[at];
    return NULL;
}

enum status regions_attach(struct regions *regions, const void *base, size_t bytes)
{
    struct attachment added = {(uintptr_t)base, (uintptr_t)base + bytes,
                               bytes ? gpu_memory_kind(base) : MEMORY_HOST};
    const struct attachment *other = bytes ? preceding(regions, added.end - 1) : NULL;
    if (other && other->end > added.start)
        return fail(ERR_RMA_ATTACH, "the %zu bytes at %p overlap the %zu that are attached at %p",
                    bytes, base, other->end - other->start, (void *)other->start);
    size_t at = count_up_to(regions, added.start);
    regions->list = memory_resize(regions->list, regions->count + 1, sizeof added);
    memmove(regions->list + at + 1, regions->list + at, (regions->count++ - at) * sizeof added);
    regions->list[at] = added;
    return OK;
}

enum status regions_detach(struct regions *regions, const void *base)
{
    size_t after = count_up_to(regions, (uintptr_t)base);
    if (after == 0 || regions->list[after - 1].start != (uintptr_t)base)
        return fail(ERR_BASE, "no memory is attached to the window at %p", base);
    memmove(regions->list + after - 1, regions->list + after,
            (regions->count-- - after) * sizeof *regions->list);
    return OK;
}

void regions_free(const struct regions *regions)
{
    free(regions->list);
}

struct survey {
    struct visitor visitor;
    const struct regions *regions;
    unsigned kinds; /* a bit for each kind of memory that was met */
    bool strays;
};

/* A run may go on from one attachment into the next. */
static void survey_run(struct survey *survey, uintptr_t start, size_t bytes)
{
    while (bytes > 0 && !survey->strays) {
        const struct attachment *found = preceding(survey->regions, start);
        if (!found || found->end <= start) {
            survey->strays = true;
            return;
        }
        survey->kinds |= 1U << found->memory;
        bytes -= MIN(bytes, found->end - start);
        start = found->end;
    }
}

static void survey_runs(struct visitor *visitor, const struct runs *runs, size_t at UNUSED)
{
    struct survey *survey = CONTAINER_OF(visitor, struct survey, visitor);
    for (int64_t i = 0; i < runs->count && !survey->strays; i++)
        survey_run(survey, runs->address + (runs->offsets ? runs->offsets[i] : i * runs->stride),
                   runs->bytes);
}

bool regions_hold(const struct regions *regions, struct buffer *buffer, size_t bytes)
{
    struct survey survey = {{survey_runs}, .regions = regions};
    buffer_visit(buffer, 0, bytes, &survey.visitor);
    buffer->memory = survey.kinds == 1U << MEMORY_DEVICE ? MEMORY_DEVICE : MEMORY_HOST;
    return !survey.strays && survey.kinds == 1U << buffer->memory;
}
