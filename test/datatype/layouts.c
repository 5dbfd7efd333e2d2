/* The engine against the plain model of typemap.h, and at its limits. */
#include <pthread.h>

#include "datatype/buffer.h"
#include "datatype/construct.h"
#include "datatype/device.h"
#include "datatype/external.h"
#include "datatype/typemap.h"
#include "support/unit.h"

/* A device address is a host one with this bit set, so that any use but these faults. */
static const uintptr_t DEVICE_BIT = (uintptr_t)1 << 55;

enum status __wrap_gpu_copy(void *to, const void *from, size_t bytes);
enum status __wrap_gpu_copy(void *to, const void *from, size_t bytes)
{
    memcpy((void *)((uintptr_t)to & ~DEVICE_BIT), (void *)((uintptr_t)from & ~DEVICE_BIT), bytes);
    return OK;
}

struct mover {
    struct visitor visitor;
    char *packed;
    bool packing;
};

static void move_runs(struct visitor *visitor, const struct runs *runs, size_t at)
{
    const struct mover *mover = (struct mover *)visitor;
    for (int64_t i = 0; i < runs->count; i++) {
        char *spread =
            (char *)runs->address + (runs->offsets ? runs->offsets[i] : i * runs->stride);
        char *packed = mover->packed + at + i * runs->step;
        __wrap_gpu_copy(mover->packing ? packed : spread, mover->packing ? spread : packed,
                        runs->bytes);
    }
}

__typeof__(device_move) __wrap_device_move;
/* NOLINTNEXTLINE(readability-non-const-parameter) */
void __wrap_device_move(const struct buffer *buffer, size_t offset, char *packed, size_t bytes,
                        bool packing)
{
    buffer_visit(buffer, offset, bytes, &(struct mover){{move_runs}, packed, packing}.visitor);
}

static uint64_t seed;

static int64_t pick(int64_t low, int64_t high)
{
    return random_between(&seed, low, high);
}

struct sample {
    struct datatype *type;
    struct typemap map;
};

static void sample_free(struct sample *sample)
{
    datatype_release(sample->type);
    free(sample->map.entries);
}

static struct sample random_basic(void)
{
    static const struct {
        enum predefined_datatype type;
        int size, index_at;
    } basics[] = {{TYPE_CHAR, 1, 0},       {TYPE_SHORT, 2, 0},      {TYPE_INT, 4, 0},
                  {TYPE_DOUBLE, 8, 0},     {TYPE_INTEGER16, 16, 0}, {TYPE_SHORT_INT, 2, 4},
                  {TYPE_DOUBLE_INT, 8, 8}, {TYPE_2INT, 4, 4}};
    int64_t choice = pick(0, COUNT_OF(basics) - 1);
    struct sample sample = {.type = &predefined_datatypes[basics[choice].type]};
    typemap_put(&sample.map, 0, basics[choice].size);
    if (basics[choice].index_at)
        typemap_put(&sample.map, basics[choice].index_at, 4);
    return sample;
}

/* Often nothing, so that runs and loops merge. */
static int64_t random_gap(void)
{
    return pick(0, 1) ? 0 : pick(0, 9) ? pick(1, 24) : pick(-200, 200);
}

static struct sample random_type(int depth);

static struct sample random_vector(int depth)
{
    struct sample old = random_type(depth - 1), made = {0};
    struct block block = {pick(0, 20) ? pick(1, 4) : 0, random_gap(), old.type};
    int64_t count = pick(0, 20) ? pick(1, 6) : 0;
    int64_t stride = (block.length * old.type->extent + random_gap()) * (pick(0, 5) ? 1 : -1);
    ck_assert(datatype_vector(block, count, stride, &made.type) == OK);
    for (int64_t i = 0; i < count; i++)
        typemap_add(&made.map, &old.map, block.length, block.displacement + i * stride);
    sample_free(&old);
    return made;
}

