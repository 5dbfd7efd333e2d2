#include "boot/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

/* Claims are locks on the bytes of one file in the PMIx server's folder: the kernel releases them
 * when a process ends, and children do not inherit them. */
enum { LAST_WORD_BYTE, FIRST_RANK_BYTE };

static int claims = -1;
static char claims_path[PATH_MAX];

static bool lock_byte(int command, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(claims, command, &lock) == 0;
}

static int try_claim(void)
{
    const char *space = getenv("PMIX_NAMESPACE"), *number = getenv("PMIX_RANK");
    const char *folder = getenv("PMIX_SERVER_TMPDIR");
    if (!space || !number)
        return -1;
    int rank = atoi(number);
    if (!folder)
        return rank;
    snprintf(claims_path, sizeof claims_path, "%s/%s.claims", folder, space);
    claims = open(claims_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    /* Where locks are not to be had, the environment is believed. */
    if (lock_byte(F_SETLK, FIRST_RANK_BYTE + rank) || (errno != EAGAIN && errno != EACCES))
        return rank;
    close(claims);
    claims = -1;
    return -1;
}

int claim_rank(void)
{
    static bool tried;
    static int rank;
    if (!tried)
        rank = try_claim();
    tried = true;
    return rank;
}

bool claim_topic(const char *topic)
{
    if (claims < 0)
        return true;
    char *path = text_format("%s.%s", claims_path, topic);
    bool first = mkdir(path, 0700) == 0 || errno != EEXIST;
    free(path);
    return first;
}

void claim_last_word(const char *message)
{
    /* The others wait here: were they to exit, the launcher could end us before we had printed. */
    bool locked = lock_byte(F_SETLKW, LAST_WORD_BYTE);
    if (locked && lseek(claims, 0, SEEK_END) > 0)
        return;
    log_warn("%s", message);
    if (locked && ftruncate(claims, 1) != 0)
        log_trace("other ranks may repeat this message");
}
