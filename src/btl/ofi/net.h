/* The state of the ofi transport, which its files share.
 *
 * Packets travel in numbered frames on the best path that has answered a ping. Large messages are
 * read over all good paths at once. A sender stays within a window of frames that the receiver has
 * not delivered, so the receiver can always take what arrives, and pings are never held up.
 * Where a pair has several paths, frames are kept until confirmed, so that a path may fail.
 *
 * Two threads come here, under net.mutex: whichever holds the runtime lock, and the courier, which
 * stands in while the application computes. Only the first calls the layer above. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "base/list.h"
#include "btl/ofi/rail.h"

enum { WINDOW_FRAMES = 64, MAX_PATHS = 2 * BTL_MAX_RAILS, WATCH_ROUND = 250 * MILLISECOND };

#define NEVER INT64_MAX

/* Something posted to libfabric. */
struct operation {
    struct fi_context2 context; /* first: its address comes back with the completion */
    struct list link;
    enum { RECEIVING, SENDING, SIGNALLING, READING, WRITTEN_OFF } kind;
    struct path *path; /* NULL when receiving */
};

struct frame {
    struct operation operation;
    struct fid_mr *registrations[BTL_MAX_RAILS]; /* made on first use, and kept */
    size_t bytes;
    union {
        struct wire_header header;
        char data[SOCKET_FRAME_BYTES];
    };
};

/* Of a frame that came before it could be delivered, or that may have to be sent again. */
struct copy {
    struct list link;
    size_t bytes;
    struct wire_header header; /* and the rest after it */
};

static inline struct copy *copy_of(struct list *link)
{
    return CONTAINER_OF(link, struct copy, link);
}

/* From one of our rails to one of a peer's. */
struct path {
    struct net_peer *peer;
    struct rail *rail;
    int remote_rail;
    struct card_rail remote; /* until we connect, only its address */
    fi_addr_t address;
    enum { PATH_SPARE, PATH_PROBED, PATH_UP, PATH_ABANDONED, PATH_FAILED } state;
    bool owes_ping, owes_pong;
    int error; /* libfabric's last word on a ping */
    int64_t probed_at, ping_at;
    int reads;
    bool reads_refused; /* the last was, as while the reader connects */
    /* For the watch, whose clock this uses. */
    bool advanced; /* frames were confirmed or a read ended, since its last round */
    int64_t waiting_since, pong_at, failed_at;
    bool suspect; /* it has yet to show that it works */
    int strikes;  /* rounds since then in which another path answered */
    int failures;
};

struct net_peer {
    struct link link; /* its btl is NULL until we connect, though frames may come before */
    struct list known, busy;
    struct path *paths[MAX_PATHS];
    int path_count;
    struct path *main; /* carries the frames; NULL until a path is up */
    size_t frame_bytes;

    struct list outgoing; /* frames not yet posted; the last takes more packets */
    int outgoing_count;
    uint32_t sent, confirmed, cleared; /* frames posted; that the peer received; and delivered */
    unsigned burst, burst_packets;     /* the last burst that had packets for it, and how many */

    bool has_spare;       /* path, of the provider in use */
    bool in_doubt;        /* its paths are to be checked */
    struct list kept;     /* with a spare, copies of the frames that it has not confirmed */
    struct list *repeat;  /* the next of those to send again, or NULL */
    uint32_t asked_about; /* what `sent` was when we last asked it to confirm */

    struct list early; /* arrivals that overtook another */
    uint32_t received, delivered, reported;
    int ack_rail; /* its rail that the frames to acknowledge came from */

    struct list fetches; /* those with bytes not yet asked for */
    size_t unasked_bytes;

    int64_t connected_at, reached_at; /* on the watch's clock */
    bool seems_stopped;
    bool given_up;  /* we have reported that it cannot be reached, or it is forgotten */
    bool forgotten; /* nothing more goes to it, or is taken from it */
    struct {
        struct path *path;
        int error;
        int64_t at;
    } fault;
};

extern INTERNAL struct net {
    pthread_mutex_t mutex;
    int depth; /* of calls from above, which nest through deliver; under the runtime lock */
    btl_deliver *deliver;
    struct wire_gate gate;
    struct card card;
    struct rail rails[BTL_MAX_RAILS];
    int rail_count;

    struct net_peer **peers; /* by rank; NULL until used */
    struct list known;
    struct list busy;     /* peers with something to post */
    struct list arrivals; /* frames in order, waiting for delivery */
    struct list fetched;  /* reads that have ended, waiting for their callback */
    struct list posted;   /* operations */
    int in_flight;        /* sends and reads */
    int exposed;
    bool holding;     /* a frame waits for more packets */
    unsigned calls;   /* that poll or send: while they come, the courier leaves the rails alone */
    int64_t retry_at; /* when libfabric should be asked again for what it refused */
} net;

/* Whether something waits to be passed to the layer above. */
static inline bool net_has_news(void)
{
    return !list_empty(&net.arrivals) || !list_empty(&net.fetched);
}