static struct sample random_blocks(int depth)
{
    struct sample olds[] = {random_type(depth - 1), random_type(pick(0, depth - 1))}, made = {0};
    struct block blocks[8];
    bool one_type = pick(0, 1), one_length = pick(0, 1), one_gap = pick(0, 3) == 0;
    int64_t count = pick(0, COUNT_OF(blocks)), length = pick(1, 3), gap = random_gap(), at = gap;
    for (int64_t i = 0; i < count; i++) {
        struct sample *old = &olds[one_type ? 0 : pick(0, 1)];
        blocks[i] = (struct block){one_length ? length : pick(0, 3), at, old->type};
        typemap_add(&made.map, &old->map, blocks[i].length, at);
        at += blocks[i].length * old->type->extent + (one_gap ? gap : random_gap());
    }
    ck_assert(datatype_blocks(blocks, count, &made.type) == OK);
    sample_free(&olds[0]);
    sample_free(&olds[1]);
    return made;
}

static struct sample random_resized(int depth)
{
    struct sample sample = random_type(depth - 1);
    struct datatype *old = sample.type;
    int64_t lower_bound = random_gap();
    int64_t extent = (old->true_extent + random_gap()) * (pick(0, 5) ? 1 : -1);
    ck_assert(datatype_resized(old, lower_bound, extent, &sample.type) == OK);
    typemap_resize(&sample.map, lower_bound, extent);
    datatype_release(old);
    return sample;
}

static struct sample random_type(int depth)
{
    if (depth == 0)
        return random_basic();
    int64_t choice = pick(0, 4);
    return choice < 2   ? random_vector(depth)
           : choice < 4 ? random_blocks(depth)
                        : random_resized(depth);
}

static struct buffer buffer_in(const struct arena *arena, int64_t count, struct datatype *type)
{
    if (pick(0, 3) || !WITH_CUDA)
        return (struct buffer){arena->origin, count, type, MEMORY_HOST};
    return (struct buffer){(char *)((uintptr_t)arena->origin + DEVICE_BIT), count, type,
                           MEMORY_DEVICE};
}

UNIT_TEST(bounds_and_element_counts_follow_the_type_map)
{
    seed = random_seed();
    for (int round = 0; round < 3000; round++) {
        struct sample sample = random_type((int)pick(0, 4));
        const struct datatype *type = sample.type;
        struct typemap_measures actual = {type->size, type->lower_bound, type->extent,
                                          type->true_lower_bound, type->true_extent};
        struct typemap_measures expected = typemap_measure(&sample.map);
        ck_assert_msg(!memcmp(&actual, &expected, sizeof actual), "round %d", round);

        int64_t elements = sample.map.count ? pick(0, 3 * sample.map.count) : 0, bytes = 0, found;
        for (int64_t i = 0; i < elements; i++)
            bytes += sample.map.entries[i % sample.map.count].size;
        ck_assert_int_eq(datatype_elements_in(type, bytes), elements);
        ck_assert(datatype_bytes_of(type, elements, &found) == OK && found == bytes);
        if (elements > 0 && sample.map.entries[(elements - 1) % sample.map.count].size > 1)
            ck_assert_int_eq(datatype_elements_in(type, bytes - 1), -1);
        sample_free(&sample);
    }
}

static bool range_moves(struct arena *arena, const struct buffer *buffer, int64_t offset,
                        int64_t bytes)
{
    unsigned char *stream = arena_stream(arena), *data = malloc(MAX(bytes, 1));
    buffer_read(buffer, offset, data, bytes);
    bool right = !memcmp(data, stream + offset, bytes);
    if (!arena->overlaps) {
        for (int64_t i = 0; i < bytes; i++)
            data[i] = ~data[i];
        unsigned char *expected = arena_after(arena, offset, data, bytes);
        buffer_write(buffer, offset, data, bytes);
        right &= !memcmp(arena->memory, expected, arena->memory_bytes);
        free(expected);
    }
    free(stream);
    free(data);
    return right;
}

