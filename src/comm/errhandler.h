/* Error handlers. */
#pragma once

#include <stdint.h>

#include "base/compiler.h"

struct errhandler {
    void (*function)(void); /* the user's, of the type that the API gives it; NULL if predefined */
    uintptr_t handle;       /* lasts as long as the handler */
    int references;         /* not counted if predefined */
    int user_references;    /* those of them that the user has yet to free */
};

extern INTERNAL struct errhandler errhandler_fatal, errhandler_abort, errhandler_return;

/* With a handle and one reference. */
struct errhandler *errhandler_new(void (*function)(void));

/* Both accept NULL. */
struct errhandler *errhandler_retain(struct errhandler *handler);
void errhandler_release(struct errhandler *handler);
