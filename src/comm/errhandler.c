#include "comm/errhandler.h"

#include "base/handle.h"
#include "base/memory.h"

struct errhandler errhandler_fatal, errhandler_abort, errhandler_return;

struct errhandler *errhandler_new(void (*function)(void))
{
    struct errhandler *handler = memory_new(1, sizeof *handler);
    handler->function = function;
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
