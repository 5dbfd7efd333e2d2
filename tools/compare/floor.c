/* What the machine allows with no MPI in the way. Two processes, each bound to a CPU, take turns.
 * It prints "result NAME MICROSECONDS" for each way of passing the turn. */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 15 };

struct pair {
    int side;
    int socket;
    long turn;
    struct {
        _Alignas(128) atomic_long turn;
    } * lines; /* one that both write, then one for each side */
};

static void pass_line(struct pair *pair, bool yielding)
{
    atomic_long *line = &pair->lines[0].turn;
    if (++pair->turn % 2 == pair->side)
        atomic_store_explicit(line, pair->turn, memory_order_release);
    while (atomic_load_explicit(line, memory_order_acquire) < pair->turn)
        if (yielding)
            sched_yield();
}

static void line(struct pair *pair)
{
    pass_line(pair, false);
}

static void yield(struct pair *pair)
{
    pass_line(pair, true);
}

static void exchange(struct pair *pair)
{
    atomic_store_explicit(&pair->lines[1 + pair->side].turn, ++pair->turn, memory_order_release);
    while (atomic_load_explicit(&pair->lines[2 - pair->side].turn, memory_order_acquire) <
           pair->turn)
        continue;
}

static void tcp(struct pair *pair)
{
    long turn = ++pair->turn;
    if (turn % 2 != pair->side)
        while (recv(pair->socket, &turn, sizeof turn, MSG_DONTWAIT) < 0)
            continue;
    else if (send(pair->socket, &turn, sizeof turn, 0) != sizeof turn)
        err(1, "send");
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static void measure(struct pair *pair, const char *name, void (*pass)(struct pair *), int turns)
{
    double best = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        double began = microseconds();
        for (int i = 0; i < turns; i++)
            pass(pair);
        double each = (microseconds() - began) / turns;
        best = batch == 0 || each < best ? each : best;
    }
    if (pair->side == 0)
        printf("result %s %.6g\n", name, best);
}

static void connect_sockets(int sockets[2])
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t length = sizeof place;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || sockets[0] < 0 || bind(listener, address, length) || listen(listener, 1) ||
        getsockname(listener, address, &length) || connect(sockets[0], address, length))
        err(1, "cannot connect over loopback");
    sockets[1] = accept(listener, NULL, NULL);
    for (int i = 0; i < 2; i++)
        if (sockets[i] < 0 ||
            setsockopt(sockets[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
            err(1, "cannot set up a socket");
}

static void bind_to(const cpu_set_t *permitted, int index)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, permitted) && index-- == 0)
            CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        err(1, "cannot bind to a CPU");
}

int main(void)
{
    cpu_set_t permitted;
    if (sched_getaffinity(0, sizeof permitted, &permitted) != 0 || CPU_COUNT(&permitted) < 2)
        errx(1, "this needs two CPUs");
    int sockets[2];
    connect_sockets(sockets);
    struct pair pair = {0};
    pair.lines = mmap(NULL, 3 * sizeof *pair.lines, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (pair.lines == MAP_FAILED || child < 0)
        err(1, "cannot start a second process");
    pair.side = child == 0;
    pair.socket = sockets[pair.side];

    bind_to(&permitted, pair.side);
    measure(&pair, "line", line, 20000);
    measure(&pair, "exchange", exchange, 20000);
    measure(&pair, "tcp", tcp, 1000);
    bind_to(&permitted, 0);
    measure(&pair, "yield", yield, 2000);
    wait(NULL);
    return 0;
}
