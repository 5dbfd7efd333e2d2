/* Packing and unpacking of buffers in device memory. Only in a build with CUDA. */
#pragma once

#include "datatype/buffer.h"

struct gpu_context;
struct CUstream_st;

/* A part of a buffer's stream, and where it lies packed. */
struct portion {
    const struct buffer *buffer;
    size_t offset, bytes;
    uint64_t packed;
    bool packing;
};

/* Puts the move into a stream. The GPU must be able to reach `packed`, and the context must be
 * entered and have its kit. */
enum status device_enqueue(const struct gpu_context *context, struct CUstream_st *stream,
                           struct portion portion);

/* These end the job if the GPU refuses. */

/* The same, and waits for it. */
void device_move_within(struct gpu_context *context, struct portion portion);

/* For `packed` in memory of any kind. */
void device_move(const struct buffer *buffer, size_t offset, char *packed, size_t bytes,
                 bool packing);

/* Moves the first `bytes` of a stream, in order and in pieces of any length, while the GPU copies
 * ahead of the reader or behind the writer. */
struct conveyor;

/* NULL if too many are open. The buffer must outlast it. */
struct conveyor *conveyor_open(const struct buffer *buffer, size_t bytes, bool packing);
void conveyor_move(struct conveyor *conveyor, char *piece, size_t bytes);

/* Waits for the GPU. */
void conveyor_close(struct conveyor *conveyor);
