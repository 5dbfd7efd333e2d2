/* Which receive gets which message. All ranks draw the same script of sends, receives, probes and
 * cancellations, and take its steps in turn; the receiver holds each result to two plain lists. */
#include "mpi/p2p/ring.h"
#include "support/random.h"

enum { STEPS = 400, EPISODES = 4, BURST = 4, COMMS = 2, TAGS = 4, ROOM = 100000 };

/* A message, or what a receive asks for. */
struct label {
    int comm, source, tag;
};

struct sent {
    struct label label;
    int bytes, seed;
};

struct posted {
    struct label label;
    char *data;
    MPI_Request request;
};

struct episode {
    uint64_t random;
    int receiver;
    MPI_Comm comms[COMMS];
    MPI_Request sends[STEPS * BURST];
    int send_count;
    /* The model, oldest first. */
    struct sent unexpected[STEPS * BURST];
    struct posted posted[STEPS];
    int unexpected_count, posted_count;
};

static int draw(struct episode *episode, int choices)
{
    return (int)random_between(&episode->random, 0, choices - 1);
}

static int draw_size(uint64_t *random)
{
    static const int limits[] = {0, 16, 64, 64, 1000, 1000, 20000, ROOM};
    return (int)random_between(random, 0, limits[random_between(random, 0, COUNT_OF(limits) - 1)]);
}

static struct label draw_wish(struct episode *episode)
{
    struct label wish;
    wish.comm = draw(episode, COMMS);
    wish.source = draw(episode, 3) ? draw(episode, world_size) : MPI_ANY_SOURCE;
    wish.tag = draw(episode, 3) ? draw(episode, TAGS) : MPI_ANY_TAG;
    return wish;
}

static bool matches(struct label wish, struct label message)
{
    return wish.comm == message.comm &&
           (wish.source == MPI_ANY_SOURCE || wish.source == message.source) &&
           (wish.tag == MPI_ANY_TAG || wish.tag == message.tag);
}

static int first_unexpected(const struct episode *episode, struct label wish)
{
    for (int i = 0; i < episode->unexpected_count; i++)
        if (matches(wish, episode->unexpected[i].label))
            return i;
    return -1;
}

/* Any source may win a wildcard, but only with the first of its messages that match. */
static struct sent expect_unexpected(struct episode *episode, struct label wish,
                                     const MPI_Status *status, bool taken)
{
    if (wish.source == MPI_ANY_SOURCE)
        wish.source = status->MPI_SOURCE;
    int at = first_unexpected(episode, wish);
    CHECK(at >= 0);
    struct sent sent = episode->unexpected[at];
    CHECK_STATUS(status, sent.label.source, sent.label.tag, sent.bytes);
    if (taken)
        memmove(&episode->unexpected[at], &episode->unexpected[at + 1],
                (--episode->unexpected_count - at) * sizeof sent);
    return sent;
}

static struct posted take_posted(struct episode *episode, int at)
{
    struct posted posted = episode->posted[at];
    memmove(&episode->posted[at], &episode->posted[at + 1],
            (--episode->posted_count - at) * sizeof posted);
    return posted;
}

static void arrive(struct episode *episode, struct sent sent)
{
    for (int i = 0; i < episode->posted_count; i++) {
        if (!matches(episode->posted[i].label, sent.label))
            continue;
        struct posted posted = take_posted(episode, i);
        MPI_Status status;
        CHECK_OK(MPI_Wait(&posted.request, &status));
        CHECK_STATUS(&status, sent.label.source, sent.label.tag, sent.bytes);
        CHECK_ARRIVED(posted.data, sent.bytes, sent.seed);
        free(posted.data);
        return;
    }
    episode->unexpected[episode->unexpected_count++] = sent;
}

/* What `from` has sent before is then known to `to`, since a pair's packets keep their order. */
static void hand_turn(int from, int to)
{
    CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_BYTE, world_rank == from ? to : MPI_PROC_NULL, 0, NULL, 0,
                          MPI_BYTE, world_rank == to ? from : MPI_PROC_NULL, 0, WORLD,
                          MPI_STATUS_IGNORE));
}

static void step_send(struct episode *episode)
{
    int source = draw(episode, world_size), count = 1 + draw(episode, BURST);
    struct sent burst[BURST];
    hand_turn(episode->receiver, source);
    for (struct sent *sent = burst; sent < burst + count; sent++) {
        sent->label.source = source;
        sent->label.comm = draw(episode, COMMS);
        sent->label.tag = draw(episode, TAGS);
        sent->bytes = draw_size(&episode->random);
        sent->seed = draw(episode, 1 << 16);
        bool synchronous = !draw(episode, 4);
        if (world_rank == source)
            CHECK_OK((synchronous ? MPI_Issend : MPI_Isend)(
                pattern(sent->seed), sent->bytes, MPI_BYTE, episode->receiver, sent->label.tag,
                episode->comms[sent->label.comm], &episode->sends[episode->send_count++]));
    }
    hand_turn(source, episode->receiver);
    for (int i = 0; world_rank == episode->receiver && i < count; i++)
        arrive(episode, burst[i]);
}

static void step_receive(struct episode *episode, struct label wish, bool blocks)
{
    MPI_Comm comm = episode->comms[wish.comm];
    struct posted posted = {wish, new_blank(ROOM), MPI_REQUEST_NULL};
    bool waiting = first_unexpected(episode, wish) >= 0;
    MPI_Status status;
    if (waiting && blocks)
        CHECK_OK(MPI_Recv(posted.data, ROOM, MPI_BYTE, wish.source, wish.tag, comm, &status));
    else
        CHECK_OK(
            MPI_Irecv(posted.data, ROOM, MPI_BYTE, wish.source, wish.tag, comm, &posted.request));
    if (!waiting) {
        episode->posted[episode->posted_count++] = posted;
        return;
    }
    if (!blocks)
        CHECK_OK(MPI_Wait(&posted.request, &status));
    struct sent sent = expect_unexpected(episode, wish, &status, true);
    CHECK_ARRIVED(posted.data, sent.bytes, sent.seed);
    free(posted.data);
}

