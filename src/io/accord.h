/* How the ranks of a file come to the same end in a call that they all make. */
#pragma once

#include "base/status.h"
#include "coll/coll.h"
#include "pml/team.h"

/* Fails on all ranks if it has failed on one, with that rank's class and message. */
enum status accord(struct team *team, enum status mine);

/* The same, and ERR_NOT_SAME unless all give one `value`, of which `what` is the name. */
enum status accord_on(struct team *team, enum status mine, int64_t value, const char *what);

/* Replaces each number with the least that any rank has. */
struct coll_call accord_least(struct team *team, int64_t *numbers, int count);
