/* Error handlers. */
#pragma once

#include <stdint.h>

#include "base/compiler.h"
#include "base/handle.h"

struct errhandler {
    void (*function)(void); /* the user's, of the type that the API gives it; NULL if predefined */
    enum handle_kind kind;  /* of the objects that a user's is for */
    uintptr_t handle;       /* lasts as long as the handler */
    int references;         /* not counted if predefined */
    int user_references;    /* those of them that the user has yet to free */
};

extern INTERNAL struct errhandler errhandler_fatal, errhandler_abort, errhandler_return;

/* With a handle and one reference. */
struct errhandler *errhandler_new(enum handle_kind kind, void (*function)(void));

/* Both accept NULL. */
struct errhandler *errhandler_retain(struct errhandler *handler);
void errhandler_release(struct errhandler *handler);

/* Retains `handler`, and releases the one that it replaces. */
void errhandler_set(struct errhandler **place, struct errhandler *handler);

/* That of MPI_FILE_NULL, which new files get. */
extern INTERNAL struct errhandler *errhandler_for_files;
