/* PLAIT_CHECK: all ranks compare their statements of a call before it runs. */
#pragma once

#include "coll/account.h"

/* Starts an exchange that no call of the program can meet, and that takes no number. */
typedef enum status check_exchange(const struct coll_call *call, struct request **request);

/* Starts comparing. If all agree, `gated` is then started, unless it is NULL; it is a persistent
 * request that this takes over. `*request` ends with the mismatch, or else as `gated` does. */
enum status check_start(const struct coll_call *call, const struct account *account,
                        check_exchange *exchange, struct request *gated, struct request **request);
