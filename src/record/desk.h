/* A desk: a Unix socket at which mpirun and each of its daemons answer their own user with a census
 * of the whole job. Its name is in their record. A question is one byte: whether to stamp. */
#pragma once

#include "record/census.h"

/* Adds this host's ranks and then, if some are missing, what a launcher's desk answers in time. */
void census_take(struct census *census, bool stamps);

/* The socket does not block. */
enum status desk_open(int *desk, struct socket_name *name);

/* A connection on which our own user has asked, or -1. */
int desk_accept(int desk, bool *stamps);

/* Sends views and closes the connection, which may be of any kind. Gives up on one that takes
 * nothing for a second. */
void desk_answer(int connection, const void *packed, size_t bytes);

/* What has come so far of an answer. */
struct answer {
    char *bytes;
    size_t length, room;
};

/* Reads what is there now. Returns false at the end. */
bool answer_read(struct answer *answer, int connection);

/* Reads until the end, or until the clock reaches `deadline`. */
void answer_await(struct answer *answer, int connection, int64_t deadline);

/* A host has this long to give its views. `plait status` is to end within two seconds. */
enum { ROLL_CALL_TIME = SECOND };
