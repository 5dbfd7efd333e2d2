#include "pml/receive.h"

#include "base/memory.h"
#include "pml/failure.h"
#include "pml/farewell.h"
#include "pml/matched.h"

struct message {
    struct unexpected unexpected;
    struct peer *peer;
    struct team *team;  /* once a probe has taken it */
    struct offer offer; /* `send` is 0 for an eager message */
    unsigned offer_flags;
    size_t kept, arrived; /* bytes of payload, or of what the offer carries */
    char payload[];
};

static struct pool receive_pool = {.size = sizeof(struct receive)};
static struct pool message_pool = {.size = sizeof(struct message) + OFFER_INLINE_BYTES};

/* Receives that have a message */

static COLD void report_truncation(struct receive *receive, size_t bytes)
{
    struct outcome *outcome = &receive->request.outcome;
    outcome->bytes = buffer_bytes(&receive->buffer);
    request_set_failure(&receive->request,
                        fail(ERR_TRUNCATE,
                             "the message from rank %d with tag %d was truncated: it has %zu "
                             "bytes, but the receive buffer holds %zu",
                             outcome->source, outcome->tag, bytes, outcome->bytes));
}

/* Afterwards outcome.bytes is how much of the message the buffer takes. */
static inline void note_match(struct receive *receive, const struct label *label, size_t bytes)
{
    receive->request.outcome.source = label->source;
    receive->request.outcome.tag = label->tag;
    receive->request.outcome.bytes = bytes;
    if (unlikely(bytes > buffer_bytes(&receive->buffer)))
        report_truncation(receive, bytes);
}

/* The message has `total` bytes, of which the first `bytes` are here. */
static inline bool take_eager(struct receive *receive, struct peer *peer, const void *payload,
                              size_t bytes, size_t total)
{
    buffer_write(&receive->buffer, 0, payload, MIN(bytes, receive->request.outcome.bytes));
    peer_repay(peer, total);
    if (likely(bytes == total))
        return complete(receive);
    if (unlikely(peer->lost))
        return end_with(receive, peer_failure(peer));
    receive->arrived = bytes;
    receive->expected = total;
    peer->filling = receive;
    return false;
}

/* Messages that have no receive */

/* Makes room for `kept` bytes of payload, of which `arrived` are here. */
static struct message *keep(struct peer *peer, const struct label *label, const void *payload,
                            size_t arrived, size_t kept)
{
    struct message *message = kept <= OFFER_INLINE_BYTES
                                  ? pool_take(&message_pool)
                                  : memory_resize(NULL, 1, sizeof *message + kept);
    message->peer = peer;
    message->team = NULL;
    message->kept = kept;
    message->arrived = arrived;
    copy_bytes(message->payload, payload, arrived);
    match_keep(&message->unexpected, label);
    progress_wake(); /* a thread may be probing */
    return message;
}

static void discard(struct unexpected *unexpected)
{
    struct message *message = CONTAINER_OF(unexpected, struct message, unexpected);
    if (message->team)
        team_release(message->team);
    if (message->kept <= OFFER_INLINE_BYTES)
        pool_give(&message_pool, message);
    else
        free(message);
}

static void take_message(struct receive *receive, struct message *message)
{
    struct peer *peer = message->peer;
    note_match(receive, &message->unexpected.exact.label, message->offer.bytes);
    if (peer->filling_unexpected == message)
        peer->filling_unexpected = NULL;
    if (message->offer.send)
        rendezvous_take(receive, peer, &message->offer, message->offer_flags, message->payload);
    else
        take_eager(receive, peer, message->payload, message->arrived, message->kept);
    discard(&message->unexpected);
}

/* Packets */

static inline struct receive *find_receive(const struct label *label, size_t bytes)
{
    struct posted *posted = match_receive(label);
    if (unlikely(!posted))
        return NULL;
    struct receive *receive = CONTAINER_OF(posted, struct receive, posted);
    note_match(receive, label, bytes);
    return receive;
}

bool receive_on_eager(int id, const struct header *header, size_t body_bytes)
{
    struct peer *peer = peer_get(id);
    size_t total = header->number;
    if (unlikely(body_bytes > total || label_is_wild(&header->label)))
        peer_sent_nonsense(id, header);
    struct receive *receive = find_receive(&header->label, total);
    if (likely(receive))
        return take_eager(receive, peer, header + 1, body_bytes, total);
    struct message *message = keep(peer, &header->label, header + 1, body_bytes, total);
    message->offer = (struct offer){.bytes = total};
    peer->filling_unexpected = body_bytes < total ? message : NULL;
    return false;
}

