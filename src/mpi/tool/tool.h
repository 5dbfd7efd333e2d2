/* The tool interface, MPI_T: what its parts share. Its bodies return an MPI_T code and raise
 * nothing. They run between tool_enter and tool_leave, and only while the interface is open. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "base/compiler.h"
#include "base/handle.h"

/* They take the runtime's lock at every thread level. They nest, so that a tool's callback, which
 * runs under that lock, can call MPI_T. */
void tool_enter(void);
void tool_leave(void);
bool tool_is_open(void);

/* Runs a tool's callback on a thread that has the lock from another kind of call. */
void tool_borrow_lock(void);
void tool_return_lock(void);

/* The names of all MPI functions in strcmp's order, after "(none)". generate.py writes them. */
enum { FUNCTION_NAME_BYTES = 40 };
extern INTERNAL const char tool_function_names[][FUNCTION_NAME_BYTES];
extern INTERNAL const int tool_function_count;

/* Outputs that describe something are all optional. */
#define GIVE(to, value) ((to) ? (void)(*(to) = (value)) : (void)0)

/* An output that is not optional. */
static inline int tool_give_int(int *to, int value)
{
    GIVE(to, value);
    return to ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

/* `*length` is the room, and then what was written or, if there is no room, what is needed. Both
 * count the terminator. */
void tool_give_text(char *to, int *length, const char *text);

/* Plait takes no hints here, so it only checks those that it is given, and reports none. */
int tool_take_hints(MPI_Info info);
int tool_give_hints(MPI_Info *info);

/* The communicator that an `obj_handle` points to, or NULL. */
struct comm *tool_find_comm(const void *obj_handle);

/* Calls `release` with the handle of each live object of this kind. */
void tool_release_all(enum handle_kind kind, void (*release)(uintptr_t handle));

/* For the last MPI_T_finalize: each frees what the tools have left. */
void controls_close(void);
void gauges_close(void);
void listeners_close(void);