UNIT_TEST(any_range_of_a_stream_can_be_read_and_written)
{
    seed = random_seed();
    for (int round = 0; round < 3000; round++) {
        struct sample sample = random_type((int)pick(0, 4));
        int64_t count = pick(1, sample.type->size < 200 && round % 2 ? 150 : 5);
        struct arena arena = arena_new(&sample.map, count, &seed);
        for (int range = 0; range < 5; range++) {
            struct buffer buffer = buffer_in(&arena, count, sample.type);
            int64_t offset = range ? pick(0, arena.stream_bytes) : 0;
            int64_t left = arena.stream_bytes - offset;
            int64_t bytes = range ? pick(0, range == 1 ? MIN(left, 9) : left) : left;
            ck_assert_msg(range_moves(&arena, &buffer, offset, bytes), "round %d", round);
        }
        arena_free(&arena);
        sample_free(&sample);
    }
}

UNIT_TEST(a_copy_joins_any_two_layouts_and_kinds_of_memory)
{
    seed = random_seed();
    for (int round = 0; round < 600; round++) {
        struct sample samples[] = {random_type((int)pick(0, 2)), random_type((int)pick(0, 2))};
        struct arena arenas[2];
        struct buffer buffers[2];
        int64_t wanted = pick(0, 3) ? 200 : 20000;
        for (int i = 0; i < 2; i++) {
            int64_t count = wanted / MAX(samples[i].type->size, 4) + 1;
            arenas[i] = arena_new(&samples[i].map, count, &seed);
            buffers[i] = buffer_in(&arenas[i], count, samples[i].type);
        }
        int64_t bytes =
            arenas[0].overlaps ? 0 : MIN(arenas[0].stream_bytes, arenas[1].stream_bytes);
        unsigned char *stream = arena_stream(&arenas[1]);
        unsigned char *expected = arena_after(&arenas[0], 0, stream, bytes);
        buffer_copy(&buffers[0], &buffers[1], bytes);
        ck_assert_msg(!memcmp(arenas[0].memory, expected, arenas[0].memory_bytes), "round %d",
                      round);
        free(stream);
        free(expected);
        for (int i = 0; i < 2; i++) {
            arena_free(&arenas[i]);
            sample_free(&samples[i]);
        }
    }
}

UNIT_TEST(the_room_for_a_buffer_holds_all_its_data)
{
    seed = random_seed();
    for (int round = 0; round < 1000; round++) {
        struct sample sample = random_type((int)pick(0, 3));
        int64_t count = pick(1, 5);
        struct typemap all = {0};
        typemap_add(&all, &sample.map, count, 0);
        struct typemap_measures data = typemap_measure(&all);
        struct datatype_room room = datatype_room(sample.type, count);
        int64_t start = room.origin + data.true_lower_bound;
        ck_assert(start >= 0 && start + data.true_extent <= (int64_t)room.bytes);
        ck_assert(room.origin % CACHE_LINE == 0 && room.bytes % CACHE_LINE == 0);
        free(all.entries);
        sample_free(&sample);
    }
}

/* None of the model's basic types changes its size. */
UNIT_TEST(external32_reverses_each_entry)
{
    seed = random_seed();
    for (int round = 0; round < 500; round++) {
        struct sample sample = random_type((int)pick(0, 3));
        int64_t count = pick(1, 5);
        struct arena arena = arena_new(&sample.map, count, &seed);
        unsigned char *stream = arena_stream(&arena), *packed = arena_stream(&arena);
        struct buffer buffer = buffer_in(&arena, count, sample.type);
        struct buffer external = buffer_of_bytes(packed, arena.stream_bytes);
        ck_assert_int_eq(sample.type->external_size, sample.type->size);
        external_pack(&buffer, &external);
        bool right = true;
        for (int64_t i = 0, at = 0; at < arena.stream_bytes; i++) {
            int size = sample.map.entries[i % sample.map.count].size;
            for (int byte = 0; byte < size; byte++)
                right &= packed[at + byte] == stream[at + size - 1 - byte];
            at += size;
        }
        memset(arena.memory, 0, arena.memory_bytes);
        unsigned char *expected = arena_after(&arena, 0, stream, arena.stream_bytes);
        external_unpack(&buffer, &external);
        ck_assert_msg(right && !memcmp(arena.memory, expected, arena.memory_bytes), "round %d",
                      round);
        free(expected);
        free(stream);
        free(packed);
        arena_free(&arena);
        sample_free(&sample);
    }
}

