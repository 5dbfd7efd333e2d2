/* In each scene one rank dies, and the others recover. So a job can play as many scenes as it has
 * ranks to spare. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "survival/survivors.h"

enum { LONG = 300000 }; /* integers: too many to be sent eagerly */

#define COMM survivors.comm
#define FAILS(call) CHECK_ERROR(call, MPIX_ERR_PROC_FAILED)
#define IS_REVOKED(call) CHECK_ERROR(call, MPIX_ERR_REVOKED)

static int given[LONG], gotten[LONG];

/* Most likely the others are asleep in their calls by then, but nothing depends on it. */
static void perish_if(int victim)
{
    if (survivors.rank != victim)
        return;
    usleep(5000);
    perish();
}

static int start_scene(void)
{
    int victim = choose_victim();
    perish_if(victim);
    return victim;
}

/* The next survivor in a ring, either way. */
static int neighbour(int victim, int direction)
{
    int rank = (survivors.rank + direction + survivors.size) % survivors.size;
    return rank != victim ? rank : (rank + direction + survivors.size) % survivors.size;
}

static void check_survivors_talk(int victim)
{
    given[LONG - 1] = survivors.rank;
    CHECK_OK(MPI_Sendrecv(given, LONG, MPI_INT, neighbour(victim, 1), 9, gotten, LONG, MPI_INT,
                          neighbour(victim, -1), 9, COMM, MPI_STATUS_IGNORE));
    CHECK_EQUAL(gotten[LONG - 1], neighbour(victim, -1));
}

