/* What streams (stream.c), their capture (capture.c) and graphs (graph.c) share. */
#pragma once

#include "gpusim/sim.h"

struct CUstream_st {
    struct object object;
    uint64_t id;
    bool blocking;
    struct capture *capture;
};

/* Operations as they were captured. Their serial numbers count from 1. */
struct CUgraph_st {
    struct object object;
    struct list operations;
    uint64_t count;
    uint64_t origin; /* the stream that began the capture, and that all others joined */
    struct list references;
    uint64_t last_launch;
};

#define OPERATION(member) CONTAINER_OF(member, struct operation, link)

static inline bool stream_is_default(CUstream stream)
{
    return stream == NULL || stream == CU_STREAM_LEGACY;
}

/* For the calls that take a stream of any context. */
CUresult stream_context(CUstream stream, CUcontext *context);

/* For work that is in no stream of the application's. */
uint64_t stream_new_id(void);

/* Takes over an operation whose context and stream are set. Returns its serial number. */
uint64_t operation_issue(struct operation *operation);

struct operation *host_function_new(CUhostFn function, void *argument);

CUgraph graph_new(CUcontext context, uint64_t origin);

uint64_t capture_add(struct capture *capture, struct operation *operation);

/* Rejects the use of a stream whose capture has failed, or that would wait for a capture. */
CUresult capture_check_stream(CUstream stream, CUcontext context);

/* Rejects asking after the progress of a stream, where a capture forbids that. */
CUresult capture_check_query(CUstream stream);

/* Before the stream is destroyed. A capture that it began is abandoned. */
void capture_leave(CUstream stream);

/* 0 for a stream that is not capturing. */
uint64_t capture_id(CUstream stream);

/* A graph's wait for an event outside it, or its record of one. */
struct external_event {
    struct operation operation;
    CUevent event;
    bool records;
};

/* Issues a graph's operation, and ties it to its event if it is one of those. */
uint64_t event_issue_from_graph(struct operation *operation);

/* For an event that was last recorded in capture `id`, or outside any if that is 0. */
CUresult capture_join(CUstream stream, uint64_t id);
CUresult capture_check_event(uint64_t id);
