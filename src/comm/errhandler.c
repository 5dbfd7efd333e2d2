#include "comm/errhandler.h"

#include "base/handle.h"
#include "base/memory.h"

struct errhandler errhandler_fatal, errhandler_abort, errhandler_return;
struct errhandler *errhandler_for_files = &errhandler_return;

struct errhandler *errhandler_new(enum handle_kind kind, void (*function)(void))
{
    struct errhandler *handler = memory_new(1, sizeof *handler);
    handler->function = function;
    handler->kind = kind;
    handler->handle = handle_new(HANDLE_ERRHANDLER, handler);
    handler->references = 1;
    return handler;
}

struct errhandler *errhandler_retain(struct errhandler *handler)
{
    if (handler && handler->function)
        handler->references++;
    return handler;
}

void errhandler_release(struct errhandler *handler)
{
    if (!handler || !handler->function || --handler->references > 0)
        return;
    handle_free(handler->handle);
    free(handler);
}

void errhandler_set(struct errhandler **place, struct errhandler *handler)
{
    struct errhandler *old = *place;
    *place = errhandler_retain(handler);
    errhandler_release(old);
}
