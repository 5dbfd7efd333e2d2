#include "nccl/ranks.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct member members[MOST_OWN];
int own_count, size;

static struct scene {
    const char *name;
    void (*play)(void);
    bool needs_comm;
} scenes[32];
static int scene_count;
static bool under_mpi, alone;

void scene_register(const char *name, void (*play)(void), bool needs_comm)
{
    scenes[scene_count++] = (struct scene){name, play, needs_comm};
}

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: rank %d: %s\n", file, line, members->rank, what);
    _exit(99);
}

void fill(struct member *m)
{
    int numbers[ROOM];
    for (int i = 0; i < ROOM; i++)
        numbers[i] = 1000 * m->rank + i;
    CU(cuMemcpyHtoD, (CUdeviceptr)m->in, numbers, sizeof numbers);
    CU(cuMemsetD32, (CUdeviceptr)m->out, -1, ROOM);
    CU(cuStreamSynchronize, NULL);
}

const int *result(struct member *m)
{
    static int numbers[ROOM];
    CU(cuStreamSynchronize, m->stream);
    device_read(numbers, m->out, sizeof numbers);
    return numbers;
}

void check_sum(int count, int rank_sum)
{
    EACH (m)
        fill(m);
    GROUPED (m)
        OK(m->comm ? ncclAllReduce(m->in, m->out, 300, ncclInt, ncclSum, m->comm, m->stream)
                   : ncclSuccess);
    EACH (m) {
        const int *got = result(m);
        for (int i = 0; m->comm && i < 300; i++)
            CHECK(got[i] == 1000 * rank_sum + count * i);
    }
}

ncclUniqueId share_id(void)
{
    static int ids;
    ncclUniqueId id;
    char path[4096], draft[4100];
    if (members->rank == 0)
        OK(ncclGetUniqueId(&id));
    if (under_mpi)
        MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (under_mpi || alone)
        return id;
    snprintf(path, sizeof path, "%s.%d", getenv("ID_FILE"), ids++);
    snprintf(draft, sizeof draft, "%s~", path);
    FILE *file = members->rank == 0 ? fopen(draft, "w") : NULL;
    CHECK(!file || (fwrite(&id, sizeof id, 1, file) == 1 && !fclose(file) && !rename(draft, path)));
    while (!(file = fopen(path, "r")))
        usleep(5000);
    CHECK(fread(&id, sizeof id, 1, file) == 1 && !fclose(file));
    return id;
}

ncclResult_t state_after(ncclComm_t comm, ncclResult_t state)
{
    ncclResult_t now;
    while (OK(ncclCommGetAsyncError(comm, &now)), now == state)
        usleep(2000);
    if (now != ncclSuccess)
        printf("async error: %s\n", ncclGetLastError(comm));
    return now;
}

static int number_in(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    return text ? atoi(text) : otherwise;
}

static void take_gpus(int first, int *gpus)
{
    int count;
    device_open(first);
    CU(cuDeviceGetCount, &count);
    for (int i = 0; i < own_count; i++) {
        struct member *m = &members[i];
        m->rank = first + i;
        CU(cuDevicePrimaryCtxRetain, &m->context, gpus[i] = m->rank % count);
        CU(cuCtxSetCurrent, m->context);
        CU(cuStreamCreate, &m->stream, CU_STREAM_NON_BLOCKING);
        m->in = device_new(NULL, ROOM * sizeof(int));
        m->out = device_new(NULL, ROOM * sizeof(int));
    }
}

static void make_comms(const int *gpus)
{
    ncclComm_t comms[MOST_OWN];
    if (alone) {
        OK(ncclCommInitAll(comms, size, gpus));
        EACH (m)
            m->comm = comms[m->rank];
        return;
    }
    ncclUniqueId id = share_id();
    GROUPED (m)
        OK(ncclCommInitRank(&m->comm, size, id, m->rank));
}

int main(int argc, char **argv)
{
    int first = number_in("RANK", 0), gpus[MOST_OWN];
    setvbuf(stdout, NULL, _IOLBF, 0);
    size = number_in("WORLD_SIZE", 1);
    under_mpi = getenv("PLAIT_RANK");
    alone = !under_mpi && !getenv("RANK");
    own_count = alone ? size : number_in("OWN_RANKS", 1);
    if (under_mpi) {
        MPI_Init(NULL, NULL);
        MPI_Comm_rank(MPI_COMM_WORLD, &first);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
    }
    take_gpus(first, gpus);
    for (int i = 1; i < argc; i++) {
        const struct scene *scene = scenes;
        while (scene->name && strcmp(scene->name, argv[i]) != 0)
            scene++;
        CHECK(scene->name);
        if (scene->needs_comm && !members->comm)
            make_comms(gpus);
        if (under_mpi && i + 1 == argc) /* the communicator outlasts MPI */
            MPI_Finalize();
        scene->play();
    }
    EACH (m)
        OK(ncclCommDestroy(m->comm));
    return 0;
}
