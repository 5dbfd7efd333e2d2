#include "pml/partitioned.h"

#include "base/memory.h"
#include "pml/compound.h"
#include "pml/failure.h"
#include "pml/waits.h"

struct greeting {
    uint64_t context;
    uint64_t pieces, piece_bytes;
};

/* One of the sender's partitions, at either end. */
struct piece {
    struct partitioned *whole;
    bool marked; /* in this round: ready at the sender, arrived at the receiver */
};

struct partitioned {
    struct request request;
    struct team channel; /* takes the greeting's context; its references keep all this alive */
    struct buffer buffer;
    int partitions;
    int rank, tag;
    struct greeting greeting;
    struct piece *pieces; /* NULL until the greeting is known */
    uint64_t missing;     /* pieces that this round still waits for */
    char *staging;        /* the packed stream, if pieces end within the receiver's elements */
};

static const struct request_kind send_kind, receive_kind;

static struct partitioned *partitioned_of(struct request *request)
{
    return CONTAINER_OF(request, struct partitioned, request);
}

static void channel_destroy(struct team *channel)
{
    struct partitioned *self = CONTAINER_OF(channel, struct partitioned, channel);
    datatype_release(self->buffer.type);
    team_release(channel->origin);
    free(self->pieces);
    free(self->staging);
    free(self);
}

static void partitioned_destroy(struct request *request)
{
    team_release(&partitioned_of(request)->channel);
}

static struct partitioned *partitioned_new(const struct request_kind *kind,
                                           const struct buffer *whole, int partitions,
                                           const struct envelope *other)
{
    struct team *team = other->team;
    struct partitioned *self = memory_new(1, sizeof *self);
    *self = (struct partitioned){
        .buffer = *whole, .partitions = partitions, .rank = other->rank, .tag = other->tag};
    request_init(&self->request, kind, team);
    team_init(&self->channel, team->context, team->rank, team->members,
              team_is_inter(team) ? team->partners : NULL, channel_destroy);
    self->channel.origin = team;
    team_retain(team);
    datatype_retain(whole->type);
    return self;
}

static void open_channel(struct partitioned *self)
{
    self->channel.context = self->greeting.context;
    self->pieces = memory_new(self->greeting.pieces, sizeof *self->pieces);
}

static struct envelope greeting_envelope(const struct partitioned *self)
{
    return (struct envelope){self->request.team, LANE_PARTITIONED, self->rank, self->tag};
}

static struct envelope piece_envelope(struct partitioned *self, int index)
{
    return (struct envelope){&self->channel, LANE_USER, self->rank, index};
}

/* Where a piece lies in our stream. It is cut short if the sender has more than we have room. */
static size_t piece_span(const struct partitioned *self, uint64_t index, size_t *bytes)
{
    size_t total = buffer_bytes(&self->buffer);
    size_t offset = MIN(index * self->greeting.piece_bytes, total);
    *bytes = MIN(self->greeting.piece_bytes, total - offset);
    return offset;
}

static struct buffer piece_buffer(const struct partitioned *self, int index)
{
    size_t bytes, offset = piece_span(self, index, &bytes);
    const struct buffer *whole = &self->buffer;
    if (self->staging)
        return buffer_of_bytes(self->staging + offset, bytes);
    if (whole->type->contiguous || !bytes)
        return (struct buffer){(char *)((uintptr_t)buffer_start(whole) + offset), bytes,
                               datatype_byte, whole->memory};
    int64_t distance = (int64_t)(offset / whole->type->size) * whole->type->extent;
    return (struct buffer){(char *)((uintptr_t)whole->address + distance),
                           bytes / whole->type->size, whole->type, whole->memory};
}

static void begin_round(struct partitioned *self)
{
    self->missing = self->greeting.pieces;
    for (uint64_t i = 0; i < self->greeting.pieces; i++)
        self->pieces[i] = (struct piece){.whole = self};
}

static void count_piece(struct partitioned *self)
{
    if (--self->missing == 0)
        request_complete(&self->request);
}

static void greeting_sent(struct request *send)
{
    struct partitioned *self = send->owner;
    request_free(send);
    team_release(&self->channel);
}

struct request *partitioned_send(const struct buffer *whole, int partitions,
                                 const struct envelope *to)
{
    struct partitioned *self = partitioned_new(&send_kind, whole, partitions, to);
    self->greeting =
        (struct greeting){team_draw_context(), partitions, buffer_bytes(whole) / partitions};
    open_channel(self);
    struct buffer greeting = buffer_of_bytes(&self->greeting, sizeof self->greeting);
    struct envelope envelope = greeting_envelope(self);
    struct request *send =
        to->rank == RANK_NULL ? NULL : pml_isend(&greeting, &envelope, SEND_STANDARD);
    if (send) {
        team_retain(&self->channel);
        request_then(send, greeting_sent, self);
    }
    return &self->request;
}

static enum status send_start(struct request *request)
{
    struct partitioned *self = partitioned_of(request);
    begin_round(self);
    if (self->rank == RANK_NULL)
        request_complete(request);
    return OK;
}

static void piece_sent(struct request *send)
{
    struct partitioned *self = send->owner;
    request_absorb(&self->request, send);
    count_piece(self);
}

static void send_piece(struct partitioned *self, int index)
{
    struct buffer buffer = piece_buffer(self, index);
    struct envelope to = piece_envelope(self, index);
    struct request *send = pml_isend(&buffer, &to, SEND_STANDARD);
    if (send)
        request_then(send, piece_sent, self);
    else
        count_piece(self);
}

