/* Collective accesses. Each is a chain of steps: a step starts messages, and the next runs when
 * they are done. Those of one file run one after another, so that all ranks start their messages in
 * the same order. */
#pragma once

#include "coll/coll.h"
#include "io/access.h"
#include "pml/progress.h"

enum status collective_run(const struct access *access, size_t *bytes);

/* Waits for no other rank. */
struct request *collective_start(const struct access *access);

/* Waits for those that have started. */
void collectives_drain(struct file *file);

/* For rounds.c, which has the steps. */

struct collective {
    struct request request;
    struct access access;
    void (*step)(struct collective *collective); /* the next; NULL after the last */
    bool blocking;
    bool broken; /* a message has failed, so the ranks are out of step */

    struct list link; /* in file->collectives */
    struct task task;
    int pending;
    struct request *meeting; /* the collective among the pending, if there is one */
};

/* A step's messages. */
void collective_meet(struct collective *collective, const struct coll_call *call);
void collective_send(struct collective *collective, int rank, int tag, const void *data,
                     size_t bytes);

/* The message may be shorter. */
void collective_receive(struct collective *collective, int rank, int tag, void *data, size_t bytes);
