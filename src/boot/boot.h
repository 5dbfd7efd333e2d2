/* Who this process is, who its peers are, and the exchange of their addresses. A peer is named by
 * its rank in the job, unless it is one of strangers.h. Without a launcher, the process is a job of
 * one rank. */
#pragma once

#include <stdbool.h>

#include "base/status.h"
#include "boot/strangers.h"

enum { JOB_SECRET_BYTES = 24 };

extern INTERNAL struct job {
    int rank, size;
    int app;           /* which of mpirun's programs this is, from 0 */
    int universe_size; /* how many ranks there is room for */
    bool survives;     /* mpirun --with-ft: the job goes on when a rank is lost */
    int local_rank, local_size;
    const int *local_peers; /* the ranks on this host, ascending */
    const char *host;
    /* Unique to the job. When the job ends, however it ends, mpirun removes each file in /dev/shm
     * whose name starts with this. */
    const char *name;
    /* Random too, but others may learn it. 0 before boot_exchange. */
    uint64_t key;
    bool is_running; /* from boot_exchange to boot_finalize */
    bool foreign_launcher;

    /* Random, the same in all ranks and known to nobody else. Set by boot_exchange. */
    unsigned char secret[JOB_SECRET_BYTES];
} job;

/* Fills `job`, and makes log lines and die() name this rank. */
enum status boot_init(void);
/* boot_init may follow again. If strangers are welcome, the ranks' addresses and hosts stay known.
 */
void boot_finalize(void);

/* Unless there has been a job, fills only job.host and job.rank, which a later one keeps. */
void boot_init_without_job(void);

/* Publishes `data`; peers can get it once they and we have passed boot_exchange, which is called
 * once, after every put. */
enum status boot_put(const char *key, const void *data, size_t bytes);
enum status boot_exchange(void);

/* The caller frees `*data`. Fails at once if `peer` did not publish `key`. */
enum status boot_get(int peer, const char *key, void **data, size_t *bytes);

/* The place of `peer` in job.local_peers, or -1 if it is on another host or a stranger. */
int boot_local_rank(int peer);

/* For a rank of the job: the lowest on its host. */
int boot_host_leader(int peer);

/* Not negative, and equal for two members of a team when they share a host. */
int boot_host_label(int peer, bool among_strangers);
const char *boot_host_name(int peer);
bool boot_shares_host(int peer);

/* Says that no other rank's start-up waits for this one, so that from now on it may be lost. */
void boot_ready(void);

/* Calls `done`, perhaps on another thread, once all ranks have called this or are lost. */
enum status boot_barrier(void (*done)(void));

/* The path of the job's file with this name in the launcher's folder on this host, or NULL if there
 * is no such folder. The caller frees it. */
char *boot_host_file(const char *file);

/* From now on a crash is reported: see record/crash.h. */
void boot_watch_crashes(void);

/* Prints `message`, unless the job has printed one on this `topic`, which is a short word. Under
 * another launcher than mpirun, that holds for each host. Any thread may call this. */
void boot_warn(const char *topic, const char *message);

/* Ends the whole job with this exit code. `message` is printed once, with this rank and its host,
 * however many ranks abort. Works before boot_init and after boot_finalize too. */
_Noreturn void boot_abort(int exit_code, const char *message);
