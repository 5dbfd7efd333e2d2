#include "mpi/enqueue.h"

#include "coll/cuda/queue.h"
#include "comm/errhandler.h"
#include "gpu/probe.h"
#include "mpi/bodies.h"

static enum status submit(struct queue_call given)
{
    if (!WITH_CUDA)
        return fail(ERR_UNSUPPORTED_OPERATION, "this Plait was built without CUDA");
    const struct errhandler *handler = comm_of_team(given.call.team)->errhandler;
    given.fatal = handler == &errhandler_fatal || handler == &errhandler_abort;
    return WITH_CUDA && given.rank != MPI_PROC_NULL ? queue_submit(&given) : OK;
}

enum status enqueue_collective(const struct coll_call *call, void *stream)
{
    if (team_is_inter(call->team))
        return fail(ERR_COMM, "a stream-ordered collective needs an intracommunicator");
    return submit((struct queue_call){QUEUE_COLLECTIVE, *call, .stream = stream});
}

enum status enqueue_send(const struct buffer *buffer, const struct envelope *to, void *stream)
{
    struct coll_call call = {.team = to->team, .send.first = *buffer};
    return submit((struct queue_call){QUEUE_SEND, call, to->rank, to->tag, .stream = stream});
}

enum status enqueue_receive(const struct buffer *buffer, const struct envelope *from, void *stream)
{
    struct coll_call call = {.team = from->team, .recv.first = *buffer};
    return submit(
        (struct queue_call){QUEUE_RECEIVE, call, from->rank, from->tag, .stream = stream});
}

void enqueue_finalize(void)
{
    if (WITH_CUDA)
        queues_drain();
}

enum status mpix_comm_check_enqueued(struct comm *comm)
{
    return WITH_CUDA ? queue_check(&comm->team) : OK;
}

int mpix_query_cuda_support(void)
{
    return gpu_probe().count > 0;
}
