#include "profile/totals.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "profile/talk.h"

/* A program uses few kinds of call, and visits.c remembers the answers. */
int total_find(struct total_list *list, const char *name)
{
    for (int i = 0; i < list->count; i++)
        if (strncmp(list->at[i].name, name, NAME_BYTES) == 0)
            return i;
    list->at = memory_resize(list->at, list->count + 1, sizeof *list->at);
    list->at[list->count] = (struct total){0};
    APPEND(list->at[list->count].name, "%.*s", NAME_BYTES, name);
    return list->count++;
}

enum status totals_tell(struct team *team, const struct totals *totals)
{
    TRY(tell(team, 0, totals, sizeof *totals));
    TRY(tell(team, 0, totals->calls.at, totals->calls.count * sizeof(struct total)));
    TRY(tell(team, 0, totals->transports.at, totals->transports.count * sizeof(struct total)));
    return tell(team, 0, totals->waits, totals->wait_count * sizeof *totals->waits);
}

enum status totals_hear(struct team *team, int rank, struct totals *totals)
{
    struct totals heard;
    *totals = (struct totals){0};
    TRY(hear(team, rank, &heard, sizeof heard));
    *totals = heard;
    totals->calls.at = memory_new(heard.calls.count, sizeof(struct total));
    totals->transports.at = memory_new(heard.transports.count, sizeof(struct total));
    totals->waits = memory_new(heard.wait_count, sizeof *heard.waits);
    TRY(hear(team, rank, totals->calls.at, heard.calls.count * sizeof(struct total)));
    TRY(hear(team, rank, totals->transports.at, heard.transports.count * sizeof(struct total)));
    return hear(team, rank, totals->waits, heard.wait_count * sizeof *heard.waits);
}

void totals_free(struct totals *totals)
{
    free(totals->calls.at);
    free(totals->transports.at);
    free(totals->waits);
    *totals = (struct totals){0};
}
