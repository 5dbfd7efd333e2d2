/* The verifier rejects broken schedules, each for the right reason. */
#include "support/unit.h"

#include "coll/algorithms/stages.h"
#include "coll/pass.h"
#include "coll/verifier/verify.h"

static void expect_fault(struct trial trial, const char *words)
{
    ck_assert_int_eq(trial_verify(&trial), ERR_INTERN);
    ck_assert_msg(strstr(status_message(), words), "no \"%s\" in: %s", words, status_message());
    trial_free(&trial);
}

static struct trial of_code(void (*build)(struct builder *), unsigned traits,
                            struct problem problem)
{
    return trial_new(&(struct algorithm){.build = build, .traits = traits}, &problem);
}

/* Built for an operator that commutes, whatever the problem says. */
static struct trial of_name(const char *name, struct problem problem)
{
    struct problem easy = {.kind = problem.kind, .size = problem.size};
    return trial_new(algorithm_find(name, &easy), &problem);
}

static struct step *first_step(const struct trial *trial, int rank, enum verb verb)
{
    struct step *step = trial->schedules[rank]->steps;
    while (step->verb != verb)
        step++;
    return step;
}

static const struct problem allreduce = {.kind = COLL_ALLREDUCE, .size = 4};

UNIT_TEST(an_order_that_the_operator_does_not_allow_is_rejected)
{
    struct problem problem = allreduce;
    problem.order = ORDER_BY_RANK;
    expect_fault(of_name("ring", problem), "out of order");
    problem.order = ORDER_LEFT_FOLD;
    expect_fault(of_name("tree", problem), "not folded from the left");
}

UNIT_TEST(ranks_that_bracket_differently_are_rejected)
{
    struct trial trial = of_name("doubling", allreduce);
    struct step *step = first_step(&trial, 3, STEP_REDUCE);
    struct span left = step->left;
    step->left = step->right;
    step->right = left;
    expect_fault(trial, "differs from that of the group's first rank");
}

UNIT_TEST(a_lost_or_doubled_input_is_rejected)
{
    struct trial trial = of_name("tree", allreduce);
    struct step *step = first_step(&trial, 2, STEP_REDUCE);
    step->verb = STEP_COPY;
    expect_fault(trial, "lacks 1 of 4");

    trial = of_name("tree", allreduce);
    step = first_step(&trial, 2, STEP_REDUCE);
    step->right = step->left;
    expect_fault(trial, "twice");
}

static void barrier_of_one_round(struct builder *b)
{
    sched_send(b, party_peer(everyone(b), 1), b->input);
    sched_recv_reduce(b, party_peer(everyone(b), -1), MESSAGE_LEFT, b->output, b->input);
}

UNIT_TEST(a_barrier_that_ends_early_is_rejected)
{
    expect_fault(
        of_code(barrier_of_one_round, 0, (struct problem){.kind = COLL_BARRIER, .size = 3}),
        "lacks 1 of 3");
}

static void send_then_receive(struct builder *b)
{
    sched_copy(b, span_at(b->output, b->rank), b->input);
    sched_send(b, 1 - b->rank, b->input);
    sched_fence(b);
    sched_recv(b, 1 - b->rank, span_at(b->output, 1 - b->rank));
}

UNIT_TEST(a_schedule_that_needs_buffering_is_rejected)
{
    expect_fault(of_code(send_then_receive, 0, (struct problem){.kind = COLL_ALLGATHER, .size = 2}),
                 "deadlock");
}

static void send_all_then_reduce(struct builder *b)
{
    sched_cut(b, FIFO_DEPTH + 1);
    for (int i = 0; i < b->input.count; i++)
        sched_send(b, 1 - b->rank, span_at(b->input, i));
    for (int i = 0; i < b->input.count; i++)
        sched_recv_reduce(b, 1 - b->rank, side_of(1 - b->rank, b->rank), span_at(b->output, i),
                          span_at(b->input, i));
}

UNIT_TEST(a_stream_that_overfills_a_fifo_is_rejected)
{
    struct problem problem = {.kind = COLL_ALLREDUCE, .size = 2};
    expect_fault(of_code(send_all_then_reduce, ALGORITHM_STREAMS, problem), "full FIFOs");
}

/* Takes away each edge in turn. None of these is implied by the others. */
UNIT_TEST(a_missing_wait_is_rejected)
{
    struct problem problem = {.kind = COLL_ALLREDUCE, .size = 2, .in_place = true};
    for (enum verb verb = STEP_SEND; verb <= STEP_RECV; verb++) {
        struct trial trial = of_name("doubling", problem);
        int *edge = &trial.schedules[0]->edges[first_step(&trial, 0, verb)->successors];
        trial.schedules[0]->steps[*edge].waits--;
        *edge = NO_STEP;
        expect_fault(trial, "race");
    }
}

UNIT_TEST(messages_that_may_overtake_are_rejected)
{
    struct trial trial = of_name("ring", allreduce);
    struct step *step = first_step(&trial, 1, STEP_RECV);
    trial.schedules[1]->steps[step->follower].waits--;
    step->follower = NO_STEP;
    expect_fault(trial, "overtaken");
}

UNIT_TEST(a_misplaced_block_is_rejected)
{
    struct problem problem = {.kind = COLL_ALLTOALL, .size = 3};
    struct trial trial = of_name("linear", problem);
    first_step(&trial, 0, STEP_SEND)->left.first = 2;
    expect_fault(trial, "holds chunk 2 instead of 1");

    trial = of_name("linear", problem);
    first_step(&trial, 0, STEP_SEND)->left.first = 3;
    expect_fault(trial, "outside");
}

UNIT_TEST(claims_that_an_algorithm_cannot_keep_are_rejected)
{
    struct problem problem = {.kind = COLL_ALLTOALL, .size = 4, .irregular = true};
    expect_fault(of_name("bruck", problem), "another size");

    struct trial trial =
        of_name("halving", (struct problem){.kind = COLL_REDUCE_SCATTER, .size = 4});
    trial.traits |= ALGORITHM_SEGMENTS;
    expect_fault(trial, "segments would part");
}

static void reduce_into_input(struct builder *b)
{
    sched_copy(b, b->output, tree_reduce(b, binomial_tree(everyone(b)), b->input, b->input));
}

static void gather_through_output(struct builder *b)
{
    tree_gather(b, everyone(b), b->output, b->input);
}

static void send_nothing(struct builder *b)
{
    tree_bcast(b, binomial_tree(everyone(b)), sched_scratch(b, b->output));
}

UNIT_TEST(the_wrong_use_of_a_buffer_is_rejected)
{
    expect_fault(of_code(reduce_into_input, 0, (struct problem){.kind = COLL_REDUCE, .size = 2}),
                 "may only be read");
    expect_fault(
        of_code(gather_through_output, 0, (struct problem){.kind = COLL_GATHER, .size = 2}),
        "does not have");
    expect_fault(of_code(send_nothing, 0, (struct problem){.kind = COLL_BCAST, .size = 2}),
                 "holds nothing");
}
