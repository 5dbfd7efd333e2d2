/* Programs whose profile is known beforehand, for profiles.py. They need four ranks.
 *
 * usage: scenes SCENE [ARGUMENT] */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { SIZE = 4, LARGE = 1 << 20, LATE_MICROSECONDS = 40000 };

static int rank;
static const char *argument;
static char out[SIZE * LARGE], in[SIZE * LARGE];

static void bytes(void)
{
    int next = (rank + 1) % SIZE, previous = (rank + SIZE - 1) % SIZE;
    MPI_Datatype strided;
    MPI_Type_vector(5, 2, 3, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Send(out, 100, MPI_INT, 1, 0, WORLD);
        MPI_Send(out, LARGE, MPI_BYTE, 3, 0, WORLD);
        MPI_Send(out, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        MPI_Ssend(out, 3, strided, 2, 0, WORLD);
    } else {
        MPI_Recv(in, sizeof in, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&strided);
    MPI_Irecv(in, 5000, MPI_BYTE, rank, 1, WORLD, &requests[0]);
    MPI_Isend(out, 7, MPI_SHORT, rank, 1, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(out, 10, MPI_INT, next, 2, in, 999, MPI_INT, previous, 2, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Send_init(out, 9, MPI_BYTE, next, 3, WORLD, &requests[0]);
    MPI_Recv_init(in, 99, MPI_BYTE, previous, 3, WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, requests);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void collectives(void)
{
    int counts[SIZE] = {1, 2, 3, 4}, places[SIZE] = {0, 10, 20, 30};
    MPI_Request request;
    for (int i = 0; i < 3; i++)
        MPI_Allreduce(out, in, 1000, MPI_INT, MPI_SUM, WORLD);
    MPI_Bcast(in, 500, MPI_BYTE, 1, WORLD);
    MPI_Alltoall(out, 6, MPI_BYTE, in, 6, MPI_BYTE, WORLD);
    MPI_Gatherv(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, 2, WORLD);
    MPI_Scatter(out, 5, MPI_INT, in, 5, MPI_INT, 0, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Iallgather(out, 3, MPI_BYTE, in, 3, MPI_BYTE, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Ways of waiting. In each, rank 2 is late, and rank 0 at least must wait for it. */

static void by_recv(void)
{
    if (rank == 2)
        MPI_Send(out, 1, MPI_BYTE, 0, 0, WORLD);
    if (rank == 0)
        MPI_Recv(in, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

static void by_probe(void)
{
    if (rank == 0)
        MPI_Probe(2, 0, WORLD, MPI_STATUS_IGNORE);
    by_recv();
}

static void by_large_send(void)
{
    if (rank == 0)
        MPI_Send(out, LARGE, MPI_BYTE, 2, 0, WORLD);
    if (rank == 2)
        MPI_Recv(in, LARGE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void by_wait_for_send(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Issend(out, 1, MPI_BYTE, 2, 0, WORLD, &request);
    if (rank == 2)
        MPI_Irecv(in, 1, MPI_BYTE, 0, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void by_full_ring(void)
{
    for (int i = 0; i < 1000 && rank == 0; i++)
        MPI_Send(out, 2000, MPI_BYTE, 2, 0, WORLD);
    for (int i = 0; i < 1000 && rank == 2; i++)
        MPI_Recv(in, 2000, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* 2 to 3 to 1 to 0: those between are late only because they wait. */
static void by_chain(void)
{
    static const int FROM[SIZE] = {1, 3, MPI_PROC_NULL, 2}, TO[SIZE] = {MPI_PROC_NULL, 0, 3, 1};
    MPI_Recv(in, 1, MPI_BYTE, FROM[rank], 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(out, 1, MPI_BYTE, TO[rank], 0, WORLD);
}

/* Rank 1 keeps completing other receives of rank 0, before and after rank 2's message comes. */
static void by_wait_amid_chatter(void)
{
    enum { CHATTER = 200 };
    MPI_Request wanted, others[CHATTER];
    for (int i = 0; i < CHATTER && rank == 0; i++)
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, WORLD, &others[i]);
    for (int i = 0; i < CHATTER && rank == 1; i++) {
        usleep(atoi(argument) * LATE_MICROSECONDS / CHATTER);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
    }
    if (rank == 2)
        MPI_Send(out, sizeof out, MPI_BYTE, 0, 0, WORLD);
    if (rank == 0) {
        MPI_Irecv(in, sizeof in, MPI_BYTE, 2, 0, WORLD, &wanted);
        MPI_Wait(&wanted, MPI_STATUS_IGNORE);
        for (int done = 0; !done; usleep(1000))
            MPI_Testall(CHATTER, others, &done, MPI_STATUSES_IGNORE);
    }
}

static void by_barrier(void)
{
    MPI_Barrier(WORLD);
}

static void by_large_allreduce(void)
{
    MPI_Allreduce(out, in, LARGE / sizeof(int), MPI_INT, MPI_SUM, WORLD);
}

static void by_bcast(void)
{
    MPI_Bcast(in, 100, MPI_BYTE, 2, WORLD);
}

static void by_gather(void)
{
    MPI_Gather(out, 8, MPI_BYTE, in, 8, MPI_BYTE, 0, WORLD);
}

static void by_nonblocking_allreduce(void)
{
    MPI_Request request;
    MPI_Iallreduce(out, in, 100, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void by_split(void)
{
    MPI_Comm part;
    MPI_Comm_split(WORLD, 0, -rank, &part);
    MPI_Comm_free(&part);
}

#define NAMED(function)     \
    {                       \
#function, function \
    }

struct named {
    const char *name;
    void (*run)(void);
};

/* Each way follows a call on a communicator that is named for it, which the trace then shows. */
static void late(void)
{
    static const struct named WAYS[] = {NAMED(by_recv),
                                        NAMED(by_probe),
                                        NAMED(by_large_send),
                                        NAMED(by_wait_for_send),
                                        NAMED(by_full_ring),
                                        NAMED(by_chain),
                                        NAMED(by_wait_amid_chatter),
                                        NAMED(by_barrier),
                                        NAMED(by_large_allreduce),
                                        NAMED(by_bcast),
                                        NAMED(by_gather),
                                        NAMED(by_nonblocking_allreduce),
                                        NAMED(by_split)};
    MPI_Alltoall(out, 1, MPI_BYTE, in, 1, MPI_BYTE, WORLD); /* connects all */
    for (size_t i = 0; i < sizeof WAYS / sizeof *WAYS; i++) {
        MPI_Comm marker;
        MPI_Comm_dup(MPI_COMM_SELF, &marker);
        MPI_Barrier(WORLD);
        MPI_Comm_set_name(marker, WAYS[i].name);
        if (rank == 2)
            usleep(atoi(argument) * LATE_MICROSECONDS);
        WAYS[i].run();
        MPI_Comm_free(&marker);
    }
}

/* A token goes round, so that each call is known to end after another began. */
static void token(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, argument);
    for (int lap = 0; lap < 20; lap++) {
        if (rank == 0)
            MPI_Send(out, 1, MPI_BYTE, 1, lap, comm);
        MPI_Recv(in, 1, MPI_BYTE, (rank + SIZE - 1) % SIZE, lap, comm, MPI_STATUS_IGNORE);
        if (rank != 0)
            MPI_Send(out, 1, MPI_BYTE, (rank + 1) % SIZE, lap, comm);
    }
    MPI_Comm_free(&comm);
}

static void *converse(void *context)
{
    MPI_Comm comm = *(MPI_Comm *)context;
    for (int i = 0; i < 50; i++) {
        int given = 1, sum;
        MPI_Sendrecv(&given, 1, MPI_INT, rank ^ 1, 0, &sum, 1, MPI_INT, rank ^ 1, 0, comm,
                     MPI_STATUS_IGNORE);
        MPI_Allreduce(&given, &sum, 1, MPI_INT, MPI_SUM, comm);
    }
    return NULL;
}

static void threads(void)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t ids[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&ids[i], NULL, converse, &comms[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

static void many(void)
{
    for (int i = 0; i < (rank == 1 ? 10000 : 10); i++)
        MPI_Comm_size(WORLD, &(int){0});
}

static void polls(void)
{
    for (int i = 0; i < 10000; i++)
        MPI_Test(&(MPI_Request){MPI_REQUEST_NULL}, &(int){0}, MPI_STATUS_IGNORE);
}

static void loss(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(WORLD);
    if (rank == atoi(argument))
        raise(SIGKILL);
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    static const struct named SCENES[] = {NAMED(bytes), NAMED(collectives), NAMED(late),
                                          NAMED(token), NAMED(threads),     NAMED(many),
                                          NAMED(polls), NAMED(loss)};
    bool threaded = strcmp(argv[1], "threads") == 0;
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    if (rank == 0)
        puts("begun");
    argument = argv[2];
    for (size_t i = 0; i < sizeof SCENES / sizeof *SCENES; i++)
        if (strcmp(SCENES[i].name, argv[1]) == 0)
            SCENES[i].run();
    return MPI_Finalize();
}
