/* A rank that does what its arguments say, for the launcher's tests. It uses src/boot alone. Each
 * argument is a step, for all ranks or, as in "1:exit=3", for one. */
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "boot/boot.h"

static sem_t barrier_ended;

static void must(enum status status)
{
    if (status != OK)
        die("%s", status_message());
}

static void init(void)
{
    must(boot_init());
    must(boot_put("square", &(int){job.rank * job.rank}, sizeof(int)));
    must(boot_put("empty", NULL, 0));
    must(boot_exchange());
}

static void end_barrier(void)
{
    sem_post(&barrier_ended);
}

static void finalize(void)
{
    sem_init(&barrier_ended, 0, 0);
    must(boot_barrier(end_barrier));
    while (sem_wait(&barrier_ended) != 0)
        continue;
    boot_finalize();
}

static void check_peer(int peer)
{
    void *data;
    size_t bytes;
    must(boot_get(peer, "square", &data, &bytes));
    if (bytes != sizeof(int) || *(int *)data != peer * peer)
        die("rank %d's square is wrong", peer);
    free(data);
    must(boot_get(peer, "empty", &data, &bytes));
    free(data);
    if (bytes != 0 || boot_get(peer, "absent", &data, &bytes) == OK)
        die("rank %d has something that it did not publish", peer);
}

/* One line of JSON. */
static void describe(void)
{
    printf("{\"rank\": %d, \"size\": %d, \"app\": %d, \"universe\": %d, \"local_rank\": %d, "
           "\"local_size\": %d, \"host\": \"%s\", \"name\": \"%s\", \"secret\": \"",
           job.rank, job.size, job.app, job.universe_size, job.local_rank, job.local_size, job.host,
           job.name);
    for (int i = 0; i < JOB_SECRET_BYTES; i++)
        printf("%02x", job.secret[i]);
    printf("\", \"peers\": [");
    for (int peer = 0; peer < job.size; peer++) {
        check_peer(peer);
        printf("%s[\"%s\", %d, %d]", peer ? ", " : "", boot_host_name(peer), boot_host_leader(peer),
               boot_local_rank(peer));
    }
    printf("]}\n");
}

static void leave_file(void)
{
    char path[256];
    snprintf(path, sizeof path, "/dev/shm/%s.%d", job.name, job.rank);
    FILE *file = fopen(path, "w");
    if (!file || fclose(file) != 0)
        die("cannot make %s", path);
    puts(path);
}

static void take_step(const char *step, const char *value)
{
    if (strcmp(step, "init") == 0)
        init();
    else if (strcmp(step, "finalize") == 0)
        finalize();
    else if (strcmp(step, "describe") == 0)
        describe();
    else if (strcmp(step, "file") == 0)
        leave_file();
    else if (strcmp(step, "say") == 0)
        puts(value);
    else if (strcmp(step, "complain") == 0)
        fputs(value, stderr);
    else if (strcmp(step, "warn") == 0)
        boot_warn(value, value);
    else if (strcmp(step, "pid") == 0)
        printf("%d\n", getpid());
    else if (strcmp(step, "run") == 0 && system(value) != 0)
        die("%s failed", value);
    else if (strcmp(step, "exit") == 0)
        exit(atoi(value));
    else if (strcmp(step, "abort") == 0)
        boot_abort(atoi(value), "gave up");
    else if (strcmp(step, "raise") == 0 && signal(atoi(value), SIG_DFL) != SIG_IGN)
        raise(atoi(value));
    else if (strcmp(step, "hang") == 0)
        sleep(100);
    else if (strcmp(step, "run") != 0)
        die("there is no step %s", step);
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK");
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *step = strsep(&value, "="), *colon = strchr(step, ':');
        if (!colon || atoi(step) == (rank ? atoi(rank) : 0))
            take_step(colon ? colon + 1 : step, value ? value : "");
    }
    return 0;
}
