#include "io/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"

/* Makes a system call without the runtime lock, again if a signal interrupts it. Gives its errno,
 * or 0. */
#define UNLOCKED(call)                                         \
    __extension__({                                            \
        runtime_unlock();                                      \
        int error_ = TEMP_FAILURE_RETRY(call) < 0 ? errno : 0; \
        runtime_lock();                                        \
        error_;                                                \
    })

static enum status class_of(int error)
{
    switch (error) {
    case ENOENT:
        return ERR_NO_SUCH_FILE;
    case EEXIST:
        return ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
        return ERR_ACCESS;
    case EROFS:
        return ERR_READ_ONLY;
    case ENOSPC:
        return ERR_NO_SPACE;
    case EDQUOT:
        return ERR_QUOTA;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
        return ERR_BAD_FILE;
    case EBUSY:
    case ETXTBSY:
        return ERR_FILE_IN_USE;
    case ENOMEM:
        return ERR_NO_MEM;
    default:
        return ERR_IO;
    }
}

enum status storage_failure(const char *name, const char *verb, int error)
{
    return error ? fail(class_of(error), "cannot %s \"%.300s\": %s", verb, name, strerror(error))
                 : OK;
}

/* Programs written for ROMIO may name a driver, as in "ufs:/scratch/data". */
static const char *without_driver(const char *name)
{
    static const char *const drivers[] = {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:"};
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (!strncmp(name, drivers[i], strlen(drivers[i])))
            return name + strlen(drivers[i]);
    return name;
}

static char *absolute(const char *path)
{
    char *directory = *path == '/' ? NULL : getcwd(NULL, 0);
    char *whole = directory ? text_format("%s/%s", directory, path) : text_clone(path);
    free(directory);
    return whole;
}

enum status storage_open(struct storage *storage, const char *name, int flags, int permissions)
{
    const char *path = without_driver(name);
    if (!*path)
        return fail(ERR_BAD_FILE, "the file name is empty");
    int fd;
    int error = UNLOCKED(fd = open(path, flags | O_CLOEXEC | O_NOCTTY, permissions));
    if (error)
        return storage_failure(name, "open", error);
    struct stat facts;
    if (fstat(fd, &facts) == 0 && S_ISDIR(facts.st_mode)) {
        close(fd);
        return storage_failure(name, "open", EISDIR);
    }
    *storage = (struct storage){fd, text_clone(name), absolute(path), PTHREAD_MUTEX_INITIALIZER};
    return OK;
}

/* A network file system may report only now that earlier writes found no room. */
enum status storage_close(struct storage *storage)
{
    runtime_unlock();
    int error = close(storage->fd) < 0 && errno != EINTR ? errno : 0;
    runtime_lock();
    enum status status = storage_failure(storage->name, "close", error);
    free(storage->name);
    free(storage->path);
    storage->name = storage->path = NULL;
    return status;
}

enum status storage_delete(const char *name)
{
    return storage_failure(name, "delete", UNLOCKED(unlink(without_driver(name))));
}

int storage_move(const struct storage *storage, bool writing, int64_t offset, char *data,
                 int64_t bytes, int64_t *moved)
{
    for (*moved = 0; *moved < bytes;) {
        char *rest = data + *moved;
        ssize_t done;
        int error =
            writing ? UNLOCKED(done = pwrite(storage->fd, rest, bytes - *moved, offset + *moved))
                    : UNLOCKED(done = pread(storage->fd, rest, bytes - *moved, offset + *moved));
        if (error || done == 0)
            return !error && writing ? EIO : error;
        *moved += done;
    }
    return 0;
}

enum status storage_size(const struct storage *storage, int64_t *size)
{
    struct stat facts;
    if (fstat(storage->fd, &facts) < 0)
        return storage_failure(storage->name, "find the size of", errno);
    *size = facts.st_size;
    return OK;
}

enum status storage_resize(const struct storage *storage, int64_t size)
{
    return storage_failure(storage->name, "resize", UNLOCKED(ftruncate(storage->fd, size)));
}

enum status storage_reserve(const struct storage *storage, int64_t size)
{
    int error = size ? UNLOCKED((errno = posix_fallocate(storage->fd, 0, size)) ? -1 : 0) : 0;
    return storage_failure(storage->name, "reserve space for", error);
}

static int set_lock(const struct storage *storage, short type, int64_t offset, int64_t bytes)
{
    struct flock range = {.l_type = type, .l_start = offset, .l_len = bytes};
    return UNLOCKED(fcntl(storage->fd, F_OFD_SETLKW, &range));
}

/* An NFS client trusts its cache until it takes a lock. No access reaches this byte. */
static void refresh_cache(const struct storage *storage)
{
    struct statfs system;
    if (fstatfs(storage->fd, &system) < 0 || system.f_type != NFS_SUPER_MAGIC)
        return;
    if (set_lock(storage, F_RDLCK, INT64_MAX, 1) == 0)
        set_lock(storage, F_UNLCK, INT64_MAX, 1);
}

enum status storage_sync(const struct storage *storage)
{
    int error = UNLOCKED(fsync(storage->fd));
    refresh_cache(storage);
    return error == EINVAL ? OK /* such as /dev/null */
                           : storage_failure(storage->name, "synchronize", error);
}

enum status storage_check_locks(const struct storage *storage)
{
    struct flock range = {.l_type = F_RDLCK, .l_len = 1};
    if (fcntl(storage->fd, F_OFD_GETLK, &range) < 0)
        return fail(ERR_UNSUPPORTED_OPERATION,
                    "atomic mode needs locks, which the file system of \"%.300s\" refuses (%m): "
                    "mount it with them",
                    storage->name);
    return OK;
}

int storage_lock(struct storage *storage, bool writing, int64_t low, int64_t high)
{
    runtime_unlock();
    pthread_mutex_lock(&storage->mutex);
    runtime_lock();
    int error = set_lock(storage, writing ? F_WRLCK : F_RDLCK, low, high - low);
    if (error)
        pthread_mutex_unlock(&storage->mutex);
    return error;
}

void storage_unlock(struct storage *storage)
{
    set_lock(storage, F_UNLCK, 0, 0);
    pthread_mutex_unlock(&storage->mutex);
}
