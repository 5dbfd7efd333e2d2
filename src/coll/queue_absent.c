/* Without CUDA no queue opens, so the functions that take one are never called. */
#include "coll/queue.h"

static enum status refuse(void)
{
    return fail(ERR_UNSUPPORTED_OPERATION, "this Plait was built without CUDA");
}

enum status queue_open(struct team *team UNUSED, int device UNUSED, void *stream UNUSED,
                       struct queue **queue UNUSED)
{
    return refuse();
}

struct queue *queue_find(const struct team *team UNUSED)
{
    return NULL;
}

enum status queue_connect(struct queue *queue UNUSED)
{
    return refuse();
}

enum status queue_submit(const struct queue_call *calls UNUSED, int count)
{
    return count ? refuse() : OK;
}

enum status queue_error(struct queue *queue UNUSED)
{
    return refuse();
}

bool queue_is_idle(struct queue *queue UNUSED)
{
    return true;
}

enum status queue_wait(struct queue *queue UNUSED)
{
    return refuse();
}

void queue_abort(struct queue *queue UNUSED, enum status status UNUSED, const char *why UNUSED)
{
}

enum status queue_close(struct queue *queue UNUSED)
{
    return refuse();
}

enum status queues_finalize(void)
{
    return OK;
}

double queue_predict(const struct queue_call *call UNUSED)
{
    return -1;
}

int queues_report(void (*visit)(const struct queue_report *report, void *data) UNUSED,
                  void *data UNUSED)
{
    return 0;
}
