/* Reads and writes through views, against a model: an array with an owner for each byte. */
#include <stdio.h>

#include "mpi/io/files.h"
#include "support/random.h"

enum { MOST = 1 << 16, UNTOUCHED = 0xee, TRIALS = 60 };
enum way { ALONE, TOGETHER, NONBLOCKING, SPLIT, WAYS };

/* `tiles` times, `period` bytes. Each belongs to a rank, or if its owner is world_size, to none. */
struct pattern {
    int displacement, period, tiles;
    int owners[MOST];
};

static MPI_Datatype draw_pattern(uint64_t *seed, struct pattern *pattern)
{
    static int starts[MOST], lengths[MOST];
    int blocks = 0, scale = 1 << random_between(seed, 0, 6);
    int longest = (int)random_between(seed, 1, 3), holes = (int)random_between(seed, 0, 1);
    int runs = 1 << random_between(seed, 0, 7);
    pattern->period = 0;
    for (int run = 0; run < runs; run++) {
        int owner = (int)random_between(seed, 0, world_size - 1 + holes);
        int length = scale * (int)random_between(seed, 1, longest);
        starts[blocks] = pattern->period;
        lengths[blocks] = length;
        blocks += owner == world_rank;
        while (length-- > 0)
            pattern->owners[pattern->period++] = owner;
    }
    if (pattern->period == 0)
        abort();
    pattern->displacement = scale * (int)random_between(seed, 0, 9);
    pattern->tiles = (int)random_between(seed, 1, MOST / 2 / (pattern->period + 300));
    MPI_Datatype blocks_type, type;
    CHECK_OK(MPI_Type_indexed(blocks, lengths, starts, MPI_BYTE, &blocks_type));
    CHECK_OK(MPI_Type_create_resized(blocks_type, 0, pattern->period, &type));
    CHECK_OK(MPI_Type_free(&blocks_type));
    return committed(type);
}

static int owner_at(const struct pattern *pattern, int offset)
{
    offset -= pattern->displacement;
    return offset < 0 ? world_size : pattern->owners[offset % pattern->period];
}

/* Returns the count. */
static int move(MPI_File file, enum way way, bool writing, void *data, int count, MPI_Datatype type)
{
    MPI_Status status;
    MPI_Request request;
    if (way == ALONE) {
        CHECK_OK(writing ? MPI_File_write_at(file, 0, data, count, type, &status)
                         : MPI_File_read_at(file, 0, data, count, type, &status));
    } else if (way == TOGETHER) {
        CHECK_OK(writing ? MPI_File_write_at_all(file, 0, data, count, type, &status)
                         : MPI_File_read_at_all(file, 0, data, count, type, &status));
    } else if (way == NONBLOCKING) {
        CHECK_OK(writing ? MPI_File_iwrite_at_all(file, 0, data, count, type, &request)
                         : MPI_File_iread_at_all(file, 0, data, count, type, &request));
        CHECK_OK(MPI_Wait(&request, &status));
    } else {
        CHECK_OK(writing ? MPI_File_write_at_all_begin(file, 0, data, count, type)
                         : MPI_File_read_at_all_begin(file, 0, data, count, type));
        CHECK_OK(writing ? MPI_File_write_at_all_end(file, data, &status)
                         : MPI_File_read_at_all_end(file, data, &status));
    }
    return count_of(&status, type);
}

