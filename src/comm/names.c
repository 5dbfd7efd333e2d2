#include "comm/names.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/param.h"
#include "comm/agree.h"
#include "comm/info.h"

enum { LONGEST_PORT = KiB, PATH_ROOM = PATH_MAX + 32 };

static struct info *published;

/* The file is named by a hash, so any text can be a name. */
static enum status find_file(const char *service, char path[PATH_ROOM])
{
    const char *home = getenv("HOME");
    bool chosen = *params.names_folder;
    if (!chosen && !(home && *home))
        return fail(ERR_SERVICE, "neither HOME nor PLAIT_NAMES_FOLDER says where names are kept");
    snprintf(path, PATH_ROOM, "%.*s%s/%016" PRIx64, PATH_MAX - 32,
             chosen ? params.names_folder : home, chosen ? "" : "/.plait/names",
             agree_hash(service));
    return OK;
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

enum status name_publish(const char *service, const char *port)
{
    char path[PATH_ROOM], draft[PATH_ROOM + 8];
    size_t length = strlen(port);
    if (length >= LONGEST_PORT)
        return fail(ERR_PORT, "the port's name is longer than %d characters", LONGEST_PORT - 1);
    TRY(find_file(service, path));
    make_folders(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    bool written = file >= 0 && write(file, port, length) == (ssize_t)length;
    if (file < 0 || close(file) != 0 || !written || rename(draft, path) != 0) {
        enum status status = fail(ERR_SERVICE, "cannot write %s: %m. Set PLAIT_NAMES_FOLDER", path);
        unlink(draft);
        return status;
    }
    published = published ?: info_new();
    info_set(published, service, port);
    return OK;
}

enum status name_look_up(const char *service, char *port, size_t room)
{
    char path[PATH_ROOM];
    TRY(find_file(service, path));
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return fail(ERR_NAME, "no service '%.200s' is published in %.*s", service,
                    (int)(strrchr(path, '/') - path), path);
    ssize_t got = file < 0 ? -1 : read(file, port, room - 1);
    enum status status = got < 0 ? fail(ERR_NAME, "cannot read %s: %m", path) : OK;
    port[MAX(got, 0)] = '\0';
    if (file >= 0)
        close(file);
    return status;
}

enum status name_unpublish(const char *service, const char *port)
{
    char path[PATH_ROOM], present[LONGEST_PORT];
    bool is_there = name_look_up(service, present, sizeof present) == OK && !strcmp(present, port);
    const char *ours = info_get(published, service);
    if (!is_there && !(ours && !strcmp(ours, port))) /* another may have replaced ours */
        return fail(ERR_SERVICE, "the service '%.200s' is not published with this port", service);
    if (is_there && find_file(service, path) == OK)
        unlink(path);
    if (ours)
        info_delete(published, service);
    return OK;
}

void names_withdraw(void)
{
    while (published && published->count)
        (void)name_unpublish(published->entries->key, published->entries->value);
    info_free(published);
    published = NULL;
}
