/* Plain stores to global memory, held back for as long as PTX's memory model allows. */
#include "gpusim/ptx/thread.h"

enum { LINE_BYTES = 16, MAX_LINES = 2048, SLOTS = 2 * MAX_LINES };

struct line {
    char *data;
    uint16_t written; /* a bit for each byte */
    uint16_t slot;
    bool remote;
    char bytes[LINE_BYTES];
};

struct held {
    struct held *outer;
    unsigned count;
    uint16_t slots[SLOTS]; /* a hash table of indices into `lines`, from 1 */
    struct line lines[MAX_LINES];
};

struct held *held_new(struct held *outer)
{
    struct held *held = sim_new(1, sizeof *held);
    held->outer = outer;
    return held;
}

static uint16_t *slot_for(struct held *held, const char *start)
{
    unsigned slot = (uintptr_t)start / LINE_BYTES * 0x9e3779b97f4a7c15 >> 32;
    while (held->slots[slot % SLOTS] && held->lines[held->slots[slot % SLOTS] - 1].data != start)
        slot++;
    return &held->slots[slot % SLOTS];
}

static struct line *line_for(struct held *held, char *start, bool remote)
{
    if (held->count == MAX_LINES)
        held_release(held);
    uint16_t *slot = slot_for(held, start);
    if (!*slot) {
        held->lines[held->count] =
            (struct line){.data = start, .slot = slot - held->slots, .remote = remote};
        *slot = ++held->count;
    }
    return &held->lines[*slot - 1];
}

static void write_out(struct line *line, char *to)
{
    if (line->written == UINT16_MAX)
        memcpy(to, line->bytes, LINE_BYTES);
    else
        for (unsigned left = line->written; left; left &= left - 1)
            to[__builtin_ctz(left)] = line->bytes[__builtin_ctz(left)];
    line->written = 0;
}

void held_store(struct held *held, char *data, const void *value, unsigned bytes, bool remote)
{
    unsigned offset = (uintptr_t)data % LINE_BYTES;
    struct line *line = line_for(held, data - offset, remote);
    memcpy(line->bytes + offset, value, bytes);
    line->written |= ((1U << bytes) - 1) << offset;
}

void held_settle(struct held *held, char *data)
{
    if (held->outer)
        held_settle(held->outer, data);
    char *start = data - (uintptr_t)data % LINE_BYTES;
    unsigned index = held->count ? *slot_for(held, start) : 0;
    if (index)
        write_out(&held->lines[index - 1], start);
}

void held_release(struct held *held)
{
    for (struct line *line = held->lines; line < held->lines + held->count; line++) {
        char *to = line->data;
        if (line->remote && held->outer) {
            struct line *kept = line_for(held->outer, line->data, true);
            kept->written |= line->written;
            to = kept->bytes;
        }
        write_out(line, to);
        held->slots[line->slot] = 0;
    }
    held->count = 0;
}
