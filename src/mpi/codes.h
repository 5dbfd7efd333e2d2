/* Error codes, with their classes and texts. The code of a failed call is its class plus the place
 * of its message among the recent ones. Users' own codes lie above MPI_ERR_LASTCODE. */
#pragma once

#include <mpi.h>

#include "base/status.h"

/* The code for `status` and the message that this thread last recorded. `call` may be NULL. What
 * is not a plain class, such as a code from a user's callback, comes back unchanged. */
int code_of_failure(const char *call, enum status status) COLD;

/* For the MPI_ERROR field of a status. */
static inline int mpi_error_code(enum status status)
{
    return status == OK ? MPI_SUCCESS : code_of_failure(NULL, status);
}

/* -1 if there is no such code. */
int code_class(int code);
enum status code_check(int code);
const char *code_class_name(int class); /* NULL unless the class is the standard's */
enum status code_text(int code, char text[MPI_MAX_ERROR_STRING]);

/* Users' classes and codes. */
extern INTERNAL int code_last_class; /* MPI_LASTUSEDCODE */
int code_add_class(void);
enum status code_add(int class, int *code);
enum status code_set_text(int code, const char *text);
enum status code_remove_class(int class);
enum status code_remove(int code);
enum status code_remove_text(int code);
