/* Events: a call begins, or returns. events.c describes and reads them; listeners.c has the tools'
 * registrations, and calls them back. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* What MPI_T_event_copy gives. */
struct event_data {
    unsigned long long context;
    MPI_Count bytes;
    int function, peer, tag;
};
#define EVENT_ELEMENT_NAMES "context|bytes|function|peer|tag"

struct event {
    struct event_data data;
    int64_t time;
    bool on_comm, returned;
};

struct event_type {
    const char *name;
    bool on_comm, returned; /* `on_comm`: only the calls on one communicator */
    const char *help;
};

/* NULL past either end. */
const struct event_type *event_type_at(int index);

/* The one source. */
enum { SOURCE_CALLS };

/* Under the runtime lock. */
void listeners_tell(const struct event *event);

/* NULL unless this thread is in a callback for that instance. */
const struct event *listeners_find_event(MPI_T_event_instance instance);
