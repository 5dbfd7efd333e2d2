/* Runs the shipped kernel for 2, 3 and 8 ranks as the rows of one cooperative launch, so that a
 * single GPU can exercise it: every collective, algorithm and protocol.
 *
 * usage: resident [--time | --all]
 *
 * --all has every number of ranks from 2 to 8, and every type and operator for each algorithm.
 * --time measures instead: bytes read and written each second, beside a copy on the device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/param.h"
#include "coll/cuda/program.h"
#include "gpu/device.h"
#include "gpu/model.h"

enum { MAX_RANKS = 8, TIMED_BYTES = 256 * MiB, TIMED_RUNS = 10 };

_Static_assert(FLOAT64 == (int)NUMBER_FLOAT64 && GREATEST == (int)OPERATOR_MAX,
               "the model and the kernel number their types and operators alike");

struct crew {
    int size;
    struct placement *placement;
    struct device_plan plan;
    char *ends[MAX_RANKS][MAX_RANKS]; /* by owner, then by neighbour */
    char *scratch[MAX_RANKS];
    struct kernel_work works[MAX_RANKS];
    struct kernel_work *works_on_device;
    uint64_t *factors; /* on the device */
    struct launch_shape shape;
};

static const enum coll_kind kinds[COLLECTIVES] = {
    COLL_ALLREDUCE, COLL_REDUCE, COLL_BCAST, COLL_ALLGATHER, COLL_REDUCE_SCATTER, COLL_ALLTOALL};

static CUfunction kernel;
static volatile uint32_t *abort_flag;
static int multiprocessors;

/* An even number of ranks from 4 on pretend to lie on two hosts, in turn. */
static struct crew *new_crew(int size, int channels, size_t slot_bytes)
{
    params.gpu_channels = MIN(channels, multiprocessors / size);
    params.gpu_slot_size = slot_bytes;
    int hosts[MAX_RANKS] = {0};
    for (int rank = 0; rank < size; rank++)
        hosts[rank] = size >= 4 && size % 2 == 0 ? rank % 2 : 0;
    struct crew *crew = calloc(1, sizeof *crew);
    *crew = (struct crew){size, placement_new(size, hosts),
                          .plan = {.channels = params.gpu_channels, .slice = slot_bytes}};
    crew->works_on_device = device_new(NULL, sizeof crew->works);
    crew->factors = device_new(NULL, size * sizeof *crew->factors);
    for (int rank = 0; rank < size; rank++)
        crew->scratch[rank] = device_new(NULL, program_scratch_bytes());
    return crew;
}

static void choose(struct crew *crew, const char *allreduce_algorithm, enum protocol protocol)
{
    struct problem problem = {.kind = COLL_ALLREDUCE, .size = crew->size};
    crew->plan.algorithm = algorithm_find(allreduce_algorithm, &problem);
    crew->plan.protocol = protocol;
}

static void free_crew(struct crew *crew)
{
    for (int owner = 0; owner < crew->size; owner++) {
        device_free(crew->scratch[owner]);
        for (int neighbour = 0; neighbour < crew->size; neighbour++)
            if (crew->ends[owner][neighbour])
                device_free(crew->ends[owner][neighbour]);
    }
    device_free(crew->works_on_device);
    device_free(crew->factors);
    free(crew->placement);
    free(crew);
}

static uint64_t end_of_link(struct crew *crew, int owner, int neighbour)
{
    char **end = &crew->ends[owner][neighbour];
    if (!*end) {
        *end = device_new(NULL, program_end_bytes());
        CU(cuMemsetD8, (CUdeviceptr)*end, 0, program_layout().bulk_slots_at);
    }
    return (uintptr_t)*end;
}

/* Odd ranks have their factor in device memory. */
static void scale(struct crew *crew, int rank, const struct example *example)
{
    uint64_t factor = example_factor(example, rank), *on_device = crew->factors + rank;
    CU(cuMemcpyHtoD, (CUdeviceptr)on_device, &factor, sizeof factor);
    struct datatype type = {.size = (int64_t)number_bytes(example->number)};
    struct op *op = op_new_scaled_sum(&type, rank % 2 ? on_device : &factor, rank % 2);
    program_scale(&crew->works[rank], op);
    op_release(op);
}