UNIT_TEST(regular_descriptions_become_one_loop)
{
    struct block blocks[100];
    for (int i = 0; i < 100; i++)
        blocks[i] = (struct block){1, 32 * (i / 2) + 8 * (i % 2), datatype_double};
    struct datatype *listed, *row, *rows, *dense;
    ck_assert(datatype_blocks(blocks, 100, &listed) == OK);
    ck_assert(!listed->layout.list && listed->layout.count == 50 && listed->layout.bytes == 16);

    ck_assert(datatype_vector((struct block){1, 0, datatype_int}, 10, 8, &row) == OK);
    ck_assert(datatype_vector((struct block){1, 0, row}, 7, 80, &rows) == OK);
    ck_assert(!rows->layout.list && rows->layout.count == 70);

    ck_assert(datatype_blocks((struct block[]){{2, 0, datatype_int}, {1, 8, datatype_double}}, 2,
                              &dense) == OK);
    ck_assert(dense->contiguous);
    datatype_release(listed);
    datatype_release(row);
    datatype_release(rows);
    datatype_release(dense);
}

/* Level n holds level n - 1 at 0 and again at 1, with a byte between: 2^50 bytes that lie in 51. */
static int64_t place_in_doubled(int level, int64_t byte)
{
    if (level == 0)
        return 0;
    int64_t half = ((int64_t)1 << level) - 1;
    if (byte == half)
        return level;
    return byte < half ? place_in_doubled(level - 1, byte)
                       : 1 + place_in_doubled(level - 1, byte - half - 1);
}

UNIT_TEST(a_type_used_twice_at_each_level_is_not_unrolled)
{
    enum { LEVELS = 50 };
    unsigned char memory[LEVELS + 1], data[100];
    for (int i = 0; i <= LEVELS; i++)
        memory[i] = i;
    struct datatype *type = datatype_byte;
    for (int level = 1; level <= LEVELS; level++) {
        struct datatype *old = type;
        struct block blocks[] = {
            {1, 0, old}, {1, level, &predefined_datatypes[TYPE_CHAR]}, {1, 1, old}};
        ck_assert(datatype_blocks(blocks, 3, &type) == OK);
        datatype_release(old);
    }
    ck_assert_int_eq(type->size, ((int64_t)2 << LEVELS) - 1);
    seed = random_seed();
    for (int round = 0; round < 50; round++) {
        int64_t offset = pick(0, type->size - (int64_t)sizeof data);
        buffer_pack(&(struct buffer){(char *)memory, 1, type, MEMORY_HOST}, offset, data,
                    sizeof data);
        for (int i = 0; i < (int)sizeof data; i++)
            ck_assert_int_eq(data[i], place_in_doubled(LEVELS, offset + i));
        ck_assert_int_eq(datatype_elements_in(type, offset), offset);
    }
    datatype_release(type);
}

