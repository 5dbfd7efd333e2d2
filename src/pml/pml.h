/* Messages between the members of a team, with MPI's matching and ordering. Arguments are valid:
 * ranks name one of team->partners, never RANK_NULL, and tags are not negative. A request keeps its
 * own copy of the buffer's description, and retains the team and the datatype. */
#pragma once

#include "datatype/buffer.h"
#include "pml/request.h"

/* Starts the runtime up to this layer: parameters, the job, transports. With `threads`, the caller
 * comes back holding the runtime lock, as it does if PLAIT_ASYNC_PROGRESS is set. */
enum status pml_init(bool threads);

/* Delivers what is still being sent, waits for all ranks to do the same, and leaves the job. */
enum status pml_finalize(void);

/* Starts the runtime for strangers, before, during or after a job. It then runs until the process
 * ends: pml_finalize only leaves the job, and pml_init cannot follow that. */
enum status pml_welcome_strangers(void);

/* At exit: the peers that the network reaches are lost from now on. */
void pml_stop_network(void);

/* What all ranks must agree on, a line each; the caller frees it. And a check against rank 0's. */
char *pml_settings(bool with_strangers);
enum status pml_compare_settings(const char *first, bool with_strangers);

/* The other end of a message. A receive may have ANY_SOURCE and ANY_TAG. */
struct envelope {
    struct team *team;
    enum lane lane;
    int rank, tag;
};

enum send_mode { SEND_STANDARD, SEND_SYNCHRONOUS };

/* Returns NULL if the send is already complete. */
struct request *pml_isend(const struct buffer *buffer, const struct envelope *to,
                          enum send_mode mode);

/* A message longer than the buffer fills it, and ends the request with ERR_TRUNCATE. */
struct request *pml_irecv(const struct buffer *buffer, const struct envelope *from);

/* The same for a proxy's bytes, which move as the passage says. It outlasts the request. Device
 * memory is then copied only if a NIC cannot reach it after all. */
struct passage;
struct request *pml_isend_through(const struct buffer *buffer, const struct envelope *to,
                                  const struct passage *passage);
struct request *pml_irecv_through(const struct buffer *buffer, const struct envelope *from,
                                  const struct passage *passage);

static inline enum status pml_send(const struct buffer *buffer, const struct envelope *to,
                                   enum send_mode mode)
{
    struct request *request = pml_isend(buffer, to, mode);
    return likely(!request) ? OK : request_finish(request);
}

enum status pml_recv(const struct buffer *buffer, const struct envelope *from,
                     struct outcome *outcome);

/* A message that has arrived and has been taken out of matching. It retains its team. */
struct message;

/* Whether a matching message has arrived; makes no progress. If `taken` is not NULL, the message is
 * handed over, for pml_irecv_message. */
bool pml_probe(const struct envelope *from, struct outcome *outcome, struct message **taken);
struct request *pml_irecv_message(const struct buffer *buffer, struct message *message);
struct team *pml_message_team(const struct message *message);

/* Notices are short messages to a peer that need no receive. They keep their order. */
enum notice {
    NOTICE_COLLECTIVE,
    NOTICE_MISMATCH,
    NOTICE_REVOKED,
    NOTICE_CONSENSUS,
    NOTICE_PARTING,
    NOTICE_WINDOW,
    NOTICE_FILE,
    NOTICES
};
enum { NOTICE_MAX_BYTES = 512 };

/* `handler` runs inside a transport's poll, under the rules of request.on_done. */
void pml_on_notice(enum notice notice, void (*handler)(int peer, const void *data, size_t bytes));
void pml_notify(int peer, enum notice notice, const void *data, size_t bytes);

/* Whether this rank reaches the ranks of its host through shared memory. The same on all ranks. */
bool pml_uses_shared_memory(void);