static void assign(struct crew *crew, int rank, const struct example *example,
                   struct buffers buffers)
{
    struct problem problem = {.kind = kinds[example->collective],
                              .rank = rank,
                              .size = crew->size,
                              .root = example->root,
                              .in_place = example->collective != BCAST &&
                                          example_is_in_place(example, rank),
                              .placement = crew->placement};
    struct program program;
    program_build(&program, crew->plan.algorithm, &problem);
    struct kernel_work *work = &crew->works[rank];
    *work = program.work;
    crew->shape =
        program_cut(&program, work, example->count * number_bytes(example->number), &crew->plan);
    work->input = (uintptr_t)buffers.input;
    work->output = (uintptr_t)buffers.output;
    work->scratch = (uintptr_t)crew->scratch[rank];
    work->abort_flag = (uintptr_t)abort_flag;
    work->number = example->number;
    work->operation = example->operation == AVERAGE ? SUM : example->operation;
    work->divisor = example->operation == AVERAGE ? crew->size : 0;
    if (example->scaled)
        scale(crew, rank, example);
    for (unsigned i = 0; i < program.work.link_count; i++)
        work->links[i] = program_link(end_of_link(crew, rank, program.neighbours[i]),
                                      end_of_link(crew, program.neighbours[i], rank));
}

static void upload(const struct crew *crew)
{
    CU(cuMemcpyHtoD, (CUdeviceptr)crew->works_on_device, crew->works, sizeof crew->works);
}

static void launch(struct crew *crew, int ranks)
{
    void *arguments[] = {&crew->works[0], &crew->works_on_device};
    CU(cuLaunchCooperativeKernel, kernel, crew->shape.blocks, ranks, 1, crew->shape.threads, 1, 1,
       0, NULL, arguments);
}

static void check(struct crew *crew, struct example example)
{
    struct buffers buffers[MAX_RANKS];
    int size = crew->size;
    for (int rank = 0; rank < size; rank++) {
        buffers[rank] = example_prepare(&example, rank, size);
        assign(crew, rank, &example, buffers[rank]);
    }
    upload(crew);
    launch(crew, size);
    for (int rank = 0; rank < size; rank++)
        example_check(&example, buffers[rank], rank, size);
}

static void check_types(struct crew *crew, enum collective collective)
{
    for (enum number number = 0; number < NUMBERS; number++) {
        for (enum operation operation = 0; operation < OPERATIONS; operation++)
            check(crew, (struct example){number, operation, 157, .collective = collective});
        if (crew->size < MAX_RANKS || number_bytes(number) > 1) /* else the sum is not exact */
            check(crew,
                  (struct example){number, SUM, 157, .collective = collective, .scaled = true});
    }
}

/* Enough for every FIFO to go round, whether or not the algorithm cuts the vector. */
static size_t long_count(const struct crew *crew, enum collective collective)
{
    size_t bytes = (FIFO_SLOTS + 1) * crew->plan.channels * crew->plan.slice;
    return bytes / sizeof(float) * (collective == ALLREDUCE ? 2 : 1) + 3;
}

static void check_plan(struct crew *crew, enum collective collective)
{
    int last = collective == REDUCE || collective == BCAST ? crew->size - 1 : 0;
    check(crew, (struct example){FLOAT32, AVERAGE, long_count(crew, collective), .in_place = true,
                                 .collective = collective, .root = last});
    check(crew,
          (struct example){INT8, AVERAGE, 333, 1, 4, .collective = collective, .root = last / 2});
    check(crew, (struct example){FLOAT64, LEAST, 1, .collective = collective});
    if (coll_reduces(kinds[collective]))
        check(crew,
              (struct example){INT32, SUM, 99, .in_place = crew->plan.protocol == PROTOCOL_BULK,
                               .collective = collective, .scaled = true});
}

static void check_algorithms(int size, bool all)
{
    struct crew *crew = new_crew(size, 2, 512);
    for (enum collective collective = 0; collective < COLLECTIVES; collective++)
        for (const struct algorithm *each = algorithms_for(kinds[collective]); each->name; each++) {
            if (!(each->traits & ALGORITHM_STREAMS))
                continue;
            printf("%s of %d ranks by %s\n", coll_name(kinds[collective]), size, each->name);
            fflush(stdout);
            crew->plan.algorithm = each;
            for (crew->plan.protocol = 0; crew->plan.protocol < PROTOCOLS; crew->plan.protocol++) {
                check_plan(crew, collective);
                if (all && coll_reduces(kinds[collective]))
                    check_types(crew, collective);
            }
        }
    free_crew(crew);
}

