#include "record/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

#if defined(__x86_64__)
enum { LARGEST_PAGE = 4 * KiB };
#else
enum { LARGEST_PAGE = 64 * KiB };
#endif

/* The file is mapped over the variable, which so keeps its address: calls need not load a pointer,
 * and the one that opens the record can go on writing it. Hence it has whole pages to itself. */
static _Alignas(LARGEST_PAGE) union {
    struct record record;
    char bytes[(sizeof(struct record) + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE];
} pages;
/* Aligned too, or else ASan may put a red zone after it. */
extern _Alignas(LARGEST_PAGE) struct record record __attribute__((alias("pages")));

static int file = -1;

enum status record_open(const struct identity *is)
{
    const char *slurm_job = getenv("SLURM_JOB_ID");
    record.is = *is;
    record.is.layout = RECORD_LAYOUT;
    record.is.pid = getpid();
    snprintf(record.is.program, sizeof record.is.program, "%s", program_invocation_short_name);
    snprintf(record.is.slurm_job, sizeof record.is.slurm_job, "%s", slurm_job ? slurm_job : "");
    file = memfd_create(RECORD_FILE, MFD_CLOEXEC);
    if (file >= 0 && write(file, &pages, sizeof pages) == sizeof pages &&
        mmap(&pages, sizeof pages, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) !=
            MAP_FAILED)
        return OK;
    enum status status = fail(ERR_OTHER, "cannot make a memfd for the record of calls: %m");
    record_close();
    return status;
}

void record_close(void)
{
    if (file >= 0)
        close(file);
    file = -1;
}

int record_file(void)
{
    return file;
}

const struct call *record_open_call(const struct record *of)
{
    for (uint64_t age = 1; age <= MIN(of->call_count, RECORD_CALLS); age++) {
        const struct call *call = record_call(of, age);
        if (!call->returned)
            return call;
    }
    return NULL;
}

const struct call *record_last_call(const struct record *of)
{
    return of->call_count ? record_call(of, 1) : NULL;
}

uint64_t record_progress(const struct record *of)
{
    uint64_t progress = of->call_count - of->vain_calls + of->packets + of->device.steps;
    for (int i = 0; i < RECORD_WAITS; i++)
        progress += of->waiting[i].epoch;
    return progress;
}

static void add_team(struct call_text *to, const struct record *of, uint64_t context)
{
    for (int i = 0; i < RECORD_TEAM_NAMES; i++) {
        const struct team_name *entry = &of->team_names[i];
        if (entry->context == context && *entry->name) {
            APPEND(to->text, "%.*s", (int)sizeof entry->name, entry->name);
            return;
        }
    }
    APPEND(to->text, "communicator %" PRIx64, context);
}

struct call_text record_call_text(const struct record *of, const struct call *call)
{
    enum { ANY_PEER = -1, ANY_TAG = -2, NO_PEER = -3 }; /* as the MPI ABI has them */
    struct call_text out = {""};
    APPEND(out.text, "%.*s", (int)sizeof call->name, call->name);
    if (call->traits & CALL_NUMBERED)
        APPEND(out.text, " #%" PRIu32, (uint32_t)call->tag);
    if (call->traits & (CALL_TO | CALL_FROM)) {
        APPEND(out.text, call->traits & CALL_TO ? " to " : " from ");
        if (call->peer == ANY_PEER || call->peer == NO_PEER)
            APPEND(out.text, call->peer == ANY_PEER ? "any rank" : "no rank");
        else
            APPEND(out.text, "%d", call->peer);
    }
    if (call->traits & CALL_ROOT && call->peer >= 0)
        APPEND(out.text, " with root %d", call->peer);
    if (call->traits & CALL_TAGGED && call->tag != ANY_TAG)
        APPEND(out.text, " with tag %d", call->tag);
    if (call->traits & CALL_ON_TEAM) {
        APPEND(out.text, " on ");
        add_team(&out, of, call->context);
    }
    for (char *at = out.text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    return out;
}
