/* Frames: their memory, and their way into libfabric. */
#include <string.h>

#include "base/memory.h"
#include "boot/strangers.h"
#include "btl/ofi/net.h"

enum { MAX_SPARE_FRAMES = 64 };

/* The newest is taken first: it is in the cache, and pages of the others may stay untouched. */
static struct list spare = LIST_INIT(spare);
static int spare_count;

static void frame_free(struct frame *frame)
{
    for (int i = 0; i < BTL_MAX_RAILS; i++)
        if (frame->registrations[i])
            fi_close(&frame->registrations[i]->fid);
    free(frame);
}

struct frame *frame_take(void)
{
    struct frame *frame;
    if (likely(spare_count)) {
        frame = CONTAINER_OF(spare.previous, struct frame, operation.link);
        list_remove(&frame->operation.link);
        spare_count--;
    } else {
        frame = memory_resize(NULL, 1, sizeof *frame);
        for (int i = 0; i < BTL_MAX_RAILS; i++)
            frame->registrations[i] = NULL;
    }
    frame->bytes = sizeof frame->header;
    return frame;
}

void frame_give(struct frame *frame)
{
    if (spare_count == MAX_SPARE_FRAMES) {
        frame_free(frame);
        return;
    }
    list_append(&spare, &frame->operation.link);
    spare_count++;
}

static void free_each(struct list *frames)
{
    LIST_FOR_EACH (link, frames)
        frame_free(CONTAINER_OF(link, struct frame, operation.link));
    list_init(frames);
}

/* After fetches_free, which takes the reads out of net.posted. */
void frames_free(void)
{
    LIST_FOR_EACH (link, &net.known)
        free_each(&CONTAINER_OF(link, struct net_peer, known)->outgoing);
    free_each(&net.posted);
    free_each(&spare);
    spare_count = 0;
}

struct copy *copy_new(const struct wire_header *frame, size_t bytes)
{
    struct copy *copy = memory_resize(NULL, 1, offsetof(struct copy, header) + bytes);
    copy->bytes = bytes;
    memcpy((char *)copy + offsetof(struct copy, header), frame, bytes);
    return copy;
}

void copies_free(struct list *copies)
{
    LIST_FOR_EACH (link, copies)
        free(copy_of(link));
    list_init(copies);
}

void operation_posted(struct operation *operation)
{
    list_append(&net.posted, &operation->link);
    operation->path->rail->operations++;
    net.in_flight++;
}

static void stop_counting(const struct operation *operation)
{
    operation->path->rail->operations--;
    net.in_flight--;
}

void operation_ended(struct operation *operation)
{
    list_remove(&operation->link);
    if (likely(operation->kind != WRITTEN_OFF))
        stop_counting(operation);
}

void frames_write_off(const struct path *path)
{
    LIST_FOR_EACH (link, &net.posted) {
        struct operation *operation = CONTAINER_OF(link, struct operation, link);
        if (operation->path != path || operation->kind == READING || operation->kind == WRITTEN_OFF)
            continue;
        operation->kind = WRITTEN_OFF;
        stop_counting(operation);
    }
}

static int find_descriptor(struct frame *frame, struct rail *rail, void **descriptor)
{
    struct fid_mr **registration = &frame->registrations[rail->index];
    *descriptor = NULL;
    if (!rail->registers_local)
        return 0;
    if (!*registration) {
        int result = rail_register(rail, frame->data, rail->frame_bytes, NO_GPU, FI_SEND | FI_RECV,
                                   registration);
        if (result != 0) /* operations that end will give lockable memory back */
            return result == -FI_ENOMEM && net.in_flight + net.exposed ? -FI_EAGAIN : result;
    }
    *descriptor = fi_mr_desc(*registration);
    return 0;
}

int frame_receive(struct frame *frame, struct rail *rail)
{
    void *descriptor;
    int result = find_descriptor(frame, rail, &descriptor);
    frame->operation.kind = RECEIVING;
    frame->operation.path = NULL;
    if (result == 0)
        result = (int)fi_recv(rail->endpoint, frame->data, rail->frame_bytes, descriptor,
                              FI_ADDR_UNSPEC, &frame->operation);
    if (result == 0)
        list_append(&net.posted, &frame->operation.link);
    return result;
}

static int post_send(struct frame *frame, struct path *path)
{
    struct rail *rail = path->rail;
    void *descriptor;
    int result =
        rail->operations < MAX_OPERATIONS ? find_descriptor(frame, rail, &descriptor) : -FI_EAGAIN;
    frame->operation.kind = frame->header.kind == FRAME_PACKETS ? SENDING : SIGNALLING;
    frame->operation.path = path;
    if (result == 0)
        result = (int)fi_send(rail->endpoint, frame->data, frame->bytes, descriptor, path->address,
                              &frame->operation);
    if (result == 0)
        operation_posted(&frame->operation);
    return result;
}

int frame_send(struct frame *frame, struct path *path, enum frame_kind kind, uint32_t sequence)
{
    struct net_peer *peer = path->peer;
    struct rail *rail = path->rail;
    frame->header = (struct wire_header){.secret = net.gate.secret,
                                         .from = net.gate.rank,
                                         .to = peer->link.peer,
                                         .version = WIRE_VERSION,
                                         .kind = kind,
                                         .rail = rail->index,
                                         .sequence = sequence,
                                         .received = peer->received,
                                         .delivered = peer->delivered};
    if (unlikely(boot_is_stranger(peer->link.peer))) {
        frame->header.secret = stranger_passport(peer->link.peer)->secret.words[0];
        frame->header.key = own_passport.key;
    }
    bool injects = frame->bytes <= rail->inject_bytes;
    int result = likely(path->address != FI_ADDR_NOTAVAIL) ? 0 : path_resolve(path);
    if (likely(result == 0))
        result = injects ? (int)fi_inject(rail->endpoint, frame->data, frame->bytes, path->address)
                         : post_send(frame, path);
    if (unlikely(result != 0))
        return result;
    if (peer->has_spare && kind == FRAME_PACKETS && sequence == peer->sent)
        list_append(&peer->kept, &copy_new(&frame->header, frame->bytes)->link);
    if (injects)
        frame_give(frame);
    /* A ping may go astray, so its counts tell the peer nothing for certain. */
    if (kind == FRAME_PACKETS || kind == FRAME_ACK)
        peer->reported = peer->delivered;
    return 0;
}
