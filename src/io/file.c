#include "io/file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "comm/agree.h"
#include "comm/create.h"
#include "comm/errhandler.h"
#include "io/accord.h"
#include "io/collective.h"
#include "io/rounds.h"
#include "pml/pml.h"

static enum status check_mode(int mode)
{
    int way = mode & (MODE_RDONLY | MODE_RDWR | MODE_WRONLY);
    if (mode & ~(2 * MODE_WRONLY - 1))
        return fail(ERR_AMODE, "the access mode %#x has bits that are no file's MPI_MODE_", mode);
    if (way != MODE_RDONLY && way != MODE_RDWR && way != MODE_WRONLY)
        return fail(ERR_AMODE,
                    "the access mode needs just one of MPI_MODE_RDONLY, _RDWR and _WRONLY");
    if (way == MODE_RDONLY && mode & (MODE_CREATE | MODE_EXCL))
        return fail(ERR_AMODE, "MPI_MODE_RDONLY cannot go with MPI_MODE_CREATE or MPI_MODE_EXCL");
    if (way == MODE_RDWR && mode & MODE_SEQUENTIAL)
        return fail(ERR_AMODE, "MPI_MODE_RDWR cannot go with MPI_MODE_SEQUENTIAL");
    return OK;
}

/* Takes every host to be as full as the fullest. */
static enum status count_hosts(struct team *team, int *hosts)
{
    int64_t negated = 0;
    for (int rank = 0; rank < team->size; rank++)
        negated -= boot_local_rank(roster_peer(team->members, rank)) >= 0;
    struct coll_call call = accord_least(team, &negated, 1);
    TRY(coll_run(&call));
    *hosts = (int)((team->size - 1) / -negated + 1);
    return OK;
}

/* Rank 0 goes first, and alone may create the file. */
static enum status open_everywhere(struct file *file, const char *name)
{
    struct team *team = file_team(file);
    int mode = file->mode, permissions = file->hints.permissions;
    int flags = mode & MODE_RDONLY ? O_RDONLY : mode & MODE_WRONLY ? O_WRONLY : O_RDWR;
    int creating = mode & MODE_CREATE ? O_CREAT | (mode & MODE_EXCL ? O_EXCL : 0) : 0;
    bool first = team->rank == 0;
    TRY(accord(team,
               first ? storage_open(&file->storage, name, flags | creating, permissions) : OK));
    enum status status = first ? OK : storage_open(&file->storage, name, flags, 0);
    if (status == ERR_NO_SUCH_FILE)
        status = fail(status, "%s, although rank 0 has it: do all hosts share this file system?",
                      status_message());
    if (status == OK && mode & MODE_APPEND)
        status = storage_size(&file->storage, &file->position);
    return accord(team, status);
}

static enum status set_up(struct file *file, const char *name, const struct info *info)
{
    struct team *team = file_team(file);
    int hosts;
    TRY(accord_on(team, check_mode(file->mode), file->mode, "the access mode"));
    TRY(count_hosts(team, &hosts));
    file->on_one_host = hosts == 1;
    file->hints = file_hints_default(team->size, hosts);
    file_hints_apply(&file->hints, info, team->size);
    TRY(open_everywhere(file, name));
    return pointer_open(&file->shared, team, hosts == 1 && pml_uses_shared_memory(),
                        file->position);
}

enum status file_open(struct comm *comm, const char *name, int mode, const struct info *info,
                      struct file **result)
{
    struct view bytes;
    struct comm *own;
    TRY(view_init(&bytes, 0, datatype_byte, datatype_byte, true));
    TRY(comm_clone(comm, &own));
    struct file *file = memory_new(1, sizeof *file);
    *file = (struct file){.comm = own,
                          .mode = mode,
                          .view = bytes,
                          .etype = datatype_byte,
                          .filetype = datatype_byte,
                          .datarep = &datarep_native};
    list_init(&file->collectives);
    comm_lend(own, HANDLE_FILE, file, errhandler_for_files);
    enum status status = set_up(file, name, info);
    if (status == OK)
        *result = file;
    else
        file_free(file);
    return status;
}