bool receive_on_more(int id, const struct header *header, size_t body_bytes)
{
    struct peer *peer = peer_get(id);
    struct receive *receive = peer->filling;
    if (receive) {
        if (!store(receive, header + 1, body_bytes))
            return false;
        peer->filling = NULL;
        return complete(receive);
    }
    struct message *message = peer->filling_unexpected;
    if (!message || body_bytes > message->kept - message->arrived)
        peer_sent_nonsense(id, header);
    copy_bytes(message->payload + message->arrived, header + 1, body_bytes);
    message->arrived += body_bytes;
    if (message->arrived == message->kept)
        peer->filling_unexpected = NULL;
    return false;
}

bool receive_on_offer(int id, const struct header *header, size_t body_bytes)
{
    struct peer *peer = peer_get(id);
    const struct offer *offer = (const struct offer *)(header + 1);
    size_t carried = body_bytes - sizeof *offer;
    if (body_bytes < sizeof *offer || !offer->send || label_is_wild(&header->label) ||
        carried != offer_carries(offer, header->number & OFFER_EXPOSED))
        peer_sent_nonsense(id, header);
    struct receive *receive = find_receive(&header->label, offer->bytes);
    if (receive)
        return rendezvous_take(receive, peer, offer, header->number, offer + 1);
    struct message *message = keep(peer, &header->label, offer + 1, carried, carried);
    message->offer = *offer;
    message->offer_flags = header->number;
    return false;
}

static bool is_offer_of(const struct unexpected *unexpected, uint64_t send)
{
    return CONTAINER_OF(unexpected, struct message, unexpected)->offer.send == send;
}

void receive_on_cancel(int id, const struct header *header, size_t body_bytes)
{
    const struct offer *offer = (const struct offer *)(header + 1);
    if (body_bytes != sizeof *offer || !offer->send || label_is_wild(&header->label))
        peer_sent_nonsense(id, header);
    struct unexpected *found = match_select(&header->label, is_offer_of, offer->send);
    if (!found)
        return;
    match_drop(found);
    discard(found);
    peer_post(peer_get(id), &(struct header){.kind = PACKET_CANCELLED, .id = offer->send}, NULL, 0);
}

/* Calls */

static enum status cancel(struct request *request)
{
    struct receive *receive = (struct receive *)request;
    if (list_empty(&receive->posted.entry.link))
        return OK; /* too late */
    match_unpost(&receive->posted);
    request->outcome.cancelled = true;
    complete(receive);
    return OK;
}

static void destroy(struct request *request)
{
    pool_give(&receive_pool, request);
}

/* For a receive that has no message yet. One whose caller is blocked cannot stay pending. */
static enum status find_failure(const struct receive *receive)
{
    const struct label *label = &receive->posted.entry.label;
    enum status status = envelope_check(
        &(struct envelope){receive->request.team, label->context % LANES, label->source, 0});
    return status == ERR_PROC_FAILED_PENDING && receive->blocking ? ERR_PROC_FAILED : status;
}

static bool is_doomed(const struct posted *posted)
{
    enum status status = find_failure(CONTAINER_OF(posted, struct receive, posted));
    return status != OK && status != ERR_PROC_FAILED_PENDING;
}

static enum status hindered(const struct request *request)
{
    const struct receive *receive = (const struct receive *)request;
    if (list_empty(&receive->posted.entry.link) || find_failure(receive) != ERR_PROC_FAILED_PENDING)
        return OK;
    return ERR_PROC_FAILED_PENDING;
}

static void describe(const struct request *request, struct wait *wait)
{
    const struct entry *entry = &((const struct receive *)request)->posted.entry;
    const struct label *label = &entry->label;
    if (list_empty(&entry->link))
        wait_for_rank(wait, request->team, request->outcome.source, true);
    else
        wait_for_message(wait, request->team, label->context % LANES, label->source, label->tag,
                         false);
}

static void describe_posted(const struct posted *posted, void *wait)
{
    describe(&CONTAINER_OF(posted, struct receive, posted)->request, wait);
}

void receives_describe(struct wait *wait)
{
    match_visit_posted(describe_posted, wait);
}

static const struct request_kind receive_kind = {
    .destroy = destroy, .cancel = cancel, .hindered = hindered, .describe = describe};

static inline struct receive *receive_new(const struct buffer *buffer, struct team *team)
{
    struct receive *receive = pool_take(&receive_pool);
    request_init(&receive->request, &receive_kind, team);
    receive->buffer = *buffer;
    receive->blocking = false;
    receive->passage = NULL;
    datatype_retain(buffer->type);
    return receive;
}

static inline struct label pattern_for(const struct envelope *from)
{
    return (struct label){from->team->context + from->lane, from->rank, from->team->rank,
                          from->tag};
}