TEST_ON_REQUEST(messages_fail)
{
    int victim = start_scene();
    MPI_Request requests[3];
    MPI_Status statuses[3];
    CHECK_OK(MPI_Isend(given, LONG, MPI_INT, victim, 0, COMM, &requests[0]));
    CHECK_OK(MPI_Issend(given, 1, MPI_INT, victim, 0, COMM, &requests[1]));
    CHECK_OK(MPI_Irecv(gotten, LONG, MPI_INT, victim, 0, COMM, &requests[2]));
    FAILS(MPI_Recv(&(int){0}, 1, MPI_INT, victim, 1, COMM, MPI_STATUS_IGNORE));
    CHECK_ERROR(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
    for (int i = 0; i < 3; i++)
        FAILS(statuses[i].MPI_ERROR);

    FAILS(MPI_Send(given, 1, MPI_INT, victim, 0, COMM));
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    FAILS(MPI_Bsend(given, 1, MPI_INT, victim, 0, COMM));
    CHECK_OK(MPI_Buffer_detach(&(void *){NULL}, &(int){0}));
    check_survivors_talk(victim);
    recover_from(victim);
}

TEST_ON_REQUEST(a_flood_of_short_sends_ends)
{
    int victim = start_scene(), code;
    while ((code = MPI_Send(given, 100, MPI_INT, victim, 0, COMM)) == MPI_SUCCESS)
        continue;
    FAILS(code);
    recover_from(victim);
}

/* The data of a long message is gone with its sender. */
TEST_ON_REQUEST(what_had_arrived_can_be_received)
{
    int victim = choose_victim(), value = 0;
    MPI_Request request;
    for (int rank = 0; survivors.rank == victim && rank < survivors.size; rank++) {
        if (rank == victim)
            continue;
        CHECK_OK(MPI_Send(&(int){77}, 1, MPI_INT, rank, 1, COMM));
        CHECK_OK(MPI_Isend(given, LONG, MPI_INT, rank, 2, COMM, &request));
        CHECK_OK(MPI_Request_free(&request));
    }
    if (survivors.rank != victim)
        CHECK_OK(MPI_Probe(victim, 2, COMM, MPI_STATUS_IGNORE));
    survivors_meet();
    perish_if(victim);
    FAILS(MPI_Recv(&value, 1, MPI_INT, victim, 0, COMM, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Recv(&value, 1, MPI_INT, victim, 1, COMM, MPI_STATUS_IGNORE));
    CHECK_EQUAL(value, 77);
    FAILS(MPI_Recv(gotten, LONG, MPI_INT, victim, 2, COMM, MPI_STATUS_IGNORE));
    recover_from(victim);
}

TEST_ON_REQUEST(wildcards_wait_for_the_acknowledgement)
{
    int victim = start_scene(), value = -1, flag, index;
    MPI_Request request;
    MPI_Status status;
    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, COMM, &request));
    FAILS(MPI_Recv(gotten, 1, MPI_INT, MPI_ANY_SOURCE, 0, COMM, MPI_STATUS_IGNORE));
    CHECK_ERROR(MPI_Wait(&request, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_ERROR(MPI_Test(&request, &flag, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(!flag);
    CHECK_ERROR(MPI_Waitany(1, &request, &index, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_EQUAL(index, 0);
    CHECK_ERROR(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK_ERROR(status.MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING);

    CHECK_OK(MPIX_Comm_ack_failed(COMM, 1, &flag));
    CHECK_OK(MPI_Test(&request, &flag, &status));
    CHECK(!flag);
    survivors_meet();
    CHECK_OK(MPI_Send(&survivors.rank, 1, MPI_INT, neighbour(victim, 1), 1, COMM));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_EQUAL(value, neighbour(victim, -1));
    recover_from(victim);
}

TEST_ON_REQUEST(probes_fail)
{
    int victim = start_scene(), flag;
    MPI_Message message;
    FAILS(MPI_Probe(survivors.rank % 2 ? victim : MPI_ANY_SOURCE, 0, COMM, MPI_STATUS_IGNORE));
    FAILS(MPI_Mprobe(victim, 0, COMM, &message, MPI_STATUS_IGNORE));
    FAILS(MPI_Iprobe(MPI_ANY_SOURCE, 0, COMM, &flag, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Iprobe(neighbour(victim, 1), 0, COMM, &flag, MPI_STATUS_IGNORE));
    CHECK_OK(MPIX_Comm_failure_ack(COMM));
    CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 0, COMM, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    recover_from(victim);
}

TEST_ON_REQUEST(persistent_and_partitioned_messages_fail)
{
    int victim = start_scene();
    MPI_Request requests[3];
    CHECK_OK(MPI_Recv_init(gotten, 1, MPI_INT, victim, 0, COMM, &requests[0]));
    CHECK_OK(
        MPI_Precv_init(gotten + 1, 2, 8, MPI_INT, victim, 0, COMM, MPI_INFO_NULL, &requests[1]));
    CHECK_OK(
        MPI_Psend_init(given, 2, LONG / 2, MPI_INT, victim, 0, COMM, MPI_INFO_NULL, &requests[2]));
    for (int round = 0; round < 2; round++) {
        CHECK_OK(MPI_Startall(3, requests));
        CHECK_OK(MPI_Pready_range(0, 1, requests[2]));
        for (int i = 0; i < 3; i++)
            FAILS(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    }
    for (int i = 0; i < 3; i++)
        CHECK_OK(MPI_Request_free(&requests[i]));
    recover_from(victim);
}

/* On one host the barrier has set up the direct path. */
static void lose_one_in_an_allreduce(int count)
{
    survivors_meet();
    CHECK_OK(MPI_Barrier(COMM));
    int victim = start_scene();
    FAILS(MPI_Allreduce(given, gotten, count, MPI_INT, MPI_SUM, COMM));
    FAILS(MPI_Barrier(COMM));
    FAILS(MPI_Bcast(given, 1, MPI_INT, victim, COMM));
    FAILS(MPI_Alltoall(given, 1, MPI_INT, gotten, 1, MPI_INT, COMM));
    check_survivors_talk(victim);
    recover_from(victim);
}

TEST_ON_REQUEST(a_short_collective_fails)
{
    lose_one_in_an_allreduce(1);
}

TEST_ON_REQUEST(a_long_collective_fails)
{
    lose_one_in_an_allreduce(LONG);
}

TEST_ON_REQUEST(collectives_with_requests_fail)
{
    int victim = choose_victim();
    MPI_Request persistent, nonblocking;
    CHECK_OK(MPI_Allreduce_init(given, gotten, LONG - 1, MPI_INT, MPI_SUM, COMM, MPI_INFO_NULL,
                                &persistent));
    perish_if(victim);
    CHECK_OK(MPI_Ibcast(&gotten[LONG - 1], 1, MPI_INT, victim, COMM, &nonblocking));
    for (int round = 0; round < 2; round++) {
        CHECK_OK(MPI_Start(&persistent));
        FAILS(MPI_Wait(&persistent, MPI_STATUS_IGNORE));
    }
    FAILS(MPI_Wait(&nonblocking, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Request_free(&persistent));
    recover_from(victim);
}

TEST_ON_REQUEST(constructors_fail)
{
    int victim = start_scene(), size;
    MPI_Comm made;
    MPI_Request request;
    FAILS(MPI_Comm_split(COMM, 0, 0, &made));
    FAILS(MPI_Comm_dup(COMM, &made));
    CHECK_OK(MPI_Comm_idup(COMM, &made, &request));
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    IS_REVOKED(MPI_Barrier(made));
    CHECK_OK(MPI_Comm_free(&made));

    /* The victim leads this group, so nobody can learn its context. */
    MPI_Group all, lost, others, reordered;
    CHECK_OK(MPI_Comm_group(COMM, &all));
    CHECK_OK(MPIX_Comm_get_failed(COMM, &lost));
    CHECK_OK(MPI_Group_difference(all, lost, &others));
    CHECK_OK(MPI_Group_union(lost, others, &reordered));
    FAILS(MPI_Comm_create_group(COMM, reordered, 0, &made));
    CHECK_OK(MPI_Comm_create_group(COMM, others, 0, &made));
    CHECK_OK(MPI_Allreduce(&(int){1}, &size, 1, MPI_INT, MPI_SUM, made));
    CHECK_EQUAL(size, survivors.size - 1);
    CHECK_OK(MPI_Comm_free(&made));
    MPI_Group *groups[] = {&all, &lost, &others, &reordered};
    for (int i = 0; i < 4; i++)
        CHECK_OK(MPI_Group_free(groups[i]));
    recover_from(victim);
}

/* Needs three ranks, and MPI_COMM_WORLD unrevoked. The leader of the victim's group must tell the
 * other leader. */
TEST_ON_REQUEST(joining_groups_fails)
{
    int victim = start_scene(), size = survivors.size;
    int ranks[2] = {victim, (victim + 1) % size};
    bool bereaved = survivors.rank == ranks[1];
    MPI_Group all, pair, rest;
    MPI_Comm made;
    CHECK_OK(MPI_Comm_group(COMM, &all));
    CHECK_OK(MPI_Group_incl(all, 2, ranks, &pair));
    CHECK_OK(MPI_Group_excl(all, 2, ranks, &rest));
    FAILS(MPI_Intercomm_create_from_groups(bereaved ? pair : rest, bereaved, bereaved ? rest : pair,
                                           !bereaved, "join", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                           &made));
    CHECK_OK(MPI_Group_free(&rest));
    CHECK_OK(MPI_Group_free(&pair));
    CHECK_OK(MPI_Group_free(&all));
    recover_from(victim);
}

static void check_agreement(int victim, int class)
{
    int flag = ~(1 << survivors.rank);
    CHECK_ERROR(MPIX_Comm_agree(COMM, &flag), class);
    CHECK_EQUAL(flag, (int)(~0U << survivors.size | 1U << victim));
}

static int acknowledged_count(void)
{
    MPI_Group group;
    int size;
    CHECK_OK(MPIX_Comm_failure_get_acked(COMM, &group));
    CHECK_OK(MPI_Group_size(group, &size));
    CHECK_OK(MPI_Group_free(&group));
    return size;
}

TEST_ON_REQUEST(agreement_fails_until_all_acknowledge)
{
    int victim = start_scene(), count, flag = 6;
    bool late = survivors.rank == (victim + 1) % survivors.size;
    check_agreement(victim, MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPIX_Comm_ack_failed(COMM, !late, &count));
    CHECK_EQUAL(count, !late);
    CHECK_EQUAL(acknowledged_count(), !late);
    check_agreement(victim, MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPIX_Comm_ack_failed(COMM, 1, &count));
    check_agreement(victim, MPI_SUCCESS);

    MPI_Request requests[2];
    MPI_Comm shrunk;
    CHECK_OK(MPIX_Comm_revoke(COMM));
    CHECK_OK(MPIX_Comm_iagree(COMM, &flag, &requests[0]));
    CHECK_OK(MPIX_Comm_ishrink(COMM, &shrunk, &requests[1]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_EQUAL(flag, 6);
    CHECK_OK(MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, shrunk));
    CHECK_EQUAL(count, survivors.size - 1);
    CHECK_OK(MPI_Comm_free(&shrunk));
    recover_from(victim);
}

/* Needs four ranks. */
TEST_ON_REQUEST(an_intercommunicator_shrinks)
{
    survivors_meet();
    int side = survivors.rank % 2, sizes[2] = {(survivors.size + 1) / 2, survivors.size / 2}, count;
    MPI_Comm half, inter, shrunk;
    CHECK_OK(MPI_Comm_split(COMM, side, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, COMM, !side, 0, &inter));
    int victim = start_scene(), flag = 1 << side;
    sizes[victim % 2]--;
    int class = class_of(MPI_Barrier(inter)); /* it need not wait for the caller's own group */
    CHECK(class == MPIX_ERR_PROC_FAILED || (class == MPI_SUCCESS && side == victim % 2));
    FAILS(MPIX_Comm_agree(inter, &flag));
    CHECK_EQUAL(flag, 1 << !side);
    CHECK_OK(MPIX_Comm_shrink(inter, &shrunk));
    CHECK_OK(MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, shrunk));
    CHECK_EQUAL(count, sizes[!side]);
    CHECK_ERROR(MPI_Barrier(half), side == victim % 2 ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
    CHECK_OK(MPI_Comm_free(&shrunk));
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Comm_free(&half));
    recover_from(victim);
}

/* These take all the seats for direct collectives. The script sees from the log that they come
 * back. */
TEST_ON_REQUEST(many_communicators_lose_a_member)
{
    MPI_Comm copies[62];
    survivors_meet();
    for (int i = 0; i < 62; i++) {
        CHECK_OK(MPI_Comm_dup(COMM, &copies[i]));
        CHECK_OK(MPI_Barrier(copies[i]));
    }
    int victim = start_scene();
    for (int i = 0; i < 62; i++) {
        FAILS(MPI_Barrier(copies[i]));
        CHECK_OK(MPI_Comm_free(&copies[i]));
    }
    recover_from(victim);
}

/* Nobody dies in this one, so it needs no --with-ft. */
TEST_ON_REQUEST(revocation_ends_every_wait)
{
    survivors_meet();
    int revoker = draw(0, survivors.size - 1), flag;
    MPI_Comm comm;
    MPI_Request requests[3];
    CHECK_OK(MPI_Comm_dup(COMM, &comm));
    CHECK_OK(MPI_Barrier(comm));
    CHECK_OK(MPIX_Comm_is_revoked(comm, &flag));
    CHECK(!flag);
    CHECK_OK(MPI_Isend(given, LONG, MPI_INT, revoker, 0, comm, &requests[0]));
    CHECK_OK(MPI_Irecv(gotten, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[1]));
    CHECK_OK(MPI_Irecv(gotten + 1, 1, MPI_INT, revoker, 1, comm, &requests[2]));
    survivors_meet();
    if (survivors.rank == revoker)
        CHECK_OK(MPIX_Comm_revoke(comm));
    IS_REVOKED(MPI_Barrier(comm));
    for (int i = 0; i < 3; i++)
        IS_REVOKED(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    IS_REVOKED(MPI_Send(given, 1, MPI_INT, revoker, 0, comm));
    IS_REVOKED(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm));
    IS_REVOKED(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE));
    IS_REVOKED(MPI_Probe(revoker, 0, comm, MPI_STATUS_IGNORE));
    CHECK_OK(MPIX_Comm_is_revoked(comm, &flag));
    CHECK(flag);
    CHECK_ERROR(MPIX_Comm_ack_failed(comm, -1, &flag), MPI_ERR_ARG);
    CHECK_OK(MPI_Comm_free(&comm));

    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    CHECK_OK(MPIX_Comm_revoke(comm));
    IS_REVOKED(MPI_Barrier(comm));
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Barrier(COMM));
}

/* The next two must come last. Here the others wait in MPI_Finalize, with a send to the victim. */
TEST_ON_REQUEST(one_never_finalizes)
{
    int victim = start_scene();
    MPI_Request request;
    CHECK_OK(MPI_Isend(given, LONG, MPI_INT, victim, 0, COMM, &request));
    CHECK_OK(MPI_Request_free(&request));
}

TEST_ON_REQUEST(one_dies_in_finalize)
{
    int victim = choose_victim(), delay = draw(0, 5000);
    if (survivors.rank == victim)
        perish_after(delay);
    else
        FAILS(MPI_Recv(gotten, 1, MPI_INT, victim, 0, COMM, MPI_STATUS_IGNORE));
}

/* The script cuts rank 2 off while a message is on its way. */
TEST_ON_REQUEST(long_messages_come_until_one_fails)
{
    survivors_meet();
    while (survivors.rank == 2)
        MPI_Send(given, LONG, MPI_INT, 0, 0, COMM);
    if (survivors.rank == 0) {
        int code;
        for (int count = 0;
             (code = MPI_Recv(gotten, LONG, MPI_INT, 2, 0, COMM, MPI_STATUS_IGNORE)) == MPI_SUCCESS;
             count++)
            if (count == 0)
                puts("receiving");
        FAILS(code);
    }
    recover_from(2);
}

TEST_ON_REQUEST(the_default_error_handler_ends_the_job)
{
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL));
    start_scene();
    MPI_Barrier(COMM);
    FAIL("the barrier returned");
}

static void *receive_from(void *victim)
{
    FAILS(MPI_Recv(&(int){0}, 1, MPI_INT, *(int *)victim, 0, COMM, MPI_STATUS_IGNORE));
    return NULL;
}

TEST_ON_REQUEST(every_thread_hears)
{
    int victim = start_scene();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, receive_from, &victim) == 0);
    FAILS(MPI_Barrier(COMM));
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    recover_from(victim);
}
