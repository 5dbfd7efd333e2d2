#include "coll/cuda/proxy.h"

#include "base/memory.h"
#include "coll/cuda/program.h"
#include "pml/pml.h"

/* One direction of one channel: the messages of steps `done` up to `begun` are under way. */
struct flow {
    uint64_t done, begun;
    struct request *requests[FIFO_SLOTS]; /* NULL for a send that was complete at once */
};

struct proxy {
    struct team team; /* the two peers; a message's tag is its channel */
    struct proxy_plan plan;
    struct end_layout layout;
    bool stopped;
    struct channel {
        struct flow in, out;
        struct passage way_in, way_out;
    } channels[];
};

static void destroy(struct team *team)
{
    free(CONTAINER_OF(team, struct proxy, team));
}

/* The nearest NICs take the channels in turn, and the ranks of a host begin with different ones. */
struct proxy *proxy_new(struct proxy_plan plan)
{
    struct end_layout layout = program_layout();
    struct proxy *proxy = memory_new(1, sizeof *proxy + layout.channels * sizeof(struct channel));
    struct roster *pair = roster_new(
        2, (int[]){plan.first ? job.rank : plan.peer, plan.first ? plan.peer : job.rank});
    team_init(&proxy->team, plan.context, !plan.first, pair, NULL, destroy);
    roster_release(pair);
    proxy->plan = plan;
    proxy->layout = layout;
    struct passage passage = {gpu_describe(plan.slots), plan.gpu, plan.exits.nearest_mask};
    for (unsigned i = 0; i < layout.channels; i++) {
        struct channel *channel = &proxy->channels[i];
        channel->way_in = channel->way_out = passage;
        if (plan.exits.count)
            channel->way_out.rails = 1U
                                     << plan.exits.nearest[(i + job.local_rank) % plan.exits.count];
    }
    return proxy;
}

static struct buffer slot_at(const struct proxy *proxy, bool far, unsigned channel, uint64_t step,
                             size_t bytes)
{
    size_t slot = (far * proxy->layout.channels + channel) * FIFO_SLOTS + step % FIFO_SLOTS;
    bool on_device = proxy->channels[channel].way_in.allocation.on_device;
    return (struct buffer){proxy->plan.slots + slot * proxy->layout.slot_bytes, (int64_t)bytes,
                           datatype_byte, on_device ? MEMORY_DEVICE : MEMORY_HOST};
}

/* Tells the kernel of the messages that are complete, in their order. */
static enum status retire(struct flow *flow, uint64_t *counter, bool may_stay)
{
    while (flow->done < flow->begun) {
        struct request *request = flow->requests[flow->done % FIFO_SLOTS];
        if (request && !request->done)
            break;
        /* Receives are posted ahead, for calls that a peer who has parted never makes. */
        if (request && request->outcome.status != OK && may_stay)
            break;
        flow->done++;
        TRY(request_finish(request));
        __atomic_store_n(counter, flow->done, __ATOMIC_RELEASE);
    }
    return OK;
}

static enum status pump_channel(struct proxy *proxy, unsigned number)
{
    struct fifo_counters *near = proxy->plan.near + number, *far = proxy->plan.far + number;
    struct channel *channel = &proxy->channels[number];
    struct flow *in = &channel->in, *out = &channel->out;
    struct envelope envelope = {&proxy->team, LANE_USER, 1 - proxy->team.rank, (int)number};

    for (uint64_t filled = __atomic_load_n(&far->filled, __ATOMIC_ACQUIRE); out->begun < filled;
         out->begun++) {
        struct buffer slot =
            slot_at(proxy, true, number, out->begun, far->lengths[out->begun % FIFO_SLOTS]);
        out->requests[out->begun % FIFO_SLOTS] =
            pml_isend_through(&slot, &envelope, &channel->way_out);
    }
    for (uint64_t freed = __atomic_load_n(&far->freed, __ATOMIC_ACQUIRE);
         in->begun < freed + FIFO_SLOTS; in->begun++) {
        struct buffer slot = slot_at(proxy, false, number, in->begun, proxy->layout.slot_bytes);
        in->requests[in->begun % FIFO_SLOTS] =
            pml_irecv_through(&slot, &envelope, &channel->way_in);
    }
    TRY(retire(out, &near->freed, false));
    return retire(in, &near->filled, peer_get(proxy->plan.peer)->parted);
}

enum status proxy_pump(struct proxy *proxy, unsigned channels, bool *sending)
{
    for (unsigned channel = 0; channel < channels; channel++) {
        TRY(pump_channel(proxy, channel));
        *sending |= proxy->channels[channel].out.done < proxy->channels[channel].out.begun;
    }
    return OK;
}

static bool stop_flow(const struct flow *flow, bool cancels)
{
    bool quiet = true;
    for (uint64_t step = flow->done; step < flow->begun; step++) {
        struct request *request = flow->requests[step % FIFO_SLOTS];
        if (request && !request->done && cancels)
            request->kind->cancel(request);
        quiet &= !request || request->done;
    }
    return quiet;
}

bool proxy_stop(struct proxy *proxy)
{
    bool quiet = true;
    for (unsigned i = 0; i < proxy->layout.channels; i++) {
        quiet &= stop_flow(&proxy->channels[i].in, !proxy->stopped);
        quiet &= stop_flow(&proxy->channels[i].out, !proxy->stopped);
    }
    proxy->stopped = true;
    return quiet;
}

static void free_flow(struct flow *flow)
{
    for (; flow->done < flow->begun; flow->done++)
        if (flow->requests[flow->done % FIFO_SLOTS])
            request_free(flow->requests[flow->done % FIFO_SLOTS]);
}

void proxy_free(struct proxy *proxy)
{
    for (unsigned i = 0; i < proxy->layout.channels; i++) {
        free_flow(&proxy->channels[i].in);
        free_flow(&proxy->channels[i].out);
    }
    team_release(&proxy->team);
}
