/* Crashes in the manner that it is told, for crashes.py.
 *
 * usage: crasher RANK|all MANNER */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline, optimize("O0")))

static int rank;
static int *volatile nowhere = (int *)16;

static OPAQUE void store_nowhere(void)
{
    *nowhere = 1; /* the wild store */
}

static OPAQUE int descend(int depth)
{
    volatile char frame[512];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void overflow(void)
{
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    descend(0);
}

static OPAQUE void give_up(void)
{
    abort();
}

static OPAQUE void call_null(void)
{
    static void (*volatile function)(void);
    function(); /* NOLINT: this is the crash */
}

static void *crash_aside(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    store_nowhere();
    return unused;
}

static void in_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, crash_aside, NULL);
    pthread_join(threads[0], NULL);
}

static OPAQUE void in_send(void)
{
    MPI_Send(nowhere, 1, MPI_INT, 0, 7, MPI_COMM_WORLD);
}

static OPAQUE void past_the_file(void)
{
    char *page = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    *page = 1;
}

/* With a second thread, as MPI_Init has started, free holds the heap's lock when it finds this. */
static OPAQUE void in_malloc(void)
{
    char *volatile blocks[2] = {malloc(40000), malloc(40000)};
    free(blocks[0]);
    free(blocks[0]); /* NOLINT: this is the crash */
}

static void *hold_stdio(void *victim)
{
    flockfile(stderr);
    flockfile(stdout);
    pthread_kill(*(pthread_t *)victim, SIGABRT);
    for (;;)
        pause();
    return NULL;
}

static OPAQUE void with_stdio_locked(void)
{
    pthread_t thread, self = pthread_self();
    pthread_create(&thread, NULL, hold_stdio, &self);
    pthread_join(thread, NULL);
}

static OPAQUE void smash_stack(void)
{
    memset(__builtin_frame_address(0), 0x41, 256);
    store_nowhere();
}

static void without_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    store_nowhere();
}

static void in_child(void)
{
    int status;
    if (fork() == 0)
        store_nowhere();
    wait(&status);
    printf("the child had signal %d\n", WTERMSIG(status));
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void handled(void)
{
    if (sigsetjmp(recovery, true) == 0)
        store_nowhere();
    puts("recovered");
}

static void handled_late(void)
{
    signal(SIGSEGV, recover);
    handled();
}

static void after_finalize(void)
{
    atexit(store_nowhere);
}

static const struct {
    const char *name;
    void (*crash)(void);
} MANNERS[] = {{"store", store_nowhere},
               {"overflow", overflow},
               {"abort", give_up},
               {"null", call_null},
               {"threads", in_threads},
               {"send", in_send},
               {"bus", past_the_file},
               {"malloc", in_malloc},
               {"stdio", with_stdio_locked},
               {"smash", smash_stack},
               {"descriptors", without_descriptors},
               {"child", in_child},
               {"handled", handled},
               {"handled-late", handled_late},
               {"finalized", after_finalize}};

int main(int argc, char **argv)
{
    if (strcmp(argv[2], "handled") == 0)
        signal(SIGSEGV, recover);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(argv[1], "all") == 0 || atoi(argv[1]) == rank)
        for (size_t i = 0; i < sizeof MANNERS / sizeof *MANNERS; i++)
            if (strcmp(MANNERS[i].name, argv[2]) == 0)
                MANNERS[i].crash();
    MPI_Finalize();
    return 0;
}
