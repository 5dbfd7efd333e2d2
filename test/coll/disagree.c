/* usage: disagree [GROUPS MOST LAST]...
 *
 * For each triple, on a new communicator of one group or two, the last rank makes the call LAST and
 * the others MOST. A call is "NAME FORM ROOT OPERATOR COUNT TYPE", and the type
 * "gpu" means integers in device memory. Prints the errors, for
 * mismatches.py to judge, and fails if a call wrote past its buffer. */
#include <mpi-ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/device.h"

enum { RANKS = 3, GUARD = 1024, UNTOUCHED = -7 };

struct call {
    char name[32], form[16];
    int root, count;
    MPI_Op op;
    MPI_Datatype type;
    MPI_Comm comm;
    int *in, *out;
    int counts[RANKS], places[RANKS];
};

#define IF_NAMED(word, Blocking, Nonblocking, ...)                        \
    if (!strcmp(call->name, word))                                        \
    return *call->form == 'b'   ? MPI_##Blocking(__VA_ARGS__)             \
           : *call->form == 'n' ? MPI_##Nonblocking(__VA_ARGS__, request) \
                                : MPI_##Blocking##_init(__VA_ARGS__, MPI_INFO_NULL, request)

static int begin(struct call *call, MPI_Request *request)
{
    int *in = call->in, *out = call->out, *counts = call->counts, *places = call->places;
    int count = call->count, root = call->root;
    MPI_Datatype type = call->type;
    MPI_Comm comm = call->comm;
    if (!strcmp(call->name, "nap"))
        return usleep(1000 * count);
    if (*call->form == 's')
        return MPIX_Allreduce_enqueue(in, out, count, type, call->op, comm, NULL);
    IF_NAMED("barrier", Barrier, Ibarrier, comm);
    IF_NAMED("bcast", Bcast, Ibcast, out, count, type, root, comm);
    IF_NAMED("reduce", Reduce, Ireduce, in, out, count, type, call->op, root, comm);
    IF_NAMED("allreduce", Allreduce, Iallreduce, in, out, count, type, call->op, comm);
    IF_NAMED("scan", Scan, Iscan, in, out, count, type, call->op, comm);
    IF_NAMED("reduce_scatter", Reduce_scatter, Ireduce_scatter, in, out, counts, type, call->op,
             comm);
    IF_NAMED("gather", Gather, Igather, in, count, type, out, count, type, root, comm);
    IF_NAMED("gatherv", Gatherv, Igatherv, in, count, type, out, counts, places, type, root, comm);
    IF_NAMED("scatterv", Scatterv, Iscatterv, in, counts, places, type, out, count, type, root,
             comm);
    IF_NAMED("allgather", Allgather, Iallgather, in, count, type, out, count, type, comm);
    IF_NAMED("allgatherv", Allgatherv, Iallgatherv, in, count, type, out, counts, places, type,
             comm);
    IF_NAMED("alltoall", Alltoall, Ialltoall, in, count, type, out, count, type, comm);
    IF_NAMED("alltoallv", Alltoallv, Ialltoallv, in, counts, places, type, out, counts, places,
             type, comm);
    IF_NAMED("alltoallv_in_place", Alltoallv, Ialltoallv, MPI_IN_PLACE, counts, places, type, out,
             counts, places, type, comm);
    MPI_Comm copy;
    int code = MPI_Comm_dup(comm, &copy);
    return code == MPI_SUCCESS ? MPI_Comm_free(&copy) : code;
}

static int make(struct call *call)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int code = begin(call, &request);
    if (request != MPI_REQUEST_NULL && *call->form == 'p')
        code = MPI_Start(&request);
    if (code == MPI_SUCCESS)
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
    return code;
}

static int make_on_gpu(struct call call, size_t in_bytes, size_t out_bytes)
{
    int *in = call.in, *out = call.out;
    device_upload(call.in = device_allocate(in_bytes), in, in_bytes);
    device_upload(call.out = device_allocate(out_bytes), out, out_bytes);
    int code = make(&call);
    device_download(out, call.out, out_bytes);
    device_free(call.in);
    device_free(call.out);
    return code;
}

/* Several calls may be joined by '+'. */
static void make_all(MPI_Comm comm, MPI_Datatype derived, const char *text, int trial)
{
    for (int used; *text; text += used + (text[used] == '+')) {
        struct call call = {.comm = comm};
        char op[16], type[16], message[MPI_MAX_ERROR_STRING];
        if (sscanf(text, "%31s %15s %d %15s %d %15[a-z]%n", call.name, call.form, &call.root, op,
                   &call.count, type, &used) != 6)
            abort();
        call.op = strcmp(op, "max") ? MPI_SUM : MPI_MAX;
        call.type = strcmp(type, "derived") ? MPI_INT : derived;
        int blocks = strstr(call.name, "gather") || strstr(call.name, "alltoall") ? RANKS : 1;
        int room = blocks * call.count, length;
        call.in = calloc(RANKS * call.count + 1, sizeof(int));
        call.out = malloc((room + GUARD) * sizeof(int));
        for (int at = 0; at < room + GUARD; at++)
            call.out[at] = UNTOUCHED;
        for (int rank = 0; rank < RANKS; rank++) {
            call.counts[rank] = call.count;
            call.places[rank] = rank * call.count;
        }
        int code = strcmp(type, "gpu") ? make(&call)
                                       : make_on_gpu(call, (RANKS * call.count + 1) * sizeof(int),
                                                     (room + GUARD) * sizeof(int));
        MPI_Error_string(code, message, &length);
        if (code != MPI_SUCCESS)
            printf("%d: %s\n", trial, message);
        for (int at = room; at < room + GUARD; at++)
            if (call.out[at] != UNTOUCHED)
                abort();
        free(call.in);
        free(call.out);
    }
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Datatype derived;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_contiguous(1, MPI_INT, &derived);
    MPI_Type_commit(&derived);
    if (getenv("GPUSIM_GPUS"))
        device_open();
    int last = rank == RANKS - 1;
    for (int trial = 0; 3 * trial + 3 < argc; trial++) {
        char **words = argv + 1 + 3 * trial;
        MPI_Comm comm, group;
        MPI_Comm_split(MPI_COMM_WORLD, last, 0, &group);
        if (!strcmp(words[0], "two"))
            MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, last ? 0 : RANKS - 1, 0, &comm);
        else
            MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        make_all(comm, derived, words[1 + last], trial);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Comm_free(&comm);
        MPI_Comm_free(&group);
        if (rank == 0)
            printf("%d ended\n", trial);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Type_free(&derived);
    return MPI_Finalize();
}
