#include "pml/persistent.h"

#include "base/memory.h"
#include "pml/compound.h"
#include "pml/failure.h"
#include "pml/meter.h"
#include "pml/waits.h"

struct persistent {
    struct request request;
    struct buffer buffer;
    struct envelope envelope;
    bool receives;
    enum send_mode mode;
    struct send_pool *const *slot; /* of a buffered send */
    struct request *round;         /* valid while the request is not done */
};

static struct persistent *persistent_of(struct request *request)
{
    return CONTAINER_OF(request, struct persistent, request);
}

static void round_done(struct request *round)
{
    struct request *request = round->owner;
    request_inherit(request, round);
    request_complete(request);
}

static enum status persistent_start(struct request *request)
{
    struct persistent *self = persistent_of(request);
    self->round = NULL;
    buffer_bring_again(&self->buffer);
    if (!self->receives && self->envelope.rank != RANK_NULL)
        METER(sends, buffer_bytes(&self->buffer));
    if (self->envelope.rank == RANK_NULL)
        request->outcome = OUTCOME_NULL;
    else if (self->receives)
        self->round = pml_irecv(&self->buffer, &self->envelope);
    else if (self->slot)
        TRY(buffered_send(self->slot, &self->buffer, &self->envelope));
    else
        self->round = pml_isend(&self->buffer, &self->envelope, self->mode);

    if (self->round)
        request_then(self->round, round_done, request);
    else
        request_complete(request);
    return OK;
}

static enum status persistent_cancel(struct request *request)
{
    struct request *round = persistent_of(request)->round;
    return round->kind->cancel(round);
}

static enum status persistent_hindered(const struct request *request)
{
    return request_hindered(CONTAINER_OF(request, struct persistent, request)->round);
}

static void persistent_describe(const struct request *request, struct wait *wait)
{
    wait_for_request(wait, CONTAINER_OF(request, struct persistent, request)->round);
}

static void persistent_destroy(struct request *request)
{
    struct persistent *self = persistent_of(request);
    datatype_release(self->buffer.type);
    free(self);
}

static struct request *persistent_new(struct persistent plan)
{
    static const struct request_kind kind = {.destroy = persistent_destroy,
                                             .cancel = persistent_cancel,
                                             .start = persistent_start,
                                             .hindered = persistent_hindered,
                                             .describe = persistent_describe};
    struct persistent *self = memory_clone(&plan, sizeof plan);
    request_init(&self->request, &kind, self->envelope.team);
    datatype_retain(self->buffer.type);
    return &self->request;
}

struct request *persistent_send(const struct buffer *buffer, const struct envelope *to,
                                enum send_mode mode)
{
    return persistent_new((struct persistent){.buffer = *buffer, .envelope = *to, .mode = mode});
}

struct request *persistent_buffered_send(struct send_pool *const *slot, const struct buffer *buffer,
                                         const struct envelope *to)
{
    return persistent_new((struct persistent){.buffer = *buffer, .envelope = *to, .slot = slot});
}

struct request *persistent_receive(const struct buffer *buffer, const struct envelope *from)
{
    return persistent_new(
        (struct persistent){.buffer = *buffer, .envelope = *from, .receives = true});
}
