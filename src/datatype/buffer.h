/* A user's buffer, seen as the stream of its packed bytes. Any part of the stream can be read or
 * written, in any order, whatever the layout and the kind of memory. */
#pragma once

#include "base/copy.h"
#include "datatype/datatype.h"
#include "gpu/memory.h"

struct buffer {
    char *address; /* may be NULL, with a type of absolute addresses */
    int64_t count;
    struct datatype *type;
    enum memory_kind memory;
};

/* Plain bytes on the host. */
static inline struct buffer buffer_of_bytes(const void *address, size_t bytes)
{
    return (struct buffer){(char *)address, (int64_t)bytes, datatype_byte, MEMORY_HOST};
}

static inline size_t buffer_bytes(const struct buffer *buffer)
{
    return buffer->count * buffer->type->size;
}

/* Whether the stream lies as it is in host memory, from buffer_start on. */
static inline bool buffer_is_plain(const struct buffer *buffer)
{
    return buffer->type->contiguous && buffer->memory == MEMORY_HOST;
}

/* A macro, for WITH_CUDA's sake. */
#define buffer_is_on_device(buffer) (WITH_CUDA && unlikely((buffer)->memory == MEMORY_DEVICE))

static inline char *buffer_start(const struct buffer *buffer)
{
    return (char *)((uintptr_t)buffer->address + buffer->type->true_lower_bound);
}

/* For a request that starts again with a buffer that an earlier call brought. See gpu_memory_kind.
 */
static inline void buffer_bring_again(const struct buffer *buffer)
{
    if (buffer_is_on_device(buffer))
        gpu_query_memory_kind(buffer_start(buffer));
}

/* `count` runs of one length. In memory they lie at `offsets` from `address` if there are any, and
 * otherwise `stride` apart; in the stream, `step` apart. */
struct runs {
    uintptr_t address;
    int64_t count, bytes, step, stride;
    const int64_t *offsets;
};

/* Copies between runs in host memory and the stream, which starts with the first of them. */
void runs_move(char *stream, const struct runs *runs, bool packing);

/* Tells `visit` of all the runs in a part of the stream, and where in that part each group begins.
 */
struct visitor {
    void (*visit)(struct visitor *visitor, const struct runs *runs, size_t at);
};
void buffer_visit(const struct buffer *buffer, size_t offset, size_t bytes,
                  struct visitor *visitor);

/* For any buffer. A device that refuses a copy ends the job. */
void buffer_pack(const struct buffer *buffer, size_t offset, void *to, size_t bytes);
void buffer_unpack(const struct buffer *buffer, size_t offset, const void *from, size_t bytes);

/* Copies the first `bytes` of one stream to another. */
void buffer_copy(const struct buffer *to, const struct buffer *from, size_t bytes);

/* Describes new host memory, not zeroed, as datatype_room lays it out. Returns the pointer to free;
 * or NULL, with a message for ERR_NO_MEM. */
void *buffer_allocate(struct datatype *type, int64_t count, struct buffer *buffer);

static inline void buffer_read(const struct buffer *buffer, size_t offset, void *to, size_t bytes)
{
    if (likely(buffer_is_plain(buffer)))
        copy_bytes(to, (char *)((uintptr_t)buffer_start(buffer) + offset), bytes);
    else
        buffer_pack(buffer, offset, to, bytes);
}

static inline void buffer_write(const struct buffer *buffer, size_t offset, const void *from,
                                size_t bytes)
{
    if (likely(buffer_is_plain(buffer)))
        copy_bytes((char *)((uintptr_t)buffer_start(buffer) + offset), from, bytes);
    else
        buffer_unpack(buffer, offset, from, bytes);
}
