/* The operating system's file. Calls that may wait for a disk drop the runtime lock meanwhile. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

struct storage {
    int fd;
    char *name;            /* as the user gave it */
    char *path;            /* absolute, since the program may change its directory */
    pthread_mutex_t mutex; /* a lock on a range does not keep this process's own threads apart */
};

/* The class and the message for an errno. `verb` is such as "write". */
enum status storage_failure(const char *name, const char *verb, int error);

/* `flags` and `permissions` are those of open(2). */
enum status storage_open(struct storage *storage, const char *name, int flags, int permissions);
enum status storage_close(struct storage *storage);
enum status storage_delete(const char *name);

/* Sets `*moved` in any case; only a failure or the end of the file makes it less than `bytes`.
 * Returns an errno, or 0. */
int storage_move(const struct storage *storage, bool writing, int64_t offset, char *data,
                 int64_t bytes, int64_t *moved);

enum status storage_size(const struct storage *storage, int64_t *size);
enum status storage_resize(const struct storage *storage, int64_t size);
enum status storage_reserve(const struct storage *storage, int64_t size);

/* Sends this process's writes to the device, and makes those of other hosts visible. */
enum status storage_sync(const struct storage *storage);

/* The file system's locks, which end with their process. A holder never waits for another rank. */
enum status storage_check_locks(const struct storage *storage);
int storage_lock(struct storage *storage, bool writing, int64_t low, int64_t high);
void storage_unlock(struct storage *storage);
