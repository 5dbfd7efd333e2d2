#include "coll/cuda/proxy.h"

#include "base/memory.h"
#include "boot/boot.h"

/* One direction of one channel: the messages of steps `done` up to `begun` are under way. */
struct flow {
    uint64_t done, begun;
    struct request *requests[FIFO_SLOTS]; /* NULL for a send that was complete at once */
};

struct proxy {
    struct team team; /* the two peers; a message's tag is its channel */
    struct end_layout layout;
    char *near, *far;
    struct {
        struct flow in, out;
    } channels[];
};

static void destroy(struct team *team)
{
    free(CONTAINER_OF(team, struct proxy, team));
}

struct proxy *proxy_new(int peer, uint64_t context, struct end_layout layout, char *near, char *far)
{
    struct proxy *proxy =
        memory_new(1, sizeof *proxy + layout.channels * sizeof proxy->channels[0]);
    struct roster *pair = roster_new(2, (int[]){MIN(peer, job.rank), MAX(peer, job.rank)});
    team_init(&proxy->team, context, job.rank > peer, pair, NULL, destroy);
    roster_release(pair);
    proxy->layout = layout;
    proxy->near = near;
    proxy->far = far;
    return proxy;
}

static char *slot_at(const struct proxy *proxy, char *end, unsigned channel, uint64_t step)
{
    size_t slot = channel * FIFO_SLOTS + step % FIFO_SLOTS;
    return end + proxy->layout.bulk_slots_at + slot * proxy->layout.slot_bytes;
}

/* Tells the kernel of the messages that are complete, in their order. */
static enum status retire(struct flow *flow, uint64_t *counter)
{
    while (flow->done < flow->begun) {
        struct request *request = flow->requests[flow->done % FIFO_SLOTS];
        if (request && !request->done)
            break;
        flow->done++;
        TRY(request_finish(request));
        __atomic_store_n(counter, flow->done, __ATOMIC_RELEASE);
    }
    return OK;
}

static enum status pump_channel(struct proxy *proxy, unsigned channel)
{
    struct fifo_counters *near = (struct fifo_counters *)proxy->near + channel;
    struct fifo_counters *far = (struct fifo_counters *)proxy->far + channel;
    struct flow *in = &proxy->channels[channel].in, *out = &proxy->channels[channel].out;
    struct envelope envelope = {&proxy->team, LANE_USER, 1 - proxy->team.rank, (int)channel};

    for (uint64_t filled = __atomic_load_n(&far->filled, __ATOMIC_ACQUIRE); out->begun < filled;
         out->begun++) {
        struct buffer slot = buffer_of_bytes(slot_at(proxy, proxy->far, channel, out->begun),
                                             far->lengths[out->begun % FIFO_SLOTS]);
        out->requests[out->begun % FIFO_SLOTS] = pml_isend(&slot, &envelope, SEND_STANDARD);
    }
    for (uint64_t freed = __atomic_load_n(&far->freed, __ATOMIC_ACQUIRE);
         in->begun < freed + FIFO_SLOTS; in->begun++) {
        struct buffer slot = buffer_of_bytes(slot_at(proxy, proxy->near, channel, in->begun),
                                             proxy->layout.slot_bytes);
        in->requests[in->begun % FIFO_SLOTS] = pml_irecv(&slot, &envelope);
    }
    TRY(retire(out, &near->freed));
    return retire(in, &near->filled);
}

enum status proxy_pump(struct proxy *proxy, unsigned channels, bool *sending)
{
    for (unsigned channel = 0; channel < channels; channel++) {
        TRY(pump_channel(proxy, channel));
        *sending |= proxy->channels[channel].out.done < proxy->channels[channel].out.begun;
    }
    return OK;
}

static void abandon(struct flow *flow, bool receives)
{
    for (; flow->done < flow->begun; flow->done++) {
        struct request *request = flow->requests[flow->done % FIFO_SLOTS];
        if (request && !request->done && receives)
            request->kind->cancel(request);
        if (request)
            request_free(request);
    }
}

void proxy_free(struct proxy *proxy)
{
    for (unsigned channel = 0; channel < proxy->layout.channels; channel++) {
        abandon(&proxy->channels[channel].in, true);
        abandon(&proxy->channels[channel].out, false);
    }
    team_release(&proxy->team);
}
