/* The table through which collectives reach an executor for device memory, in a layer above. */
#pragma once

#include "coll/account.h"

struct queue;

struct executor {
    enum status (*init)(void); /* from coll_init */
    void (*finalize)(void);

    /* Is offered each blocking call whose `first` buffer, on either side, is on a device. `number`
     * counts the team's blocking calls from 0, alike on all ranks. Unless it sets `*served`, the
     * call goes on as on any other rank, staged through host memory. */
    enum status (*run)(const struct coll_call *call, const struct account *account, uint64_t number,
                       bool *served);

    /* While executor_questions is not 0, is called as each blocking call goes on to the host. */
    void (*answer)(void);

    /* A team is freed that has had a blocking call with a root. Such a call can end on this rank
     * before it has begun on another. */
    void (*retire)(uint64_t context);

    /* A team is freed that has a queue. */
    void (*retire_queue)(struct queue *queue);
};

/* Set before coll_init, if there is one. */
extern INTERNAL const struct executor *device_executor;
extern INTERNAL int executor_questions;

/* Whether this rank, of this process, has begun that blocking call on the team with this context.
 * False if there is no such team. May be called from the handler of a notice. */
bool coll_has_begun(uint64_t context, int rank, uint64_t number);

/* NULL unless that rank is of this process, and its team is alive and has had a collective. */
struct team *coll_find_team(uint64_t context, int rank);

/* How many calls of any form this rank has begun on such a team. */
uint64_t coll_calls_made(const struct team *team);

/* A blocking call that is not offered to the executor and takes no number, for its own use. */
enum status coll_run_on_host(const struct coll_call *call);

/* Counts a blocking call that is the executor's own, and returns its number. */
uint64_t coll_count_blocking_call(struct team *team);

/* Where the team keeps its queue of stream-ordered calls; at first NULL. */
struct queue **coll_queue_of(struct team *team);

/* Counts a stream-ordered call as it is submitted. */
struct account coll_count_queued(const struct coll_call *call);

/* Starts the team's stream-ordered call with this number, on the host. Such calls may start in any
 * order, and again once they have ended. */
enum status coll_start_queued(const struct coll_call *call, uint64_t number,
                              struct request **request);

/* Under PLAIT_DEBUG=info, prints each combination the first time that it is used. */
void coll_announce(enum coll_kind kind, const char *algorithm, const char *executor);
