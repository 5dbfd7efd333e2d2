#include "datatype/buffer.h"

#include "base/memory.h"

/* On the host a piece should stay in the first cache; on a device, be worth a call to the driver.
 */
enum { HOST_PIECE = 8 * KiB, DEVICE_PIECE = MiB };

static void copy_in_pieces(const struct buffer *to, const struct buffer *from, size_t bytes)
{
    char small[HOST_PIECE];
    bool large = bytes > HOST_PIECE && (to->memory != MEMORY_HOST || from->memory != MEMORY_HOST);
    size_t room = large ? DEVICE_PIECE : HOST_PIECE;
    char *piece = large ? memory_resize(NULL, 1, room) : small;
    for (size_t done = 0; done < bytes; done += room) {
        buffer_pack(from, done, piece, MIN(room, bytes - done));
        buffer_unpack(to, done, piece, MIN(room, bytes - done));
    }
    if (large)
        free(piece);
}

void buffer_copy(const struct buffer *to, const struct buffer *from, size_t bytes)
{
    if (bytes == 0 || (to->address == from->address && to->type == from->type))
        return;
    /* A device packs to memory of any kind, and the host only to its own. */
    if (buffer_is_plain(to) || (to->type->contiguous && buffer_is_on_device(from)))
        buffer_read(from, 0, buffer_start(to), bytes);
    else if (buffer_is_plain(from) || (from->type->contiguous && buffer_is_on_device(to)))
        buffer_unpack(to, 0, buffer_start(from), bytes);
    else
        copy_in_pieces(to, from, bytes);
}

void *buffer_allocate(struct datatype *type, int64_t count, struct buffer *buffer)
{
    struct datatype_room room = datatype_room(type, count);
    void *memory = memory_try(1, room.bytes + CACHE_LINE, "a temporary buffer");
    if (!memory)
        return NULL;
    uintptr_t origin = round_up((uintptr_t)memory, CACHE_LINE) + room.origin;
    *buffer = (struct buffer){(char *)origin, count, type, MEMORY_HOST};
    return memory;
}
