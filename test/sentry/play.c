/* Plays a script of MPI calls.
 *
 * usage: play STEP...
 *
 * A step is [RANKS:]VERB[=VALUE], where RANKS is R or R-S, and all if absent. `spawn` gives the
 * steps up to `end` to a new thread. A peer is a rank or `any`. See `play` for the verbs. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAG = 7, LONG = 1 << 20, MOST_REQUESTS = 64, MOST_THREADS = 4 };

struct player {
    char **step;
    pthread_t thread;
    MPI_Request requests[MOST_REQUESTS];
    int request_count;
    int sums[MOST_REQUESTS];
    char sent[LONG], received[LONG];
};

static int rank;
static MPI_Comm comm = MPI_COMM_WORLD;
static struct player players[1 + MOST_THREADS];
static int thread_count;

static MPI_Request *next_request(struct player *self)
{
    return &self->requests[self->request_count++];
}

#define IS(word) (strcmp(verb, word) == 0)

static bool pass_message(struct player *self, const char *verb, int peer)
{
    static char attached[2 * LONG];
    char *in = self->received, *out = self->sent;
    if (IS("send"))
        MPI_Send(out, 1, MPI_BYTE, peer, TAG, comm);
    else if (IS("longsend"))
        MPI_Send(out, LONG, MPI_BYTE, peer, TAG, comm);
    else if (IS("ssend"))
        MPI_Ssend(out, 1, MPI_BYTE, peer, TAG, comm);
    else if (IS("isend"))
        MPI_Issend(out, 1, MPI_BYTE, peer, TAG, comm, next_request(self));
    else if (IS("attach"))
        MPI_Buffer_attach(attached, sizeof attached);
    else if (IS("bsend"))
        MPI_Bsend(out, LONG, MPI_BYTE, peer, TAG, comm);
    else if (IS("detach"))
        MPI_Buffer_detach(&out, &peer);
    else if (IS("recv"))
        MPI_Recv(in, LONG, MPI_BYTE, peer, TAG, comm, MPI_STATUS_IGNORE);
    else if (IS("irecv"))
        MPI_Irecv(in + self->request_count, 1, MPI_BYTE, peer, TAG, comm, next_request(self));
    else if (IS("recv_init"))
        MPI_Recv_init(in, 1, MPI_BYTE, peer, TAG, comm, next_request(self));
    else if (IS("precv_init"))
        MPI_Precv_init(in, 2, 1, MPI_BYTE, peer, TAG, comm, MPI_INFO_NULL, next_request(self));
    else if (IS("isendrecv"))
        MPI_Isendrecv(out, 1, MPI_BYTE, peer, TAG + 1, in, 1, MPI_BYTE, peer, TAG, comm,
                      next_request(self));
    else if (IS("probe"))
        MPI_Probe(peer, TAG, comm, MPI_STATUS_IGNORE);
    else
        return false;
    return true;
}

static bool complete(struct player *self, const char *verb)
{
    MPI_Request *last = self->requests + self->request_count - 1;
    int number = 0;
    if (IS("start"))
        MPI_Start(last);
    else if (IS("wait"))
        MPI_Wait(last, MPI_STATUS_IGNORE);
    else if (IS("waitany"))
        MPI_Waitany(self->request_count, self->requests, &number, MPI_STATUS_IGNORE);
    else if (IS("waitall"))
        MPI_Waitall(self->request_count, self->requests, MPI_STATUSES_IGNORE);
    else if (!IS("poll"))
        return false;
    while (IS("poll") && !number && usleep(1000) == 0)
        MPI_Test(last, &number, MPI_STATUS_IGNORE);
    return true;
}

static bool meet(struct player *self, const char *verb, const char *value)
{
    static MPI_Comm copy;
    int *sum = &self->sums[self->request_count];
    if (IS("barrier"))
        MPI_Barrier(comm);
    else if (IS("allreduce"))
        MPI_Allreduce(&rank, sum, 1, MPI_INT, MPI_SUM, comm);
    else if (IS("iallreduce"))
        MPI_Iallreduce(&rank, sum, 1, MPI_INT, MPI_SUM, comm, next_request(self));
    else if (IS("bcast"))
        MPI_Bcast(sum, 1, MPI_INT, atoi(value), comm);
    else if (IS("idup"))
        MPI_Comm_idup(comm, &copy, next_request(self));
    else if (IS("split"))
        MPI_Comm_split(MPI_COMM_WORLD, atoi(value), rank * 5 % 7, &comm);
    else if (IS("name"))
        MPI_Comm_set_name(comm, value);
    else
        return false;
    return true;
}

static bool act(const char *verb, const char *value)
{
    int provided;
    if (IS("init"))
        MPI_Init(NULL, NULL);
    else if (IS("multiple"))
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    else if (IS("finalize"))
        MPI_Finalize();
    else if (IS("sleep"))
        usleep((useconds_t)(atof(value) * 1e6));
    else if (IS("stop"))
        raise(SIGSTOP);
    else if (!IS("until") && !IS("join"))
        return false;
    while (IS("until") && access(value, F_OK) != 0)
        usleep(10000);
    while (IS("join") && thread_count)
        pthread_join(players[thread_count--].thread, NULL);
    return true;
}

/* NULL if the step is for other ranks. */
static char *own_part(char *step)
{
    char *rest;
    long first = strtol(step, &rest, 10), last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
    return rest == step ? step : first <= rank && rank <= last ? rest + 1 : NULL;
}

static void *play(void *player)
{
    for (struct player *self = player; *self->step; self->step++) {
        const char *step = own_part(*self->step);
        if (!step)
            continue;
        char verb[16];
        snprintf(verb, sizeof verb, "%.*s", (int)strcspn(step, "="), step);
        const char *value = step + strlen(verb) + (step[strlen(verb)] == '=');
        if (IS("end"))
            break;
        if (IS("spawn")) {
            struct player *other = &players[++thread_count];
            other->step = self->step + 1;
            pthread_create(&other->thread, NULL, play, other);
            while (!own_part(*self->step) || strcmp(own_part(*self->step), "end") != 0)
                self->step++;
        } else if (!pass_message(self, verb, strcmp(value, "any") ? atoi(value) : MPI_ANY_SOURCE) &&
                   !complete(self, verb) && !meet(self, verb, value) && !act(verb, value)) {
            fprintf(stderr, "there is no step %s\n", step);
            exit(2);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const char *number = getenv("PMIX_RANK");
    rank = number ? atoi(number) : 0;
    players->step = argv + (argc > 0);
    play(players);
    return 0;
}
