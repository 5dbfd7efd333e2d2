#include "base/memory.h"
#include "coll/verifier/parts.h"

struct problem trial_problem(const struct trial *trial, int rank)
{
    struct problem problem = trial->problem;
    enum coll_kind kind = problem.kind;
    problem.rank = rank;
    if (problem.neighbors)
        problem.neighbors += rank;
    if (rank >= problem.size) {
        problem.rank -= trial->problem.size;
        problem.size = trial->problem.remote_size;
        problem.remote_size = trial->problem.size;
    } else if (coll_has_root(kind)) {
        problem.in_place &= rank == problem.root;
        if (problem.remote_size)
            problem.root = rank == problem.root ? RANK_ROOT : RANK_NULL;
    }
    return problem;
}

struct trial trial_new(const struct algorithm *algorithm, const struct problem *problem)
{
    struct trial trial = {.problem = *problem, .traits = algorithm->traits};
    trial.schedules = memory_new(trial_ranks(&trial), sizeof *trial.schedules);
    for (int rank = 0; rank < trial_ranks(&trial); rank++) {
        struct problem own = trial_problem(&trial, rank);
        trial.schedules[rank] = schedule_build(algorithm, &own);
    }
    return trial;
}

void trial_free(struct trial *trial)
{
    for (int rank = 0; rank < trial_ranks(trial); rank++)
        schedule_release(trial->schedules[rank]);
    free(trial->schedules);
}

enum { BEGUN = -1, ENDED = -2 };

struct player {
    int rank;
    struct problem problem;
    const struct schedule *schedule;
    int *chunk_numbers;
    struct value *values;
    int *waits;   /* by step: how many are left, or BEGUN or ENDED */
    int *cursors; /* by verb, other rank and channel: the next step on that link */
};

struct play {
    const struct trial *trial;
    struct player *players;
    struct terms terms;
    struct ready {
        int rank, step;
    } * ready;
    size_t ready_count, ready_capacity;
};

static struct value *values_at(const struct player *player, struct span span)
{
    return &player->values[player->chunk_numbers[span.area] + span.first];
}

static int *cursor(const struct play *play, int rank, enum verb verb, int other, int channel)
{
    return &play->players[rank].cursors[(other * CHANNELS + channel) * 2 + verb];
}

static void release(struct play *play, struct player *player, int step)
{
    if (player->waits[step]-- > 1)
        return;
    player->waits[step] = 0;
    if (play->ready_count == play->ready_capacity) {
        play->ready_capacity = 2 * play->ready_capacity + 64;
        play->ready = memory_resize(play->ready, play->ready_capacity, sizeof *play->ready);
    }
    play->ready[play->ready_count++] = (struct ready){player->rank, step};
}

static void end_step(struct play *play, struct player *player, int step)
{
    const struct schedule *schedule = player->schedule;
    player->waits[step] = ENDED;
    for (const int *next = &schedule->edges[schedule->steps[step].successors]; *next != NO_STEP;
         next++)
        release(play, player, *next);
}

static enum status store(struct play *play, struct player *player, int step, int offset,
                         struct value value)
{
    struct span result = span_at(player->schedule->steps[step].result, offset);
    if (!value.term)
        return fail(ERR_INTERN, "rank %d: step %d gets a chunk that holds nothing", player->rank,
                    step);
    int like = player->schedule->areas[result.area].like;
    if (!value_fits(play->trial, &player->problem, player->rank, like, result.first, value))
        return fail(ERR_INTERN, "rank %d: step %d gets a chunk of another size", player->rank,
                    step);
    *values_at(player, result) = value;
    return OK;
}

static enum status compute(struct play *play, struct player *player, int index)
{
    const struct step *step = &player->schedule->steps[index];
    for (int i = 0; i < step->result.count; i++) {
        struct value value = values_at(player, step->left)[i];
        if (step->verb == STEP_REDUCE && value.term) {
            struct value right = values_at(player, step->right)[i];
            if (right.term && right.piece != value.piece)
                return fail(ERR_INTERN, "rank %d: step %d reduces unlike chunks", player->rank,
                            index);
            value.term = right.term ? terms_reduce(&play->terms, value.term, right.term) : 0;
        }
        TRY(store(play, player, index, i, value));
    }
    end_step(play, player, index);
    return OK;
}

/* The two groups of a reduce-scatter cut one length of vector differently. So a whole vector, with
 * the same term throughout, may be received as a whole in other chunks. */
static bool is_recut(const struct player *sender, struct span sent, const struct player *receiver,
                     struct span received)
{
    if (sender->problem.kind != COLL_REDUCE_SCATTER ||
        sender->rank - sender->problem.rank == receiver->rank - receiver->problem.rank ||
        sent.count != sender->problem.size || received.count != receiver->problem.size)
        return false;
    const struct value *values = values_at(sender, sent);
    for (int i = 0; i < sent.count; i++)
        if (values[i].term != values->term || values[i].piece != i)
            return false;
    return true;
}