static inline void post(struct receive *receive, const struct envelope *from)
{
    receive->posted.entry.label = pattern_for(from);
    struct unexpected *found = match_message(&receive->posted.entry.label);
    /* What a lost peer had sent is still good. */
    if (unlikely(failures.count) && (!found || team_fate(from->team)->revoked) &&
        is_doomed(&receive->posted)) {
        list_init(&receive->posted.entry.link);
        end_with(receive, find_failure(receive));
        return;
    }
    if (likely(!found)) {
        match_post(&receive->posted);
        return;
    }
    list_init(&receive->posted.entry.link);
    match_drop(found);
    take_message(receive, CONTAINER_OF(found, struct message, unexpected));
}

struct request *pml_irecv(const struct buffer *buffer, const struct envelope *from)
{
    struct receive *receive = receive_new(buffer, from->team);
    post(receive, from);
    return &receive->request;
}

struct request *pml_irecv_through(const struct buffer *buffer, const struct envelope *from,
                                  const struct passage *passage)
{
    struct receive *receive = receive_new(buffer, from->team);
    receive->passage = passage->rails ? passage : NULL;
    post(receive, from);
    return &receive->request;
}

enum status pml_recv(const struct buffer *buffer, const struct envelope *from,
                     struct outcome *outcome)
{
    struct receive receive;
    request_init(&receive.request, &receive_kind, NULL);
    receive.request.team = from->team; /* not retained: this request is never freed */
    receive.buffer = *buffer;
    receive.blocking = true;
    receive.passage = NULL;
    datatype_retain(buffer->type);
    post(&receive, from);
    request_wait(&receive.request);
    if (outcome)
        *outcome = receive.request.outcome;
    enum status status = request_status(&receive.request);
    if (unlikely(status != OK))
        free(receive.request.failure);
    return status;
}

bool pml_probe(const struct envelope *from, struct outcome *outcome, struct message **taken)
{
    struct label pattern = pattern_for(from);
    struct unexpected *found = match_message(&pattern);
    if (!found)
        return false;
    struct message *message = CONTAINER_OF(found, struct message, unexpected);
    if (outcome)
        *outcome = (struct outcome){.source = found->exact.label.source,
                                    .tag = found->exact.label.tag,
                                    .bytes = message->offer.bytes};
    if (taken) {
        match_drop(found);
        message->team = from->team;
        team_retain(from->team);
        *taken = message;
    }
    return true;
}

struct request *pml_irecv_message(const struct buffer *buffer, struct message *message)
{
    struct receive *receive = receive_new(buffer, message->team);
    list_init(&receive->posted.entry.link);
    take_message(receive, message);
    return &receive->request;
}

struct team *pml_message_team(const struct message *message)
{
    return message->team;
}

static void abandon(struct unexpected *unexpected)
{
    struct message *message = CONTAINER_OF(unexpected, struct message, unexpected);
    if (!message->peer->said_farewell)
        return;
    farewell_note_unreceived(&unexpected->exact.label, message->offer.bytes);
    if (message->offer.send)
        peer_post(message->peer, &(struct header){.kind = PACKET_DONE, .id = message->offer.send},
                  NULL, 0);
    match_drop(unexpected);
    discard(unexpected);
}

void receives_abandon(void)
{
    match_visit(abandon);
}

/* An offer stays until its sender calls it back. */
static void drop_if_revoked(struct unexpected *unexpected)
{
    struct message *message = CONTAINER_OF(unexpected, struct message, unexpected);
    if (message->offer.send || message->peer->filling_unexpected == message ||
        !context_is_revoked(unexpected->exact.label.context))
        return;
    peer_repay(message->peer, message->kept);
    match_drop(unexpected);
    discard(unexpected);
}

/* A receive that has matched a living sender ends by itself, and so does any get. */
void receives_end_failed(void)
{
    struct list doomed = LIST_INIT(doomed);
    match_cull(is_doomed, &doomed);
    while (!list_empty(&doomed)) {
        struct receive *receive =
            CONTAINER_OF(list_pop(&doomed), struct receive, posted.entry.link);
        end_with(receive, find_failure(receive));
    }
    rendezvous_end_failed();
    for (int i = 0; i < failures.lost_count; i++) {
        struct peer *peer = peers[failures.lost[i]];
        struct receive *receive = peer->filling;
        peer->filling = NULL;
        if (receive)
            end_with(receive, peer_failure(peer));
    }
    match_visit(drop_if_revoked);
}

void receives_finalize(void)
{
    match_finalize();
    pool_empty(&receive_pool);
    pool_empty(&message_pool);
}