enum status file_close(struct file *file)
{
    struct team *team = file_team(file);
    collectives_drain(file);
    bool deleting = file->mode & MODE_DELETE_ON_CLOSE;
    char *path = text_clone(file->storage.path);
    enum status synced = file->hints.sync_on_close ? storage_sync(&file->storage) : OK;
    enum status closed = storage_close(&file->storage);
    enum status status = accord(team, closed != OK ? closed : synced);
    if (deleting) {
        enum status deleted = team->rank == 0 ? storage_delete(path) : OK;
        status = accord(team, deleted != OK ? deleted : status);
    }
    free(path);
    return status;
}

static void release_view(struct file *file)
{
    view_release(&file->view);
    datatype_release(file->etype);
    datatype_release(file->filetype);
}

void file_free(struct file *file)
{
    if (file->storage.name)
        storage_close(&file->storage);
    if (file->shared.team)
        pointer_close(&file->shared);
    workspace_free(file->workspace);
    release_view(file);
    comm_free(file->comm);
    free(file);
}

enum status file_check_access(const struct file *file, bool writing)
{
    if (writing && file->mode & MODE_RDONLY)
        return fail(ERR_READ_ONLY, "\"%.300s\" was opened with MPI_MODE_RDONLY",
                    file->storage.name);
    if (!writing && file->mode & MODE_WRONLY)
        return fail(ERR_ACCESS, "\"%.300s\" was opened with MPI_MODE_WRONLY", file->storage.name);
    return OK;
}

enum status file_check_random(const struct file *file)
{
    if (file->mode & MODE_SEQUENTIAL)
        return fail(ERR_UNSUPPORTED_OPERATION,
                    "a file opened with MPI_MODE_SEQUENTIAL has only the shared pointer, which "
                    "cannot be moved");
    return OK;
}

static enum status check_resize(const struct file *file, int64_t size)
{
    if (size < 0)
        return fail(ERR_ARG, "the size is negative (%" PRId64 ")", size);
    TRY(file_check_random(file));
    return file_check_access(file, true);
}

enum status file_resize(struct file *file, int64_t size, bool reserve)
{
    struct team *team = file_team(file);
    collectives_drain(file);
    TRY(accord_on(team, check_resize(file, size), size, "the size"));
    if (team->rank != 0)
        return accord(team, OK);
    return accord(team, (reserve ? storage_reserve : storage_resize)(&file->storage, size));
}

enum status file_sync(struct file *file)
{
    collectives_drain(file);
    return accord(file_team(file), storage_sync(&file->storage));
}

enum status file_set_atomic(struct file *file, bool atomic)
{
    collectives_drain(file);
    enum status status = atomic ? storage_check_locks(&file->storage) : OK;
    TRY(accord_on(file_team(file), status, atomic, "the flag"));
    file->atomic = atomic;
    return OK;
}

/* Views and pointers */

enum status file_position_of(const struct file *file, int64_t etypes, int64_t *position)
{
    if (etypes < 0)
        return fail(ERR_ARG, "the offset is negative (%" PRId64 ")", etypes);
    if (__builtin_mul_overflow(etypes, file->view.unit, position))
        return fail(ERR_ARG, "the offset %" PRId64 " does not fit 63 bits of bytes", etypes);
    return OK;
}

enum status file_offset_of(const struct file *file, int64_t etypes, int64_t *offset)
{
    const struct view *view = &file->view;
    int64_t position;
    TRY(file_position_of(file, etypes, &position));
    if (position > 0 && position >= view->capacity)
        return fail(ERR_ARG, "the offset %" PRId64 " lies beyond the end of the view", etypes);
    *offset = view->capacity ? view_offset(view, position, NULL) : view->displacement;
    return OK;
}

