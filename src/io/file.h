/* A file that a team has opened. Calls that take a `struct info` or change the file are collective,
 * and fail on all ranks or on none. */
#pragma once

#include "comm/comm.h"
#include "io/datarep.h"
#include "io/hints.h"
#include "io/pointer.h"
#include "io/storage.h"
#include "io/view.h"

/* The values are the MPI ABI's. */
enum {
    MODE_APPEND = 1,
    MODE_CREATE = 2,
    MODE_DELETE_ON_CLOSE = 4,
    MODE_EXCL = 8,
    MODE_RDONLY = 16,
    MODE_RDWR = 32,
    MODE_SEQUENTIAL = 64,
    MODE_UNIQUE_OPEN = 128,
    MODE_WRONLY = 256,
};
enum whence { FROM_CURRENT = 401, FROM_END = 402, FROM_START = 403 };
enum { DISPLACEMENT_CURRENT = -1 };

struct file {
    struct comm *comm; /* see comm_lend */
    struct storage storage;
    int mode;
    bool atomic;
    bool on_one_host;
    struct file_hints hints;

    struct view view;
    struct datatype *etype, *filetype; /* as the user gave them; retained */
    struct datarep *datarep;
    int64_t position; /* the individual pointer */
    struct shared_pointer shared;

    struct list collectives;     /* accesses that have started; only the first is at work */
    struct workspace *workspace; /* theirs, kept from one to the next */
    struct request *split;       /* between a split collective's begin and its end */
    int split_kind;
};

static inline struct team *file_team(const struct file *file)
{
    return &file->comm->team;
}

enum status file_open(struct comm *comm, const char *name, int mode, const struct info *info,
                      struct file **result);

/* After the first, whether it fails or not, the file is good only for the second. */
enum status file_close(struct file *file);
void file_free(struct file *file);

enum status file_check_access(const struct file *file, bool writing);

/* Fails if the file is for sequential access only. */
enum status file_check_random(const struct file *file);

/* `reserve`: allocates the space, and never shortens the file. */
enum status file_resize(struct file *file, int64_t size, bool reserve);
enum status file_sync(struct file *file);
enum status file_set_atomic(struct file *file, bool atomic);

/* If `checked` is a failure, all ranks fail with it, and nothing else here is read. */
struct view_call {
    enum status checked;
    int64_t displacement;
    struct datatype *etype, *filetype;
    struct datatype *stored_etype, *stored_filetype; /* as they lie in the file */
    struct datarep *datarep;
};
enum status file_set_view(struct file *file, const struct view_call *call, const struct info *info);

/* These count in etypes. */
enum status file_position_of(const struct file *file, int64_t etypes, int64_t *position);
enum status file_offset_of(const struct file *file, int64_t etypes, int64_t *offset);
enum status file_seek(struct file *file, int64_t etypes, enum whence whence);
enum status file_seek_shared(struct file *file, int64_t etypes, enum whence whence);

/* Collective: moves the shared pointer past the `bytes` of each rank in turn. */
enum status file_take_turn(struct file *file, int64_t bytes, int64_t *position);
