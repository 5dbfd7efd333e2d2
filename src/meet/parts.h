/* What the files of this folder share.
 *
 * A meeting is a few rounds. In each, every guest says something, and the host sends all of it to
 * everyone. */
#pragma once

#include "meet/meet.h"

#define INVITATION_MAGIC UINT64_C(0x0176697469616c70) /* the last byte counts versions */

enum { MEETING_ROUNDS = 3, MOST_GUESTS = 1 << 16 };

enum remark_kind {
    REMARK_SAID,    /* from a guest */
    REMARK_ALL,     /* from the host: for each rank a 64-bit length and its bytes, padded to 8 */
    REMARK_WAITING, /* from the host: the first rank that is there, and a text of those missing */
    REMARK_FAILED,  /* either way: a text */
};

/* A note on a meeting's line. Its body follows it. */
struct remark {
    int32_t kind, rank, size, unused;
};

void remark_send(struct line *const *lines, int count, struct remark remark, const void *body,
                 size_t bytes);

/* host.c */
void hosts_tick(void);

/* lifeline.c */
void lifelines_init(void);
void lifelines_exit(int status);
