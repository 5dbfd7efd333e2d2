/* A ring of packets in shared memory, from one writer to one reader.
 *
 * A packet starts on a cache line, with a stamp that depends on its position in the stream. The
 * reader polls the stamp, so a short packet and the news of it are one line. The writer learns of
 * free space lazily, a quarter of the ring at a time. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/copy.h"

/* Processors fetch lines in pairs, so what two cores write lies this far apart. */
enum { APART = 2 * CACHE_LINE };

/* The writer fills it and then releases `stamp`; the reader acquires `stamp`. */
struct cell {
    _Atomic uint32_t stamp;
    uint32_t bytes; /* or CELL_SKIP: the next packet is at the ring's start */
    char packet[];
};

enum { CELL_SKIP = INT32_MAX };

/* Both sides fetch lines early: from this far ahead, and for at most this much of a packet. Of 2 to
 * 64 lines ahead, 4 streamed fastest; beyond, the two take the lines from each other. */
enum { PREFETCH_AHEAD = 4 * CACHE_LINE, PREFETCH_SPAN = 2 * KiB };

/* A greedy writer does so for longer packets too, but for the full ones of a stream it was slower.
 */
enum { GREEDY_SPAN = 24 * KiB };

/* All zeroes at first. Only the reader writes the fields. */
struct ring {
    _Alignas(APART) _Atomic uint64_t freed; /* released after the packets before it were read */
    _Alignas(APART) _Atomic bool polled;    /* if not, the writer must ring the reader's bell */
    _Alignas(APART) char cells[];
};

/* Positions count bytes from the start of the stream. `size` is a power of two. */
struct ring_writer {
    struct ring *ring;
    uint64_t size, position;
    uint64_t freed;       /* as last seen */
    uint64_t dirty_until; /* before here, a line may hold old payload that looks like a stamp */
    bool greedy;          /* see distance_favours_greed */
};

struct ring_reader {
    struct ring *ring;
    uint64_t size, position;
    uint64_t freed;
};

/* With a skip before it, such a packet takes at most half the ring. The reader holds back less than
 * a quarter, so there is always room in the end. */
static inline size_t ring_max_packet(size_t size)
{
    return size / 4 - CACHE_LINE;
}

static inline struct cell *ring_cell(struct ring *ring, uint64_t size, uint64_t position)
{
    return (struct cell *)(ring->cells + (position & (size - 1)));
}

/* Never 0. */
static inline uint32_t ring_stamp(uint64_t position)
{
    return (uint32_t)position | 1;
}

static inline uint64_t ring_span(size_t bytes)
{
    return round_up(sizeof(struct cell) + bytes, CACHE_LINE);
}

static inline void ring_publish(struct ring_writer *writer, uint32_t bytes, uint64_t span)
{
    uint64_t position = writer->position;
    struct cell *cell = ring_cell(writer->ring, writer->size, position);
    writer->position += span;
    if (span > CACHE_LINE)
        writer->dirty_until = writer->position + writer->size;
    if (writer->position < writer->dirty_until) {
        struct cell *next = ring_cell(writer->ring, writer->size, writer->position);
        atomic_store_explicit(&next->stamp, 0, memory_order_relaxed);
    }
    cell->bytes = bytes;
    atomic_store_explicit(&cell->stamp, ring_stamp(position), memory_order_release);
}

static inline void ring_take_lines(struct ring_writer *writer, uint64_t from, uint64_t until)
{
    for (; from < until; from += CACHE_LINE)
        prefetch_to_write(ring_cell(writer->ring, writer->size, from));
}

/* NULL while the ring is too full. */
static inline void *ring_reserve(struct ring_writer *writer, size_t bytes)
{
    uint64_t span = ring_span(bytes);
    uint64_t to_end = writer->size - (writer->position & (writer->size - 1));
    uint64_t skip = span > to_end ? to_end : 0;
    uint64_t end = writer->position + skip + span + CACHE_LINE; /* the next stamp is ours too */
    if (unlikely(end > writer->freed + writer->size)) {
        writer->freed = atomic_load_explicit(&writer->ring->freed, memory_order_acquire);
        if (end > writer->freed + writer->size)
            return NULL;
    }
    if (unlikely(skip))
        ring_publish(writer, CELL_SKIP, skip);
    if (span > CACHE_LINE && writer->greedy) /* the reader's polling has drawn them over */
        ring_take_lines(writer, writer->position + CACHE_LINE,
                        writer->position + MIN(span, PREFETCH_SPAN));
    return ring_cell(writer->ring, writer->size, writer->position)->packet;
}

static inline void ring_commit(struct ring_writer *writer, size_t bytes)
{
    uint64_t span = ring_span(bytes);
    ring_publish(writer, bytes, span);
    uint64_t ahead = writer->position + PREFETCH_AHEAD;
    if (span <= PREFETCH_SPAN)
        ring_take_lines(writer, ahead, ahead + span);
    else if (writer->greedy && span <= GREEDY_SPAN)
        ring_take_lines(writer, ahead, MIN(ahead + span, writer->freed + writer->size));
}

/* The next packet, or NULL. */
static inline struct cell *ring_peek(struct ring_reader *reader)
{
    for (;;) {
        struct cell *cell = ring_cell(reader->ring, reader->size, reader->position);
        if (atomic_load_explicit(&cell->stamp, memory_order_acquire) !=
            ring_stamp(reader->position))
            return NULL;
        if (likely(cell->bytes != CELL_SKIP))
            return cell;
        reader->position = (reader->position | (reader->size - 1)) + 1;
    }
}

static inline void ring_prefetch(struct ring_reader *reader, size_t bytes, bool streaming)
{
    uint64_t span = MIN(ring_span(bytes), PREFETCH_SPAN);
    for (uint64_t at = CACHE_LINE; at < span; at += CACHE_LINE)
        __builtin_prefetch(ring_cell(reader->ring, reader->size, reader->position + at));
    if (streaming)
        __builtin_prefetch(
            ring_cell(reader->ring, reader->size, reader->position + PREFETCH_AHEAD));
}

/* Steps past a packet of `bytes`. Returns whether the writer was given space. */
static inline bool ring_consume(struct ring_reader *reader, size_t bytes)
{
    reader->position += ring_span(bytes);
    if (likely(reader->position - reader->freed < reader->size / 4))
        return false;
    reader->freed = reader->position;
    atomic_store_explicit(&reader->ring->freed, reader->freed, memory_order_release);
    return true;
}
