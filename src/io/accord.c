#include "io/accord.h"

#include <stdio.h>

#include "comm/agree.h"

struct coll_call accord_least(struct team *team, int64_t *numbers, int count)
{
    struct buffer buffer = {(char *)numbers, count, datatype_int64, MEMORY_HOST};
    return (struct coll_call){.kind = COLL_ALLREDUCE,
                              .team = team,
                              .send.first = buffer,
                              .recv.first = buffer,
                              .in_place = true,
                              .op = op_min};
}

enum status accord_on(struct team *team, enum status mine, int64_t value, const char *what)
{
    struct {
        enum status status;
        char message[512];
    } failure = {.status = mine};
    if (mine != OK)
        snprintf(failure.message, sizeof failure.message, "%s", status_message());

    int64_t least[] = {mine != OK ? team->rank : team->size, value, ~value};
    struct coll_call call = accord_least(team, least, COUNT_OF(least));
    TRY(coll_run(&call));
    int culprit = (int)least[0];
    if (culprit == team->size)
        return least[1] == ~least[2] ? OK : fail(ERR_NOT_SAME, "the ranks differ in %s", what);

    TRY(agree_broadcast(team, culprit, &failure, sizeof failure));
    if (culprit == team->rank)
        return fail(failure.status, "%s", failure.message);
    return fail(failure.status, "on rank %d: %s", culprit, failure.message);
}

enum status accord(struct team *team, enum status mine)
{
    return accord_on(team, mine, 0, "nothing");
}