/* Every type; and full blocks, with several batches in a slice. */
static void check_arithmetic(enum protocol protocol)
{
    struct crew *crew = new_crew(3, 2, 40 * KiB);
    choose(crew, protocol == PROTOCOL_BULK ? "ring" : "one_shot", protocol);
    check_types(crew, ALLREDUCE);
    check(crew, (struct example){INT64, SUM, .count = 2 * 3 * 5 * KiB - 1});
    free_crew(crew);
}

/* Slices that have several whole warps, and a rest. */
static void check_alignments(bool all)
{
    struct crew *crew = new_crew(2, 2, 4 * KiB);
    choose(crew, "ring", PROTOCOL_BULK);
    for (size_t offset = 1; offset < VECTOR_BYTES; offset += all ? 1 : 7)
        check(crew, (struct example){UINT8, SUM, 5001, offset, offset * 5 % VECTOR_BYTES,
                                     .in_place = offset % 4 == 0});
    free_crew(crew);
}

/* Takes a flagged FIFO to just before `step`, in all four counters of both ends. */
static void wind_to(struct crew *crew, uint64_t step)
{
    struct fifo_counters counters = {.freed = step, .received = step, .sent = step};
    size_t first_flagged = FIFO_FLAGGED * params.gpu_channels * sizeof counters;
    for (int rank = 0; rank < 2; rank++)
        CU(cuMemcpyHtoD, end_of_link(crew, rank, 1 - rank) + first_flagged, &counters,
           sizeof counters);
}

/* After 2^32 steps a flag comes round again. Until then, only short messages use the slots. */
static void check_flag_renewal(void)
{
    struct crew *crew = new_crew(2, 2, 512);
    crew->plan.channels = 1;
    choose(crew, "one_shot", PROTOCOL_FLAGGED);
    check(crew, (struct example){INT8, SUM, .count = 512});
    wind_to(crew, 2ULL * FLAG_RENEWAL - FIFO_SLOTS);
    for (int step = 0; step < FIFO_SLOTS; step++)
        check(crew, (struct example){INT8, SUM, .count = 1});
    uint32_t words[2 * 512 / sizeof(uint32_t)];
    device_read(words, crew->ends[0][1] + program_layout().flagged_slots_at, sizeof words);
    for (size_t i = 1; i < COUNT_OF(words); i += 2)
        if (words[i] == 1)
            die("the flag of step 0 is still in word %zu at step 2^32", i);
    check(crew, (struct example){INT16, SUM, .count = 256});
    free_crew(crew);
}

/* Rank 1 never comes. */
static void check_abort(enum protocol protocol)
{
    struct crew *crew = new_crew(2, 2, 256);
    choose(crew, "ring", protocol);
    char *data = device_new(NULL, sizeof(int));
    assign(crew, 0, &(struct example){INT32, SUM, .count = 1}, (struct buffers){data, data});
    upload(crew);
    launch(crew, 1);
    usleep(50000);
    if (device.cuStreamQuery(NULL) != CUDA_ERROR_NOT_READY)
        die("a kernel ended without its peer");
    *abort_flag = 1;
    device_check(__FILE__, __LINE__, "the aborted kernel", device.cuCtxSynchronize());
    *abort_flag = 0;
    device_free(data);
    free_crew(crew);
}

static void check_everything(bool all)
{
    for (int size = 2; size <= MAX_RANKS; size++)
        if (all || size <= 3 || size == MAX_RANKS)
            check_algorithms(size, all);
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++) {
        check_arithmetic(protocol);
        check_abort(protocol);
    }
    check_alignments(all);
    check_flag_renewal();
}

static double seconds_since(int64_t start)
{
    device_check(__FILE__, __LINE__, "cuCtxSynchronize", device.cuCtxSynchronize());
    return (double)(clock_now() - start) / SECOND;
}

/* Each source and each destination of a pass is one chunk. */
static double bytes_moved(const struct crew *crew)
{
    double chunks = 0;
    for (int rank = 0; rank < crew->size; rank++)
        for (unsigned i = 0; i < crew->works[rank].pass_count; i++) {
            const struct kernel_pass *pass = &crew->works[rank].passes[i];
            chunks += pass->sources + pass->destinations;
        }
    return chunks * (double)crew->works[0].chunk_bytes;
}

