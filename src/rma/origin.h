/* Commands as an origin sends them. */
#pragma once

#include "rma/access.h"

/* The access has passed its checks, and its target's address is an offset. If `request` is NULL, a
 * failure is kept in the window. */
enum status origin_access(struct win *win, const struct access *access, struct request **request);

/* These three only ask. The answer has come when the target has nothing open. */
void origin_lock(struct win *win, int rank, enum lock_kind kind);
void origin_unlock(struct win *win, int rank);
void origin_flush(struct win *win, int rank);

/* Waits until the target has nothing open. */
enum status origin_wait(struct win *win, int rank);