static enum status transfer(struct play *play, struct player *sender, int send,
                            struct player *receiver, int recv)
{
    struct span sent = sender->schedule->steps[send].left;
    struct span received = receiver->schedule->steps[recv].result;
    struct value *values = values_at(sender, sent);
    bool recut = is_recut(sender, sent, receiver, received);
    if (!recut && sent.count != received.count)
        return fail(ERR_INTERN, "rank %d sends %d chunks where rank %d receives %d", sender->rank,
                    sent.count, receiver->rank, received.count);
    for (int i = 0; i < received.count; i++)
        TRY(store(play, receiver, recv, i, recut ? (struct value){values->term, i} : values[i]));
    if (sender->schedule->steps[send].last_use)
        memset(values, 0, sent.count * sizeof *values);
    end_step(play, sender, send);
    end_step(play, receiver, recv);
    return OK;
}

/* A message moves only when both of its steps have begun. */
static enum status meet(struct play *play, int from, int to, int channel)
{
    struct player *sender = &play->players[from], *receiver = &play->players[to];
    int *send = cursor(play, from, STEP_SEND, to, channel);
    int *recv = cursor(play, to, STEP_RECV, from, channel);
    if (*send == NO_STEP || *recv == NO_STEP || sender->waits[*send] != BEGUN ||
        receiver->waits[*recv] != BEGUN)
        return OK;
    TRY(transfer(play, sender, *send, receiver, *recv));
    *send = sender->schedule->steps[*send].follower;
    *recv = receiver->schedule->steps[*recv].follower;
    return OK;
}

static enum status begin_step(struct play *play, struct player *player, int index)
{
    const struct step *step = &player->schedule->steps[index];
    player->waits[index] = BEGUN;
    if (step->follower != NO_STEP)
        release(play, player, step->follower);
    if (step->verb != STEP_SEND && step->verb != STEP_RECV)
        return compute(play, player, index);
    int other = trial_peer(play->trial, player->rank, step->peer);
    return step->verb == STEP_SEND ? meet(play, player->rank, other, step->channel)
                                   : meet(play, other, player->rank, step->channel);
}

static enum status set_up(struct play *play, int rank)
{
    const struct schedule *schedule = play->trial->schedules[rank];
    size_t links = (size_t)trial_ranks(play->trial) * CHANNELS * 2;
    struct player *player = &play->players[rank];
    *player = (struct player){.rank = rank,
                              .problem = trial_problem(play->trial, rank),
                              .schedule = schedule,
                              .chunk_numbers = number_chunks(schedule),
                              .waits = memory_new(schedule->step_count, sizeof(int)),
                              .cursors = memory_resize(NULL, links, sizeof(int))};
    player->values = memory_new(player->chunk_numbers[schedule->area_count], sizeof(struct value));
    for (int side = INPUT; side <= OUTPUT; side++)
        for (int chunk = 0; chunk < schedule->areas[side].count; chunk++)
            *values_at(player, (struct span){side, chunk, 1}) =
                initial_value(&player->problem, rank, side, chunk);
    for (size_t link = 0; link < links; link++)
        player->cursors[link] = NO_STEP;
    if (schedule->chunks != play->trial->schedules[0]->chunks)
        return fail(ERR_INTERN, "rank %d cuts the vector differently from rank 0", rank);

    for (int index = schedule->step_count - 1; index >= 0; index--) {
        const struct step *step = &schedule->steps[index];
        player->waits[index] = step->waits;
        if (step->waits == 0)
            release(play, player, index);
        if (step->verb != STEP_SEND && step->verb != STEP_RECV)
            continue;
        int *next = cursor(play, rank, step->verb, trial_peer(play->trial, rank, step->peer),
                           step->channel);
        if (step->follower != *next)
            return fail(ERR_INTERN, "rank %d: step %d may be overtaken on its link", rank, index);
        *next = index;
    }
    return OK;
}

static enum status play_out(struct play *play, struct value **outputs)
{
    int ranks = trial_ranks(play->trial);
    for (int rank = 0; rank < ranks; rank++) {
        TRY(check_steps(play->trial, rank));
        TRY(set_up(play, rank));
    }
    while (play->ready_count > 0) {
        struct ready ready = play->ready[--play->ready_count];
        TRY(begin_step(play, &play->players[ready.rank], ready.step));
    }
    for (int rank = 0; rank < ranks; rank++) {
        const struct player *player = &play->players[rank];
        for (int step = 0; step < player->schedule->step_count; step++)
            if (player->waits[step] != ENDED)
                return fail(ERR_INTERN, "deadlock: step %d of rank %d never ends", step, rank);
        outputs[rank] = values_at(player, (struct span){OUTPUT, 0, 0});
    }
    TRY(check_outputs(play->trial, &play->terms, outputs));
    return play->trial->traits & ALGORITHM_STREAMS ? check_streams(play->trial) : OK;
}

enum status trial_verify(const struct trial *trial)
{
    int ranks = trial_ranks(trial);
    struct play play = {.trial = trial, .players = memory_new(ranks, sizeof *play.players)};
    struct value **outputs = memory_new(ranks, sizeof *outputs);
    terms_init(&play.terms, ranks);
    enum status status = play_out(&play, outputs);
    for (struct player *player = play.players; player < play.players + ranks; player++) {
        free(player->chunk_numbers);
        free(player->values);
        free(player->waits);
        free(player->cursors);
    }
    terms_free(&play.terms);
    free(play.players);
    free(play.ready);
    free(outputs);
    return status;
}
