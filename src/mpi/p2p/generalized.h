/* Generalised requests: work that the user does, and reports through callbacks. Each function
 * here runs a callback, without the runtime lock, and returns its code. */
#pragma once

#include "mpi/arguments.h"

extern INTERNAL const struct request_kind generalized_kind;

static inline bool is_generalized(const struct request *request)
{
    return request->kind == &generalized_kind;
}

/* `status` may be MPI_STATUS_IGNORE. */
enum status generalized_query(struct request *request, MPI_Status *status);

/* Frees the request and its handle: now, or else in MPI_Grequest_complete. */
enum status generalized_free(struct request *request);
