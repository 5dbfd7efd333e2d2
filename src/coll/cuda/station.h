/* What a process needs to run the kernel: a link to each neighbour, scratch, and a flag that
 * aborts. A station runs one kernel at a time, and two stations run the calls that they share in
 * the same order. All blocking calls use one station, and each team's stream-ordered calls another.
 */
#pragma once

#include "coll/cuda/link.h"
#include "coll/cuda/survey.h"

/* Starts out as zeroes. Each part is made when it is first needed, and lasts until the close. */
struct station {
    struct gpu_context *context;
    CUstream stream;
    struct pinned abort_flag;
    CUdeviceptr scratch;
    int link_count;
    struct gpu_link **links;
    bool of_one_team; /* whose ranks may share a peer */
    unsigned restarts;
    bool flying; /* a blocking call's kernel is under way */
    bool broken; /* a kernel or a connection ended early, and left the links out of step */
};

/* connect.c */

struct needs {
    uint64_t ranks; /* a bit for each that needs a link */
    bool scratch;
};

static inline struct needs station_needs(const struct program *program)
{
    return (struct needs){program_neighbours(program), program->uses_scratch};
}

/* To the peer that has this rank; NULL if there is none. */
struct gpu_link *station_link(const struct station *station, int peer, int rank);

bool station_is_ready(const struct station *station, const struct survey *survey,
                      struct needs needs);

/* Collective, in rounds of the ballot. Declines if some rank could not get ready. */
enum status station_connect(struct station *station, struct gpu_context *context,
                            struct ballot *ballot, const struct survey *survey, struct needs needs);

/* Ends every wait of its kernels, now and later. */
void station_abort(struct station *station);

/* Its kernels have ended. Gives up all links, which mends a broken station. */
void station_restart(struct station *station);

/* Gives up the link to a peer that has given up its end, by a restart. */
void station_drop_stale(struct station *station, int peer, unsigned peer_restarts);

/* Its kernels have ended. Drops the lock; gpu_links_reap does the rest. */
void station_close(struct station *station);

/* flight.c */

/* The proxies that a kernel needs. */
struct crew {
    unsigned channels;
    int count;
    struct proxy *proxies[KERNEL_MAX_LINKS];
};

/* One launch. */
struct flight {
    struct launch_shape shape;
    struct crew crew;
    struct kernel_work work;
};

/* The station must be ready for the program. */
void flight_plan(struct flight *flight, const struct station *station, const struct coll_call *call,
                 const struct intent *intent, const struct program *program,
                 const struct device_plan *plan);

/* Needs the context entered, and not the lock. */
enum status flight_launch(struct flight *flight, const struct gpu_context *context,
                          CUstream stream);

/* Sets `*sending` if a slot that the kernel has filled has yet to leave. */
enum status crew_pump(const struct crew *crew, bool *sending);

/* Launches it, and makes progress until it has ended and all that it sent has left. */
enum status flight_run(struct flight *flight, struct station *station, struct ballot *ballot);
