/* The stream-ordered form of a call whose arguments have been checked. */
#pragma once

#include "coll/coll.h"
#include "pml/pml.h"

enum status enqueue_collective(const struct coll_call *call, void *stream);
enum status enqueue_send(const struct buffer *buffer, const struct envelope *to, void *stream);
enum status enqueue_receive(const struct buffer *buffer, const struct envelope *from, void *stream);

/* Waits for all such calls, at the end of MPI. */
void enqueue_finalize(void);