static void step_probe(struct episode *episode, struct label wish, bool takes)
{
    MPI_Comm comm = episode->comms[wish.comm];
    MPI_Message message;
    MPI_Status status;
    int found;
    if (takes)
        CHECK_OK(MPI_Improbe(wish.source, wish.tag, comm, &found, &message, &status));
    else
        CHECK_OK(MPI_Iprobe(wish.source, wish.tag, comm, &found, &status));
    CHECK_EQUAL(found, first_unexpected(episode, wish) >= 0);
    if (!found)
        return;
    struct sent sent = expect_unexpected(episode, wish, &status, takes);
    if (!takes)
        return;
    step_probe(episode, wish, false); /* a message that is taken is no longer seen */
    char *data = new_blank(sent.bytes);
    MPI_Request request;
    CHECK_OK(MPI_Imrecv(data, sent.bytes, MPI_BYTE, &message, &request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_STATUS(&status, sent.label.source, sent.label.tag, sent.bytes);
    CHECK_ARRIVED(data, sent.bytes, sent.seed);
    free(data);
}

static void step_cancel(struct episode *episode, int choice)
{
    struct posted posted = take_posted(episode, choice % episode->posted_count);
    MPI_Status status;
    CHECK_OK(MPI_Cancel(&posted.request));
    CHECK_OK(MPI_Wait(&posted.request, &status));
    CHECK(was_cancelled(&status));
    CHECK_ARRIVED(posted.data, 0, 0);
    free(posted.data);
}

/* Sends come in tides, so that each of the two lists grows long in turn. */
static void step(struct episode *episode, bool flood)
{
    if (draw(episode, 100) < (flood ? 50 : 8)) {
        step_send(episode);
        return;
    }
    struct label wish = draw_wish(episode);
    int kind = draw(episode, 10), choice = draw(episode, STEPS);
    if (world_rank != episode->receiver)
        return;
    if (kind < 7)
        step_receive(episode, wish, choice % 2);
    else if (kind < 9)
        step_probe(episode, wish, choice % 2);
    else if (episode->posted_count)
        step_cancel(episode, choice);
}

TEST(matching_follows_the_model)
{
    static struct episode episode;
    for (int number = 0; number < EPISODES; number++) {
        episode = (struct episode){.random = random_seed() * EPISODES + number,
                                   .receiver = number % world_size};
        for (int i = 0; i < COMMS; i++)
            CHECK_OK(MPI_Comm_dup(WORLD, &episode.comms[i]));
        for (int i = 0; i < STEPS; i++)
            step(&episode, (i / 100 + number) % 2);
        while (episode.posted_count)
            step_cancel(&episode, 0);
        while (episode.unexpected_count) {
            int comm = episode.unexpected[0].label.comm;
            step_receive(&episode, (struct label){comm, MPI_ANY_SOURCE, MPI_ANY_TAG}, true);
        }
        CHECK_OK(MPI_Waitall(episode.send_count, episode.sends, MPI_STATUSES_IGNORE));
        for (int i = 0; i < COMMS; i++)
            CHECK_OK(MPI_Comm_free(&episode.comms[i]));
    }
}

/* With no turns: everyone sends to everyone at once, in sizes that mix the protocols. */
TEST(order_holds_under_load)
{
    enum { MESSAGES = 1000 };
    MPI_Request *sends = calloc((size_t)MESSAGES * world_size, sizeof *sends);
    int *heard = calloc(world_size, sizeof *heard), sizes[MESSAGES];
    uint64_t random = random_seed();
    for (int i = 0; i < MESSAGES; i++) {
        sizes[i] = draw_size(&random);
        for (int to = 0; to < world_size; to++)
            CHECK_OK(MPI_Isend(pattern(i + world_rank), sizes[i], MPI_BYTE, to, i, WORLD,
                               &sends[i * world_size + to]));
    }
    char *in = new_blank(ROOM);
    for (int i = 0; i < MESSAGES * world_size; i++) {
        MPI_Status status;
        CHECK_OK(MPI_Recv(in, ROOM, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
        int source = status.MPI_SOURCE, number = heard[source]++;
        CHECK_STATUS(&status, source, number, sizes[number]);
        CHECK_ARRIVED(in, sizes[number], number + source);
        memset(in, BLANK, sizes[number]);
    }
    CHECK_OK(MPI_Waitall(MESSAGES * world_size, sends, MPI_STATUSES_IGNORE));
    free(in);
    free(heard);
    free(sends);
}

TEST(tags_use_their_whole_range)
{
    int *limit, found;
    CHECK_OK(MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &limit, &found));
    CHECK(found && *limit >= 32767);
    int tags[32], count = 0;
    MPI_Request sends[COUNT_OF(tags)];
    for (int tag = *limit; tag > 0; tag /= 2, count++) {
        tags[count] = tag;
        CHECK_OK(MPI_Isend(&tags[count], 1, MPI_INT, NEXT, tag, WORLD, &sends[count]));
    }
    for (int i = count - 1; i >= 0; i--) {
        int value;
        MPI_Status status;
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, PREVIOUS, tags[i], WORLD, &status));
        CHECK_STATUS(&status, PREVIOUS, tags[i], sizeof value);
        CHECK_EQUAL(value, tags[i]);
    }
    CHECK_OK(MPI_Waitall(count, sends, MPI_STATUSES_IGNORE));
}
