/* How the runtime calls the program's functions. They take the handles and codes of the ABI that
 * the program was built for, so a face with another ABI than the standard's puts its own callers
 * here. */
#pragma once

#include <stdint.h>

#include "base/compiler.h"
#include "base/handle.h"

typedef void any_function(void);

struct callers {
    /* `count` points to an int or an int64_t, as the function wants. */
    void (*reduce)(any_function *function, void *in, void *inout, void *count, uintptr_t type);
    /* Returns the code as the handler left it. */
    int (*handle_error)(any_function *function, enum handle_kind kind, uintptr_t object, int code);
    int (*copy_attribute)(any_function *function, uintptr_t object, int key, void *state,
                          void *value, void *copy, int *keep);
    int (*delete_attribute)(any_function *function, uintptr_t object, int key, void *value,
                            void *state);
    int (*safety)(int level); /* an MPI_T_cb_safety, as an event's callback is to get it */
};

extern INTERNAL struct callers callers;