/* Where the shared pointer stands once all ranks have come. */
static enum status find_current(struct file *file, int64_t *offset)
{
    int64_t position;
    TRY(file_take_turn(file, 0, &position));
    return file_offset_of(file, position / file->view.unit, offset);
}

static enum status make_view(struct file *file, const struct view_call *call, struct view *view)
{
    int64_t displacement = call->displacement;
    bool current = displacement == DISPLACEMENT_CURRENT;
    if (file->mode & MODE_SEQUENTIAL) {
        enum status found = find_current(file, &displacement);
        TRY(call->checked);
        TRY(found);
        if (!current)
            return fail(ERR_ARG, "with MPI_MODE_SEQUENTIAL, the displacement must be "
                                 "MPI_DISPLACEMENT_CURRENT");
    }
    TRY(call->checked);
    return view_init(view, displacement, call->stored_etype, call->stored_filetype,
                     !(file->mode & MODE_RDONLY));
}

enum status file_set_view(struct file *file, const struct view_call *call, const struct info *info)
{
    struct team *team = file_team(file);
    collectives_drain(file);
    struct view view = {.tile = datatype_byte};
    enum status status = make_view(file, call, &view);
    int name = status == OK ? (int)(agree_hash(call->datarep->name) & INT32_MAX) : 0;
    status = accord_on(team, status, name, "the data representation");
    if (status != OK) {
        view_release(&view);
        return status;
    }
    datatype_retain(call->etype);
    datatype_retain(call->filetype);
    release_view(file);
    file->view = view;
    file->etype = call->etype;
    file->filetype = call->filetype;
    file->datarep = call->datarep;
    file->position = 0;
    file_hints_apply(&file->hints, info, team->size);
    if (team->rank == 0)
        *file->shared.position = 0;
    return accord(team, OK);
}

static enum status seek(struct file *file, int64_t etypes, enum whence whence, int64_t *position)
{
    const struct view *view = &file->view;
    int64_t base = whence == FROM_CURRENT ? *position : 0;
    TRY(file_check_random(file));
    if (whence == FROM_END) {
        TRY(storage_size(&file->storage, &base));
        base = view_find(view, 0, view->capacity, base);
    } else if (whence != FROM_CURRENT && whence != FROM_START) {
        return fail(ERR_ARG, "`whence` is %d, and not MPI_SEEK_SET, _CUR or _END", whence);
    }
    if (__builtin_add_overflow(base / view->unit + (base % view->unit > 0), etypes, &etypes))
        return fail(ERR_ARG, "the new offset does not fit 63 bits");
    int64_t target;
    TRY(file_position_of(file, etypes, &target));
    *position = target;
    return OK;
}

enum status file_seek(struct file *file, int64_t etypes, enum whence whence)
{
    return seek(file, etypes, whence, &file->position);
}

enum status file_seek_shared(struct file *file, int64_t etypes, enum whence whence)
{
    struct team *team = file_team(file);
    collectives_drain(file);
    TRY(accord_on(team, OK, (int64_t)((uint64_t)etypes * 4 + whence), "the offset or `whence`"));
    if (team->rank != 0)
        return accord(team, OK);
    int64_t position = *file->shared.position;
    enum status status = seek(file, etypes, whence, &position);
    *file->shared.position = position;
    return accord(team, status);
}

enum status file_take_turn(struct file *file, int64_t bytes, int64_t *position)
{
    struct team *team = file_team(file);
    collectives_drain(file);
    int64_t *all = memory_new(team->size, sizeof *all), before = 0, total = 0, start = 0;
    enum status status = agree_allgather(team, &bytes, all, sizeof bytes);
    for (int rank = 0; rank < team->size; total += all[rank++])
        before = rank == team->rank ? total : before;
    free(all);
    TRY(status);
    if (team->rank == 0)
        start = atomic_fetch_add(file->shared.position, total);
    TRY(agree_broadcast(team, 0, &start, sizeof start));
    *position = start + before;
    return OK;
}
