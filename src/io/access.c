#include "io/access.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

enum {
    /* A buffer with holes, or on a device, goes through host memory in such pieces. */
    PIECE_BYTES = MiB,

    /* A read takes in the holes too, if that costs less than a system call for each run. A write
     * never does: it would put back bytes that another process may have changed meanwhile. */
    SIEVE_BYTES = 512 * KiB,
    CALL_COST_BYTES = 4 * KiB,
};

enum status access_measure(struct access *access)
{
    const struct file *file = access->file;
    int64_t each;
    TRY(file_check_access(file, access->writing));
    TRY(datarep_size(file->datarep, access->buffer.type, &each));
    if (__builtin_mul_overflow(each, access->buffer.count, &access->bytes))
        return fail(ERR_COUNT, "in the file, the data would not fit 63 bits of bytes");
    if (access->bytes % file->view.unit != 0)
        return fail(ERR_TYPE,
                    "%" PRId64 " bytes are no whole number of the view's etypes, of %" PRId64,
                    access->bytes, file->view.unit);
    return OK;
}

enum status access_place(struct access *access, int64_t position)
{
    int64_t capacity = access->file->view.capacity;
    if (capacity == 0 && !access->writing)
        access->bytes = 0;
    if (access->bytes > 0 && (position < 0 || access->bytes > capacity - position))
        return capacity ? fail(ERR_ARG, "the access passes the largest offset that the view has")
                        : fail(ERR_TYPE, "the view's filetype is empty, so no data can be written");
    access->position = position;
    return OK;
}

enum status access_begin(struct access *access)
{
    struct datarep *datarep = access->file->datarep;
    const struct buffer *buffer = &access->buffer;
    access->stream = *buffer;
    if (!datarep->convert || access->bytes == 0)
        return OK;
    access->converted = memory_try(1, access->bytes, "data in the file's representation");
    access->stream = buffer_of_bytes(access->converted, access->bytes);
    enum status status = access->converted ? OK : ERR_NO_MEM;
    if (status == OK && access->writing)
        status = datarep->convert(datarep, true, buffer, buffer->count * buffer->type->basic_count,
                                  access->converted);
    if (status != OK)
        access->bytes = 0;
    return status;
}

static enum status convert_back(const struct access *access, int64_t *bytes)
{
    struct datarep *datarep = access->file->datarep;
    int64_t items;
    TRY(datarep_items_in(datarep, access->buffer.type, access->moved, &items));
    if (!access->writing && items > 0) {
        memset(access->converted + access->moved, 0, access->bytes - access->moved);
        TRY(datarep->convert(datarep, false, &access->buffer, items, access->converted));
    }
    return datatype_bytes_of(access->buffer.type, items, bytes);
}

enum status access_end(struct access *access, enum status status, size_t *bytes)
{
    int64_t moved = access->converted ? 0 : access->moved;
    enum status converted = access->converted && access->moved ? convert_back(access, &moved) : OK;
    free(access->converted);
    *bytes = moved;
    return converted != OK ? converted : status;
}

enum status access_failure(const struct access *access, int error)
{
    return storage_failure(access->file->storage.name, access->writing ? "write" : "read", error);
}

/* A stretch of the view, and plain memory for it. */
struct piece {
    const struct file *file;
    bool writing;
    int64_t position, end;
    char *data;
    char *sieve;
};

/* Up to where a read should take in holes; `position` if it should not. */
static int64_t sieve_end(const struct piece *piece, int64_t offset, int64_t run)
{
    const struct view *view = &piece->file->view;
    int64_t position = piece->position;
    if (piece->writing || run >= CALL_COST_BYTES || run == piece->end - position ||
        piece->end > view->ascending || offset > INT64_MAX - SIEVE_BYTES ||
        view_offset(view, position + run, NULL) - offset > CALL_COST_BYTES)
        return position;
    return view_find(view, position, MIN(piece->end, position + SIEVE_BYTES), offset + SIEVE_BYTES);
}

static int read_sieved(struct piece *piece, int64_t offset, int64_t end, int64_t *moved)
{
    const struct view *view = &piece->file->view;
    if (!piece->sieve)
        piece->sieve = memory_resize(NULL, 1, SIEVE_BYTES);
    int64_t span = view_offset(view, end - 1, NULL) + 1 - offset, got;
    int error = storage_move(&piece->file->storage, false, offset, piece->sieve, span, &got);
    *moved = view_find(view, piece->position, end, offset + got) - piece->position;
    struct buffer image = view_as_buffer(view, (uintptr_t)piece->sieve - offset);
    buffer_pack(&image, piece->position, piece->data, *moved);
    return error;
}

/* Advances `position`, up to a failure or the end of the file. */
static int move_piece(struct piece *piece)
{
    while (piece->position < piece->end) {
        int64_t run, moved, offset = view_offset(&piece->file->view, piece->position, &run);
        run = MIN(run, piece->end - piece->position);
        int64_t sieved = sieve_end(piece, offset, run) - piece->position;
        int error = sieved ? read_sieved(piece, offset, piece->position + sieved, &moved)
                           : storage_move(&piece->file->storage, piece->writing, offset,
                                          piece->data, run, &moved);
        piece->position += moved;
        piece->data += moved;
        if (moved < (sieved ? sieved : run))
            return error;
    }
    return 0;
}

static int move_stream(struct access *access)
{
    const struct buffer *stream = &access->stream;
    char *staging =
        buffer_is_plain(stream) ? NULL : memory_resize(NULL, 1, MIN(access->bytes, PIECE_BYTES));
    struct piece piece = {access->file, access->writing, .position = access->position,
                          .end = access->position};
    int error = 0;
    while (access->moved < access->bytes && piece.position == piece.end) {
        int64_t bytes = staging ? MIN(access->bytes - access->moved, PIECE_BYTES) : access->bytes;
        piece.end += bytes;
        piece.data = staging ? staging : buffer_start(stream);
        if (staging && access->writing)
            buffer_pack(stream, access->moved, staging, bytes);
        error = move_piece(&piece);
        bytes -= piece.end - piece.position;
        if (staging && !access->writing && bytes > 0)
            buffer_unpack(stream, access->moved, staging, bytes);
        access->moved += bytes;
    }
    free(piece.sieve);
    free(staging);
    return error;
}

int access_alone(struct access *access)
{
    struct file *file = access->file;
    if (access->bytes == 0 || !file->atomic)
        return access->bytes ? move_stream(access) : 0;
    int64_t end = access->position + access->bytes, low = 0, high = INT64_MAX;
    if (end <= file->view.ascending) {
        low = view_offset(&file->view, access->position, NULL);
        high = view_offset(&file->view, end - 1, NULL) + 1;
    }
    int error = storage_lock(&file->storage, access->writing, low, high);
    if (error)
        return error;
    error = move_stream(access);
    storage_unlock(&file->storage);
    return error;
}

enum status access_run(struct access *access, size_t *bytes)
{
    datatype_retain(access->buffer.type); /* the lock is dropped, and another thread may free it */
    enum status status = access_begin(access);
    if (status == OK)
        status = access_failure(access, access_alone(access));
    status = access_end(access, status, bytes);
    datatype_release(access->buffer.type);
    return status;
}

static void destroy(struct request *request)
{
    free(request);
}

struct request *access_request(struct access *access)
{
    static const struct request_kind kind = {.destroy = destroy};
    struct request *request = memory_new(1, sizeof *request);
    request_init(request, &kind, file_team(access->file));
    request_set_failure(request, access_run(access, &request->outcome.bytes));
    request_complete(request);
    return request;
}