static void run_trial(uint64_t *seed)
{
    static struct pattern pattern;
    static unsigned char model[MOST], mine[2 * MOST], back[2 * MOST];
    char hints[200];
    int window = 1 << random_between(seed, 10, 17), aggregators = (int)random_between(seed, 1, 5);
    snprintf(hints, sizeof hints, "cb_buffer_size=%d cb_nodes=%d %s", window - aggregators % 2,
             aggregators,
             random_between(seed, 0, 1) ? "romio_cb_read=enable romio_cb_write=enable" : "");
    MPI_File file = open_new(MPI_MODE_RDWR, hints);
    MPI_Datatype filetype = draw_pattern(seed, &pattern), type;
    int step = (int)random_between(seed, 1, 2), count = 0;
    int size = pattern.displacement + pattern.period * pattern.tiles;
    CHECK_OK(MPI_Type_create_resized(MPI_BYTE, 0, step, &type));
    CHECK_OK(
        MPI_File_set_view(file, pattern.displacement, MPI_BYTE, filetype, "native", MPI_INFO_NULL));

    memset(model, 0x55, size);
    set_contents(model, size);
    memset(mine, UNTOUCHED, sizeof mine);
    for (int offset = 0; offset < size; offset++) {
        if (owner_at(&pattern, offset) < world_size)
            model[offset] = (unsigned char)random_next(seed);
        if (owner_at(&pattern, offset) == world_rank)
            mine[step * count++] = model[offset];
    }
    CHECK_EQUAL(move(file, random_between(seed, 0, WAYS - 1), true, mine, count, committed(type)),
                count);
    check_contents(model, size);

    int cut = random_between(seed, 0, 1) ? size : (int)random_between(seed, 0, size), left = count;
    for (int offset = cut; offset < size; offset++)
        if (owner_at(&pattern, offset) == world_rank)
            mine[step * --left] = UNTOUCHED;
    CHECK_OK(MPI_File_set_size(file, cut));
    memset(back, UNTOUCHED, sizeof back);
    CHECK_EQUAL(move(file, random_between(seed, 0, WAYS - 1), false, back, count, type), left);
    CHECK(!memcmp(back, mine, sizeof back));

    MPI_Offset end;
    CHECK_OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    CHECK_OK(MPI_File_get_position(file, &end));
    CHECK_EQUAL(end, left);
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_Type_free(&filetype));
    close_and_remove(&file);
}

TEST(accesses_follow_the_model)
{
    uint64_t seed = random_seed();
    for (int trial = 0; trial < TRIALS; trial++)
        run_trial(&seed);
}

TEST(long_accesses_take_several_pieces_and_rounds)
{
    enum { BLOCK = 30, COUNT = BLOCK * 10000 };
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Datatype spaced;
    int *all = malloc(sizeof *all * COUNT * world_size), *mine = calloc(2 * COUNT, sizeof *mine);
    CHECK_OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    for (int i = 0, used = 0; i < COUNT * world_size; i++) {
        all[i] = i;
        if (i / BLOCK % world_size == world_rank)
            mine[2 * used++] = i;
    }
    interleave(file, BLOCK, "native");
    CHECK_EQUAL(move(file, TOGETHER, true, mine, COUNT, committed(spaced)), COUNT);
    check_contents(all, sizeof *all * COUNT * world_size);
    for (enum way way = ALONE; way <= TOGETHER; way++) {
        int *back = calloc(2 * COUNT + 2, sizeof *back);
        CHECK_EQUAL(move(file, way, false, back, COUNT + 1, spaced), COUNT);
        CHECK(!memcmp(back, mine, sizeof *back * 2 * COUNT));
        free(back);
    }
    CHECK_OK(MPI_Type_free(&spaced));
    free(all);
    free(mine);
    close_and_remove(&file);
}

/* With two ranks, the bytes add up to just the length of the range. */
TEST(overlapping_writes_do_not_hide_a_hole)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "romio_cb_write=enable");
    MPI_Datatype ends;
    set_contents("....", 4);
    CHECK_OK(MPI_Type_vector(2, 1, 3, MPI_CHAR, &ends));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_CHAR, committed(ends), "native", MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_all(file, "ab", 2, MPI_CHAR, MPI_STATUS_IGNORE));
    check_contents("a..b", 4);
    CHECK_OK(MPI_Type_free(&ends));
    close_and_remove(&file);
}

