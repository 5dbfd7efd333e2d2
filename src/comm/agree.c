#include "comm/agree.h"

#include "base/memory.h"
#include "boot/boot.h"
#include "datatype/op.h"
#include "pml/pml.h"

enum status agree_broadcast(struct team *team, int root, void *data, size_t bytes)
{
    struct coll_call call = broadcast_call(team, root, data, bytes);
    return coll_run(&call);
}

enum status agree_allgather(struct team *team, const void *mine, void *all, size_t bytes)
{
    return coll_run(&(struct coll_call){.kind = COLL_ALLGATHER,
                                        .constructs = true,
                                        .team = team,
                                        .send.first = buffer_of_bytes(mine, bytes),
                                        .recv.first = buffer_of_bytes(all, bytes)});
}

enum status agree_on_all(struct team *team, bool *holds)
{
    struct buffer flag = buffer_of_bytes(holds, sizeof *holds);
    return coll_run(&(struct coll_call){.kind = COLL_ALLREDUCE,
                                        .constructs = true,
                                        .in_place = true,
                                        .team = team,
                                        .send.first = flag,
                                        .recv.first = flag,
                                        .op = op_band});
}

/* A binary tree of plain messages: with no context yet, there is no team to run a collective on.
 * A rank that gets none passes that on, lest those below it wait for ever. */
enum status agree_on_context(struct team *team, const struct roster *ranks, int place, int tag,
                             uint64_t *context)
{
    struct buffer buffer = buffer_of_bytes(context, sizeof *context);
    struct envelope envelope = {.team = team, .lane = LANE_SETUP, .tag = tag};
    enum status status = OK;
    if (place == 0) {
        *context = team_draw_context();
    } else {
        *context = CONTEXT_JOB;
        envelope.rank = roster_peer(ranks, (place - 1) / 2);
        status = pml_recv(&buffer, &envelope, NULL);
        if (status == OK && *context == CONTEXT_JOB)
            status = fail(ERR_PROC_FAILED, "a member of the group has failed");
    }
    for (int64_t child = 2LL * place + 1; child <= 2LL * place + 2 && child < ranks->size;
         child++) {
        envelope.rank = roster_peer(ranks, child);
        enum status sent = pml_send(&buffer, &envelope, SEND_STANDARD);
        status = sent != OK ? sent : status;
    }
    return status;
}

enum status agree_swap(struct team *team, int rank, int tag, struct buffer give, struct buffer get)
{
    struct envelope envelope = {team, LANE_SETUP, rank, tag};
    struct request *receive = pml_irecv(&get, &envelope);
    enum status sent = pml_send(&give, &envelope, SEND_STANDARD);
    TRY(request_finish(receive));
    return sent;
}

/* FNV-1a. */
uint64_t agree_hash(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return hash;
}

static void free_team(struct team *team)
{
    free(team);
}

struct team *agree_team(struct roster *members, int rank, const char *name)
{
    uint64_t context = agree_hash(name);
    for (int i = 0; i < members->size; i++)
        context = context_mix(context, boot_peer_key(roster_peer(members, i)));
    struct team *team = memory_new(1, sizeof *team);
    team_init(team, context, rank, members, NULL, free_team);
    return team;
}

enum status agree_by_name(struct roster *members, int rank, const char *name, uint64_t *context)
{
    struct team *team = agree_team(members, rank, name);
    struct roster all = {.size = members->size, .stride = 1};
    enum status status = agree_on_context(team, &all, rank, 0, context);
    team_release(team);
    return status;
}