/* frame.c: buffers. */
struct frame *frame_take(void);
void frame_give(struct frame *frame);
void frames_free(void);
/* These return 0 or libfabric's negative result. After 0 the frame is no longer the caller's. */
int frame_send(struct frame *frame, struct path *path, enum frame_kind kind, uint32_t sequence);
int frame_receive(struct frame *frame, struct rail *rail);
void operation_posted(struct operation *operation);
void operation_ended(struct operation *operation);
/* Stops waiting for the path's sends, which may never end. */
void frames_write_off(const struct path *path);
struct copy *copy_new(const struct wire_header *frame, size_t bytes);
void copies_free(struct list *copies);

/* peer.c: peers and their paths. */
struct net_peer *net_peer_get(int rank);
enum status net_peer_connect(int rank, struct link **link);
void net_peer_mark_busy(struct net_peer *peer);
/* Posts what the busy peers can. Returns whether anything was posted. */
bool net_peers_advance(void);
void net_peers_free(void);
/* Takes note of a frame that came in on `rail`. */
void net_peer_heard(struct net_peer *peer, struct rail *rail, const struct wire_header *header,
                    size_t bytes);
void net_peer_choose_main(struct net_peer *peer);
void path_came_up(struct path *path);
void path_ping(struct path *path);
/* Before each use of path->address: a provider may start to connect as soon as it is given one.
 * Returns 0 or libfabric's negative result. */
int path_resolve(struct path *path);
/* Sends a frame without packets, if libfabric takes it now. */
bool path_signal(struct path *path, enum frame_kind kind);
/* Asks for another try soon, or, if `result` is worse than -FI_EAGAIN, records a fault. */
void path_refused(struct path *path, int result);

/* outgoing.c: packets into frames. */
void *outgoing_reserve(struct net_peer *peer, size_t bytes);
void outgoing_commit(struct net_peer *peer, size_t bytes, bool more);
bool outgoing_flush(struct net_peer *peer);
/* The application has come to wait or test. */
void outgoing_end_burst(void);

/* kept.c: frames to send again. */
void kept_release(struct net_peer *peer);
void kept_rewind(struct net_peer *peer);
bool kept_repeat(struct net_peer *peer);
/* Returns whether any are kept, and if so asks the peer to confirm them. */
bool kept_await_confirmation(struct net_peer *peer);

/* incoming.c: completions, and frames into packets. */
enum status incoming_start(struct rail *rail);
/* Reads the rail's queue. Without `deliver`, frames are only put among net.arrivals. */
bool incoming_poll(struct rail *rail, bool deliver);
bool incoming_deliver_arrivals(void);
bool incoming_owes_ack(const struct net_peer *peer);

/* fetch.c: reads of a peer's memory. */
bool fetch_expose(struct net_peer *peer, const void *address, size_t bytes,
                  const struct passage *passage, struct region *region, void **pin);
int fetch_rails(const struct net_peer *peer, struct link_rail rails[BTL_MAX_RAILS]);
void fetch_conceal(void *pin);
bool fetch_start(struct net_peer *peer, struct transfer *transfer);
bool fetch_advance(struct net_peer *peer);
void fetch_piece_ended(struct operation *operation);
void fetch_piece_failed(struct operation *operation);
/* Fails the fetches that have no other path. */
void fetches_drop_path(const struct path *path);
/* After it has been stopped. */
void fetches_drop_rail(const struct rail *rail);
bool fetch_report(void);
void fetches_free(void);

/* watch.c: deadlines, and warnings about slower paths. */
int64_t watch_now(void);
void watch_connect(struct net_peer *peer, const struct card *theirs);
/* Returns whether a path has failed. */
bool watch_peers(void);
void watch_close(void);
/* True in one round of each second that has passed since then. */
bool watch_each_second(int64_t since);
/* Whether it owes us what even a crowded network does at once. */
bool path_is_stuck(const struct path *path);
/* Without an outcome, gives that of the last ping. The caller frees the text. */
char *path_describe(const struct path *path, const char *outcome);

/* failover.c: paths that fail while others work. */
/* A round of the watch, for a peer with a spare path. Returns whether a path has failed. */
bool failover_watch(struct net_peer *peer, int64_t patience);
/* For a peer that is lost: takes all its paths out of use, for good. */
void failover_forget(struct net_peer *peer);

/* courier.c: the thread. */
enum status courier_start(void);
void courier_stop(void);
/* On the way out to the application: sees to it that the courier takes up unfinished work. */
void courier_hand_over(void);
/* After a poll, which has done the courier's work: puts off a visit that is nearly due. */
void courier_put_off(void);
/* Fills in what to sleep on, for either thread, and lowers `*nanoseconds` as far as it must. */
int net_prepare_sleep(struct pollfd *fds, int64_t *nanoseconds);
/* Readable when another thread has made progress, until courier_collect. */
int courier_bell(void);
void courier_collect(void);
