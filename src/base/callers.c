#include "base/callers.h"

static void reduce(any_function *function, void *in, void *inout, void *count, uintptr_t type)
{
    ((void (*)(void *, void *, void *, void *))function)(in, inout, count, &type);
}

static int handle_error(any_function *function, enum handle_kind kind, uintptr_t object, int code)
{
    (void)kind;
    ((void (*)(void *, int *, ...))function)(&object, &code);
    return code;
}

static int copy_attribute(any_function *function, uintptr_t object, int key, void *state,
                          void *value, void *copy, int *keep)
{
    return ((int (*)(void *, int, void *, void *, void *, int *))function)(
        (void *)object, key, state, value, copy, keep);
}

static int delete_attribute(any_function *function, uintptr_t object, int key, void *value,
                            void *state)
{
    return ((int (*)(void *, int, void *, void *))function)((void *)object, key, value, state);
}

static int safety(int level)
{
    return level;
}

struct callers callers = {reduce, handle_error, copy_attribute, delete_attribute, safety};
