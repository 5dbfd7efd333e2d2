/* Lists of hosts and their slots, as users and Slurm write them. */
#pragma once

#include <stddef.h>

#include "base/status.h"

struct host {
    char *name;
    int slots; /* 0 if the list did not say */
    int most;  /* a limit on ranks, or 0 */
};

/* In the order written; a name may stand more than once. A zeroed list is empty. Each function
 * below appends to one. */
struct hostlist {
    struct host *at;
    int count;
};

enum status hostlist_add(struct hostlist *list, const char *name, int slots);

/* "a:4,b,node[01-16]:2" */
enum status hostlist_parse(struct hostlist *list, const char *text);

/* A host file: see docs/running.md. An error starts with its line number. */
enum status hostlist_parse_file(struct hostlist *list, const char *text, size_t bytes);
enum status hostlist_read(struct hostlist *list, const char *path);

/* Slurm's "n[1-3],m" with its counts, "4(x3),2". */
enum status hostlist_parse_slurm(struct hostlist *list, const char *nodes, const char *counts);

void hostlist_free(struct hostlist *list);