static void time_algorithm(const char *algorithm, int size, size_t slot_bytes, size_t offset)
{
    struct crew *crew = new_crew(size, multiprocessors, slot_bytes);
    choose(crew, algorithm, PROTOCOL_BULK);
    char *data = device_new(NULL, 2UL * size * TIMED_BYTES + offset);
    CU(cuMemsetD8, (CUdeviceptr)data, 0, 2UL * size * TIMED_BYTES);
    for (int rank = 0; rank < size; rank++) {
        char *own = data + 2UL * rank * TIMED_BYTES + offset;
        assign(crew, rank, &(struct example){FLOAT32, SUM, .count = TIMED_BYTES / sizeof(float)},
               (struct buffers){own, own + TIMED_BYTES});
    }
    upload(crew);
    double kernel_time = 1e9, copy_time = 1e9;
    for (int run = 0; run < TIMED_RUNS; run++) {
        int64_t start = clock_now();
        launch(crew, size);
        double seconds = seconds_since(start);
        kernel_time = MIN(kernel_time, seconds);
        start = clock_now();
        CU(cuMemcpyDtoD, (CUdeviceptr)data, (CUdeviceptr)data + (size_t)size * TIMED_BYTES,
           (size_t)size * TIMED_BYTES);
        seconds = seconds_since(start);
        copy_time = MIN(copy_time, seconds);
    }
    double rate = bytes_moved(crew) / kernel_time, copy_rate = 2.0 * size * TIMED_BYTES / copy_time;
    printf("%-12s %5d %6u %8.0f %8.0f %8.0f %5.0f%%\n", algorithm, size, crew->shape.blocks * size,
           kernel_time * 1e6, rate / 1e9, copy_rate / 1e9, 100 * rate / copy_rate);
    device_free(data);
    free_crew(crew);
}

/* Launches follow each other, so this is the kernel's time, and the gap between two. */
static void time_latency(const char *algorithm, int size)
{
    enum { RUNS = 1000, COUNT = 256 };
    struct crew *crew = new_crew(size, 2, 8 * KiB);
    char *data = device_new(NULL, 2 * size * COUNT * sizeof(float));
    printf("%-12s %5d", algorithm, size);
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++) {
        choose(crew, algorithm, protocol);
        crew->plan.channels = 1;
        for (int rank = 0; rank < size; rank++) {
            char *own = data + 2 * rank * COUNT * sizeof(float);
            assign(crew, rank, &(struct example){FLOAT32, SUM, .count = COUNT},
                   (struct buffers){own, own + COUNT * sizeof(float)});
        }
        upload(crew);
        seconds_since(0);
        int64_t start = clock_now();
        for (int run = 0; run < RUNS; run++)
            launch(crew, size);
        printf(" %8.1f", seconds_since(start) / RUNS * 1e6);
    }
    puts("");
    device_free(data);
    free_crew(crew);
}

static void time_everything(size_t slot_bytes)
{
    static const char *const algorithms[] = {"ring", "tree", "double_tree", "two_shot", "one_shot"};
    static const int sizes[] = {2, 3, MAX_RANKS};
    printf("float sum of %d MiB a rank; GB/s are bytes read and written\n"
           "algorithm    ranks blocks       us     GB/s     copy  share\n",
           TIMED_BYTES / MiB);
    for (size_t a = 0; a < COUNT_OF(algorithms); a++)
        for (size_t s = 0; s < COUNT_OF(sizes); s++)
            time_algorithm(algorithms[a], sizes[s], slot_bytes, 0);
    puts("the same, 4 bytes out of alignment");
    time_algorithm("ring", 2, slot_bytes, sizeof(float));
    puts("float sum of 1 KiB a rank, in us\nalgorithm    ranks  flagged     bulk");
    for (size_t a = 0; a < COUNT_OF(algorithms); a++)
        for (size_t s = 0; s < COUNT_OF(sizes); s++)
            time_latency(algorithms[a], sizes[s]);
}

int main(int argc, char **argv)
{
    bool timed = argc == 2 && !strcmp(argv[1], "--time"),
         all = argc == 2 && !strcmp(argv[1], "--all");
    if (argc > 1 + (timed || all))
        die("usage: resident [--time | --all]");
    if (params_load() != OK)
        die("%s", status_message());

    device_open(0);
    char name[256];
    CUmodule module;
    CU(cuDeviceGetName, name, sizeof name, device.handle);
    CU(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
       device.handle);
    CU(cuModuleLoadData, &module, kernel_fatbin);
    CU(cuModuleGetFunction, &kernel, module, KERNEL_NAME);
    CU(cuMemHostAlloc, (void **)&abort_flag, sizeof *abort_flag, CU_MEMHOSTALLOC_DEVICEMAP);
    *abort_flag = 0;
    puts(name);
    if (timed && strstr(name, "gpusim"))
        die("the simulator says nothing about speed");
    if (timed)
        time_everything(params.gpu_slot_size);
    else
        check_everything(all);
    return 0;
}
