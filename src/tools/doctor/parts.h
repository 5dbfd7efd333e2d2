/* What the files of `plait doctor` share.
 *
 * Each rank first examines itself, or its host, and writes notes. They travel through the launcher
 * to rank 0, which prints them: so far nothing needs MPI_Init or a network to work. Only then, and
 * only if nothing is in error, do the ranks try MPI. */
#pragma once

#include <stdio.h>

#include "btl/ofi/card.h"
#include "gpu/nvml.h"

/* A warning is of something that makes jobs slower, and an error of something that ends them. */
enum level { LEVEL_OK, LEVEL_NOTE, LEVEL_WARNING, LEVEL_ERROR, LEVELS };

/* In the order of the report. */
enum topic {
    TOPIC_VERSIONS,
    TOPIC_SETTINGS,
    TOPIC_LAUNCHER,
    TOPIC_NETWORK,
    TOPIC_MEMORY,
    TOPIC_GPUS,
    TOPIC_RESULTS,
    TOPIC_LINKS,
    TOPICS
};

/* notes.c: this rank's notes. */

struct note {
    enum level level;
    enum topic topic;
    /* A finding has a text and a remedy, which may be empty. A fact has a name and a value, and is
     * a finding at its level if another rank gives another value. */
    bool is_fact;
    const char *text, *detail;
};

void note_finding(enum level level, enum topic topic, const char *remedy, const char *format, ...)
    PRINTF(4, 5);
void note_fact(enum level level, enum topic topic, const char *name, const char *format, ...)
    PRINTF(4, 5);

#define note_ok(topic, ...) note_finding(LEVEL_OK, topic, "", __VA_ARGS__)

struct notes {
    char *data;
    size_t bytes;
};

/* Those so far, followed by the card if there is one. The caller frees the data. */
struct notes notes_take(const struct card *card);

/* Takes the first note off `rest`. After the last, `rest` is the card. */
bool notes_next(struct notes *rest, struct note *note);

/* report.c: on rank 0. */

/* Takes in what a rank has noted, and returns its card. WHOLE_JOB's findings name no host. */
struct notes report_add(int rank, struct notes notes);

/* Compares the facts, prints what has been added since the last time, and returns the worst level
 * so far. */
enum level report_print(void);
void report_conclude(void);

int count_hosts(void);

/* The examinations. */

/* Loads the parameters, with their defaults in place of bad values. */
void examine_settings(void);
void examine_slurm(void);

/* On one rank of each host. `card` has no rails if there is no transport. */
void examine_network(struct card *card);

/* On rank 0: whether its host and that of `rank` have a network in common. */
void examine_route(const struct card *ours, int rank, struct notes their_card);

/* The bytes a second that the card's best NIC should carry at the least; 0 if unknown. */
double network_floor(const struct card *card);

/* Returns whether this rank can use a GPU. */
bool examine_gpus(void);

/* peers.c, only in a build with CUDA. `gpus` are those that NVML knows. */
void examine_peer_access(int visible, const struct host_gpu *gpus, int count);
void examine_ipc(void);

/* The process that examine_ipc starts, as `plait doctor IMPORT_OPTION`. Returns its status. */
#define IMPORT_OPTION "--import-ipc-handle"
int import_ipc_handle(void);

/* traffic.c: on all ranks, between MPI_Init and MPI_Finalize. Rank 0 takes the notes. */
void examine_results(bool on_gpus);
void examine_links(bool on_gpus, double floor);

/* child.c */

/* Runs a program with this input, for up to half a minute. `*output` is what it printed on both
 * streams, for the caller to free. Fails, with `*output` NULL, if it did not come to an exit. */
enum status child_run(char *const argv[], const void *input, size_t bytes, char **output,
                      int *exit_status);