UNIT_TEST(nested_vectors_of_a_trillion_elements_can_be_entered_anywhere)
{
    enum { SIDE = 1 << 10, LEVELS = 4 };
    static unsigned char memory[SIDE * (2 + 3 + 4 + 5)];
    seed = random_seed();
    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = random_next(&seed);
    struct datatype *type = datatype_byte;
    for (int level = 0; level < LEVELS; level++) {
        struct datatype *old = type;
        ck_assert(datatype_vector((struct block){1, 0, old}, SIDE, 2 + level, &type) == OK);
        datatype_release(old);
    }
    ck_assert_int_eq(type->size, (int64_t)1 << 40);
    for (int round = 0; round < 1000; round++) {
        int64_t offset = pick(0, type->size - 1), place = 0;
        for (int64_t level = 0, rest = offset; level < LEVELS; level++, rest /= SIDE)
            place += rest % SIDE * (2 + level);
        unsigned char byte;
        buffer_pack(&(struct buffer){(char *)memory, 1, type, MEMORY_HOST}, offset, &byte, 1);
        ck_assert_int_eq(byte, memory[place]);
    }
    datatype_release(type);
}

/* Each level adds five loose bytes, which are too many to dissolve in the next. */
static void *use_deepest_type(void *unused)
{
    enum { LOOSE = 5, BYTES = LOOSE * DATATYPE_MAX_DEPTH + 1 };
    static unsigned char memory[2 * BYTES], data[BYTES], external[BYTES];
    struct datatype *type = datatype_byte, *deeper;
    for (int64_t level = 0; level < DATATYPE_MAX_DEPTH; level++) {
        struct block blocks[1 + LOOSE] = {{1, 0, type}};
        for (int i = 1; i <= LOOSE; i++)
            blocks[i] =
                (struct block){1, 2 * (level * LOOSE + i), &predefined_datatypes[TYPE_CHAR]};
        ck_assert(datatype_blocks(blocks, 1 + LOOSE, &type) == OK);
        datatype_release(blocks[0].type);
    }
    ck_assert(datatype_contiguous(1, type, &deeper) == ERR_TYPE);

    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = i % 251;
    struct buffer buffer = {(char *)memory, 1, type, MEMORY_HOST};
    buffer_pack(&buffer, 0, data, BYTES);
    for (int i = 0; i < BYTES; i += 7)
        ck_assert_int_eq(data[i], 2 * i % 251);
    buffer_pack(&buffer, 1, external, BYTES - 2);
    ck_assert(!memcmp(external, data + 1, BYTES - 2));
    datatype_release(type);
    return unused;
}

UNIT_TEST(the_deepest_type_fits_the_documented_stack)
{
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
    const size_t stack = 16 * MiB;
#else
    const size_t stack = 2 * MiB;
#endif
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack);
    ck_assert(pthread_create(&thread, &attributes, use_deepest_type, NULL) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

UNIT_TEST(extreme_arguments_are_refused_or_measured_exactly)
{
    static const int64_t extremes[] = {
        INT64_MIN,        -INT64_MAX,       -((int64_t)1 << 62), -1,       0, 1, 2, 3,
        (int64_t)1 << 31, (int64_t)1 << 60, (int64_t)1 << 62,    INT64_MAX};
    seed = random_seed();
    int accepted = 0, refused = 0;
    for (int round = 0; round < 100000; round++) {
        int64_t n[6];
        for (int i = 0; i < 6; i++)
            n[i] = extremes[pick(0, COUNT_OF(extremes) - 1)];
        struct datatype *old = datatype_int, *type;
        if (pick(0, 1) && datatype_resized(datatype_int, n[4], n[5], &old) != OK)
            continue;
        bool vector = pick(0, 1);
        struct block blocks[] = {{n[0], n[1], old}, {n[2], n[3], old}};
        if ((vector ? datatype_vector(blocks[0], n[2], n[3], &type)
                    : datatype_blocks(blocks, 2, &type)) == OK) {
            int128 elements = vector ? (int128)n[0] * n[2] : (int128)n[0] + n[2];
            if (type->size != 4 * elements || type->true_extent < 0)
                ck_abort_msg("round %d", round);
            datatype_release(type);
            accepted++;
        } else {
            refused++;
        }
        datatype_release(old);
    }
    ck_assert(accepted > 1000 && refused > 1000);
}