TEST(a_view_for_reading_may_overlap)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Datatype pairs;
    char text[7] = "";
    set_contents("abcd", 4);
    CHECK_OK(MPI_Type_vector(3, 2, 1, MPI_CHAR, &pairs));
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_CHAR, committed(pairs), "native", MPI_INFO_NULL),
                MPI_ERR_IO);
    CHECK_OK(MPI_File_close(&file));
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_CHAR, pairs, "native", MPI_INFO_NULL));
    CHECK_EQUAL(move(file, TOGETHER, false, text, 6, MPI_CHAR), 6);
    CHECK(!strcmp(text, "abbccd"));
    CHECK_OK(MPI_Type_free(&pairs));
    close_and_remove(&file);
}

TEST(rounds_skip_what_nobody_touches)
{
    const MPI_Aint far = 1LL << 40;
    MPI_File file = open_new(MPI_MODE_RDWR, "cb_buffer_size=64");
    MPI_Datatype sparse, etype, filetype;
    MPI_Offset offset;
    char datarep[MPI_MAX_DATAREP_STRING];
    int mine[] = {world_rank, world_rank + 100, world_rank + 200}, back[3];
    CHECK_OK(MPI_Type_create_hvector(3, 1, far, MPI_INT, &sparse));
    CHECK_OK(MPI_File_set_view(file, 4 * world_rank, MPI_INT, committed(sparse), "internal",
                               MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&sparse));
    CHECK_EQUAL(move(file, TOGETHER, true, mine, 3, MPI_INT), 3);
    CHECK_EQUAL(move(file, ALONE, false, back, 3, MPI_INT), 3);
    CHECK(!memcmp(back, mine, sizeof mine));
    CHECK_OK(MPI_File_get_byte_offset(file, 2, &offset));
    CHECK_EQUAL(offset, 2 * far + 4 * world_rank);
    CHECK_OK(MPI_File_get_view(file, &offset, &etype, &filetype, datarep));
    CHECK(offset == 4 * world_rank && etype == MPI_INT && !strcmp(datarep, "internal"));
    CHECK_OK(MPI_Type_free(&filetype));
    close_and_remove(&file);
}

/* Each rank starts all of its calls before the next rank starts any. */
TEST(nonblocking_collectives_do_not_block)
{
    enum { CALLS = 4, COUNT = 6 };
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Request requests[CALLS];
    int mine[CALLS * COUNT], *all = malloc(sizeof mine * world_size);
    for (int i = 0; i < CALLS * COUNT * world_size; i++)
        mine[i / world_size] = (all[i] = i) / world_size * world_size + world_rank;
    interleave(file, 1, "native");
    if (world_rank > 0)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, world_rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    for (int call = 0; call < CALLS; call++)
        CHECK_OK(MPI_File_iwrite_all(file, mine + call * COUNT, COUNT, MPI_INT, &requests[call]));
    if (world_rank + 1 < world_size)
        CHECK_OK(MPI_Ssend(NULL, 0, MPI_INT, world_rank + 1, 0, MPI_COMM_WORLD));
    for (int i = 0; i < CALLS; i++)
        CHECK_OK(MPI_Wait(&requests[world_rank % 2 ? i : CALLS - 1 - i], MPI_STATUS_IGNORE));
    check_contents(all, sizeof mine * world_size);
    free(all);
    close_and_remove(&file);
}

TEST(atomic_writes_never_mix)
{
    enum { COUNT = 200, ROUNDS = 40 };
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Datatype spaced;
    int values[COUNT], flag;
    CHECK_OK(MPI_Type_vector(COUNT, 1, 2, MPI_INT, &spaced));
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, committed(spaced), "native", MPI_INFO_NULL));
    CHECK_OK(MPI_File_set_atomicity(file, 1));
    CHECK_OK(MPI_File_get_atomicity(file, &flag));
    CHECK(flag);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = round * world_size + world_rank;
        CHECK_EQUAL(move(file, round % 4 ? ALONE : TOGETHER, true, values, COUNT, MPI_INT), COUNT);
        CHECK_EQUAL(move(file, ALONE, false, values, COUNT, MPI_INT), COUNT);
        for (int i = 1; i < COUNT; i++)
            CHECK_EQUAL(values[i], values[0]);
    }
    CHECK_OK(MPI_Type_free(&spaced));
    close_and_remove(&file);
}
