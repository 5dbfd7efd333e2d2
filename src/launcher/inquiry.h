/* The roll call by which mpirun takes a census of the job, and the desks (record/desk.h) at which
 * ranks and `plait status` ask for one. A daemon passes such a question up to mpirun. */
#pragma once

#include "launcher/plan.h"
#include "launcher/wire.h"
#include "record/census.h"

enum { AT_MPIRUN = -1 };

/* Opens this process's record and desk. `upward` takes its questions. A failure costs only the
 * ranks of other hosts in a report, so it is not an error. */
void inquiry_open_desk(const struct plan *plan, int host, message_handler *upward);

/* A daemon's part: takes MESSAGE_ROLL_CALL, and a MESSAGE_CENSUS for its host. */
void inquiry_from_above(const struct message *message);

/* mpirun's part: takes MESSAGE_QUESTION and MESSAGE_VIEWS. */
void inquiry_from_below(const struct message *message);

/* In mpirun: hands `then` the next census. */
void inquiry_start(void (*then)(const struct census *census));

/* In mpirun: all ranks of this host have exited, so its daemon may answer no more. */
void inquiry_note_finished(int host);
