/* Measures what the translation adds to a call: each loop runs through MPICH's ABI and through the
 * standard's, in turns within one process, and the fastest turn of each counts.
 *
 * usage: cost PREFIX/lib/libmpi_abi.so.1 PREFIX/lib/plait/mpich/libmpi.so.12 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { CALLS = 2000, TURNS = 500, WINDOW = 16 };

/* Every argument is an integer or an address, and so travels in the same way for either ABI. */
typedef int function(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, void *);

struct abi {
    intptr_t self, type, sum, request_bytes;
    function *rank, *send, *recv, *irecv, *wait, *waitall, *allreduce;
};

static intptr_t in, out, status[4 * WINDOW], requests[WINDOW];

static void ask_rank(const struct abi *abi)
{
    abi->rank(abi->self, (intptr_t)&in, 0, 0, 0, 0, NULL);
}

static void reduce(const struct abi *abi)
{
    abi->allreduce((intptr_t)&out, (intptr_t)&in, 1, abi->type, abi->sum, abi->self, NULL);
}

static void send_then_receive(const struct abi *abi)
{
    abi->send((intptr_t)&out, 1, abi->type, 0, 0, abi->self, NULL);
    abi->recv((intptr_t)&in, 1, abi->type, 0, 0, abi->self, status);
}

static void post_send_wait(const struct abi *abi)
{
    abi->irecv((intptr_t)&in, 1, abi->type, 0, 0, abi->self, requests);
    abi->send((intptr_t)&out, 1, abi->type, 0, 0, abi->self, NULL);
    abi->wait((intptr_t)requests, (intptr_t)status, 0, 0, 0, 0, NULL);
}

static void exchange_a_window(const struct abi *abi)
{
    for (int i = 0; i < WINDOW; i++) {
        abi->irecv((intptr_t)&in, 1, abi->type, 0, 0, abi->self,
                   (char *)requests + i * abi->request_bytes);
        abi->send((intptr_t)&out, 1, abi->type, 0, 0, abi->self, NULL);
    }
    abi->waitall(WINDOW, (intptr_t)requests, (intptr_t)status, 0, 0, 0, NULL);
}

static const struct {
    const char *name;
    void (*run)(const struct abi *);
    int calls;
} LOOPS[] = {
    {"Comm_rank", ask_rank, 1},
    {"Allreduce", reduce, 1},
    {"Send, Recv", send_then_receive, 2},
    {"Irecv, Send, Wait", post_send_wait, 3},
    {"16 of Irecv, Send; Waitall", exchange_a_window, 2 * WINDOW + 1},
};

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    struct abi abis[2] = {
        {.self = 0x102, .type = 0x209, .sum = 0x21, .request_bytes = 8},
        {.self = 0x44000001, .type = 0x4c000405, .sum = 0x58000003, .request_bytes = 4}};
    void *libraries[2];
    for (int i = 0; i < 2; i++) {
        if (argc != 3 || !(libraries[i] = dlopen(argv[i + 1], RTLD_NOW))) {
            fprintf(stderr, "%s\n", argc != 3 ? "name the two libraries" : dlerror());
            return 2;
        }
        abis[i].rank = dlsym(libraries[i], "MPI_Comm_rank");
        abis[i].send = dlsym(libraries[i], "MPI_Send");
        abis[i].recv = dlsym(libraries[i], "MPI_Recv");
        abis[i].irecv = dlsym(libraries[i], "MPI_Irecv");
        abis[i].wait = dlsym(libraries[i], "MPI_Wait");
        abis[i].waitall = dlsym(libraries[i], "MPI_Waitall");
        abis[i].allreduce = dlsym(libraries[i], "MPI_Allreduce");
    }
    ((int (*)(void *, void *))dlsym(libraries[0], "MPI_Init"))(NULL, NULL);
    printf("%-28s %9s %9s %9s\n", "ns a call", "standard", "MPICH", "added");
    for (size_t loop = 0; loop < sizeof LOOPS / sizeof *LOOPS; loop++) {
        double best[2] = {1e9, 1e9};
        for (int turn = 0; turn < 2 * TURNS; turn++) {
            double start = nanoseconds();
            for (int call = 0; call < CALLS; call++)
                LOOPS[loop].run(&abis[turn % 2]);
            double each = (nanoseconds() - start) / CALLS / LOOPS[loop].calls;
            best[turn % 2] = each < best[turn % 2] ? each : best[turn % 2];
        }
        printf("%-28s %9.1f %9.1f %9.1f\n", LOOPS[loop].name, best[0], best[1], best[1] - best[0]);
    }
    return ((int (*)(void))dlsym(libraries[0], "MPI_Finalize"))();
}
