/* Communicators with processes outside the job. Each call is collective over `comm`, and reads its
 * first argument only on the root. */
#pragma once

#include "comm/comm.h"
#include "comm/info.h"

enum status comm_accept(const char *port, struct comm *comm, int root, struct comm **result);
enum status comm_connect(const char *port, const struct info *info, struct comm *comm, int root,
                         struct comm **result);
enum status comm_join_over_socket(int fd, struct comm **result);

struct offspring {
    const char *command;
    char *const *arguments; /* up to a NULL; or NULL */
    int count;
    const struct info *hints;
};

struct brood {
    enum status status; /* of the root's checks, with a message recorded */
    const struct offspring *kinds;
    int count;
};

/* The root runs an mpirun, whose job connects to it. The root's process does not end before that.
 */
enum status comm_spawn(const struct brood *brood, struct comm *comm, int root,
                       struct comm **result);

/* Collective over the world of a new job. NULL unless that was spawned. */
enum status comm_find_parent(struct comm **parent);
