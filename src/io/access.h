/* One rank's part in a read or a write, and the way to do it alone. */
#pragma once

#include "io/file.h"
#include "pml/request.h"

struct access {
    struct file *file;
    bool writing;
    struct buffer buffer;    /* the user's */
    int64_t position, bytes; /* in the view */

    /* From access_begin on. */
    struct buffer stream; /* as in the file: `buffer`, or its conversion */
    char *converted;
    int64_t moved; /* how much of the stream, from its start */
};

/* Checks the first three members, and sets `bytes`. */
enum status access_measure(struct access *access);

/* Checks and sets the position. */
enum status access_place(struct access *access, int64_t position);

/* Converts what is to be written. After a failure the access is empty, and must still end. */
enum status access_begin(struct access *access);

/* Moves the stream. Returns an errno, or 0. */
int access_alone(struct access *access);

/* Converts what was read. `status` is that so far, and `*bytes` gets how much of the user's buffer
 * has moved. */
enum status access_end(struct access *access, enum status status, size_t *bytes);

/* The status for an errno. */
enum status access_failure(const struct access *access, int error);

/* Begins, moves and ends. */
enum status access_run(struct access *access, size_t *bytes);

/* The same, with the outcome in a request that is done. */
struct request *access_request(struct access *access);