static enum status check_partition(const struct partitioned *self, int partition)
{
    if (partition < 0 || partition >= self->partitions)
        return fail(ERR_ARG, "partition %d is not one of the request's 0 to %d", partition,
                    self->partitions - 1);
    return OK;
}

static enum status mark_ready(struct partitioned *self, int partition)
{
    TRY(check_partition(self, partition));
    if (self->pieces[partition].marked)
        return fail(ERR_ARG, "partition %d was already marked ready in this round", partition);
    self->pieces[partition].marked = true;
    return OK;
}

enum status partitioned_ready(struct request *request, int first, int last, const int *list)
{
    if (request->kind != &send_kind)
        return fail(ERR_REQUEST, "the request does not come from MPI_Psend_init");
    if (!request->active)
        return fail(ERR_REQUEST, "the request is not active; call MPI_Start first");
    struct partitioned *self = partitioned_of(request);
    buffer_bring_again(&self->buffer);
    for (int i = first; i <= last; i++) {
        enum status status = mark_ready(self, list ? list[i] : i);
        if (status != OK) {
            while (i-- > first)
                self->pieces[list ? list[i] : i].marked = false;
            return status;
        }
    }
    for (int i = first; i <= last && self->rank != RANK_NULL; i++)
        send_piece(self, list ? list[i] : i);
    return OK;
}

static void piece_arrived(struct request *receive)
{
    struct piece *piece = receive->owner;
    struct partitioned *self = piece->whole;
    size_t bytes, offset = piece_span(self, piece - self->pieces, &bytes);
    if (self->staging)
        buffer_write(&self->buffer, offset, self->staging + offset, bytes);
    self->request.outcome.bytes += bytes;
    piece->marked = true;
    progress_wake();
    request_absorb(&self->request, receive);
    count_piece(self);
}

static void post_pieces(struct partitioned *self)
{
    size_t room = buffer_bytes(&self->buffer);
    size_t sent = self->greeting.pieces * self->greeting.piece_bytes;
    if (sent > room)
        request_set_failure(&self->request,
                            fail(ERR_TRUNCATE,
                                 "the partitions from rank %d with tag %d hold %zu bytes, but the "
                                 "receive has room for %zu",
                                 self->rank, self->tag, sent, room));
    begin_round(self);
    for (int i = 0, pieces = self->greeting.pieces; i < pieces; i++) {
        struct buffer buffer = piece_buffer(self, i);
        struct envelope from = piece_envelope(self, i);
        request_then(pml_irecv(&buffer, &from), piece_arrived, &self->pieces[i]);
    }
}

static void greeting_arrived(struct request *receive)
{
    struct partitioned *self = receive->owner;
    const struct datatype *type = self->buffer.type;
    size_t bytes = buffer_bytes(&self->buffer);
    enum status status = request_status(receive);
    request_free(receive);
    if (status == OK) {
        open_channel(self);
        if (bytes && !type->contiguous && self->greeting.piece_bytes % type->size)
            self->staging = memory_new(1, bytes);
        if (!self->request.done)
            post_pieces(self);
    } else if (!self->request.done) {
        request_set_failure(&self->request, status);
        request_complete(&self->request);
    }
    team_release(&self->channel);
}

struct request *partitioned_receive(const struct buffer *whole, int partitions,
                                    const struct envelope *from)
{
    struct partitioned *self = partitioned_new(&receive_kind, whole, partitions, from);
    if (from->rank != RANK_NULL) {
        struct buffer greeting = buffer_of_bytes(&self->greeting, sizeof self->greeting);
        struct envelope envelope = greeting_envelope(self);
        team_retain(&self->channel);
        request_then(pml_irecv(&greeting, &envelope), greeting_arrived, self);
    }
    return &self->request;
}

static enum status receive_start(struct request *request)
{
    struct partitioned *self = partitioned_of(request);
    if (self->rank == RANK_NULL) {
        request->outcome = OUTCOME_NULL;
        request_complete(request);
        return OK;
    }
    request->outcome = (struct outcome){.source = self->rank, .tag = self->tag};
    if (self->pieces) {
        post_pieces(self);
        return OK;
    }
    struct envelope from = greeting_envelope(self);
    request_set_failure(request, envelope_check(&from));
    if (request->outcome.status != OK)
        request_complete(request);
    return OK;
}

static bool has_arrived(const struct partitioned *self, int partition)
{
    if (self->request.done)
        return true;
    size_t bytes = buffer_bytes(&self->buffer) / self->partitions;
    size_t piece_bytes = self->pieces ? self->greeting.piece_bytes : 0;
    if (!bytes || !piece_bytes)
        return false;
    uint64_t last = MIN(((partition + 1) * bytes - 1) / piece_bytes, self->greeting.pieces - 1);
    for (uint64_t i = partition * bytes / piece_bytes; i <= last; i++)
        if (!self->pieces[i].marked)
            return false;
    return true;
}

enum status partitioned_arrived(struct request *request, int partition, bool *arrived)
{
    if (request->kind != &receive_kind)
        return fail(ERR_REQUEST, "the request does not come from MPI_Precv_init");
    struct partitioned *self = partitioned_of(request);
    TRY(check_partition(self, partition));
    if (!has_arrived(self, partition))
        progress_test();
    *arrived = has_arrived(self, partition);
    return OK;
}

static void partitioned_describe(const struct request *request, struct wait *wait)
{
    const struct partitioned *self = CONTAINER_OF(request, struct partitioned, request);
    wait_for_rank(wait, request->team, self->rank, true);
}

static const struct request_kind send_kind = {
    .destroy = partitioned_destroy, .start = send_start, .describe = partitioned_describe};
static const struct request_kind receive_kind = {
    .destroy = partitioned_destroy, .describe = partitioned_describe, .start = receive_start};
