#include "mpi/datatype/sample.h"

enum { MAX_BLOCKS = 5, MAX_DIMENSIONS = 3 };

/* The same numbers for a constructor and for its _c twin. */
struct numbers {
    int narrow[MAX_BLOCKS];
    MPI_Count wide[MAX_BLOCKS];
};

static int put(struct numbers *numbers, int index, int64_t value)
{
    numbers->wide[index] = value;
    return numbers->narrow[index] = (int)value;
}

static int pick(uint64_t *seed, int low, int high)
{
    return (int)random_between(seed, low, high);
}

static bool coin(uint64_t *seed)
{
    return pick(seed, 0, 1);
}

static int random_gap(uint64_t *seed)
{
    return coin(seed) ? 0 : pick(seed, 0, 15) ? pick(seed, 1, 5) : pick(seed, -9, -1);
}

static int random_length(uint64_t *seed)
{
    return pick(seed, 0, 15) ? pick(seed, 1, 3) : 0;
}

static struct sample basic(uint64_t *seed)
{
    static const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_FLOAT, MPI_LONG, MPI_LONG_DOUBLE};
    int choice = pick(seed, 0, 4);
    struct sample made = {0};
    CHECK_OK(MPI_Type_dup(types[choice], &made.type));
    typemap_put(&made.map, 0, 1 << choice);
    return made;
}

static void strided(uint64_t *seed, const struct sample *old, struct sample *made)
{
    int64_t extent = typemap_measure(&old->map).extent;
    int count = random_length(seed), length = random_length(seed), gap = random_gap(seed);
    int64_t bytes = (length + gap) * extent;
    bool large = coin(seed);
    switch (pick(seed, 0, 2)) {
    case 0:
        count = 1;
        CHECK_OK(large ? MPI_Type_contiguous_c(length, old->type, &made->type)
                       : MPI_Type_contiguous(length, old->type, &made->type));
        break;
    case 1:
        CHECK_OK(large ? MPI_Type_vector_c(count, length, length + gap, old->type, &made->type)
                       : MPI_Type_vector(count, length, length + gap, old->type, &made->type));
        break;
    default:
        bytes = length * extent + gap;
        CHECK_OK(large ? MPI_Type_create_hvector_c(count, length, bytes, old->type, &made->type)
                       : MPI_Type_create_hvector(count, length, bytes, old->type, &made->type));
    }
    for (int i = 0; i < count; i++)
        typemap_add(&made->map, &old->map, length, i * bytes);
}

static void indexed(uint64_t *seed, const struct sample *old, struct sample *made)
{
    int64_t extent = typemap_measure(&old->map).extent;
    bool large = coin(seed), in_bytes = coin(seed), one_length = coin(seed);
    int count = pick(seed, 0, MAX_BLOCKS), length = random_length(seed);
    struct numbers lengths = {0}, at = {0};
    for (int64_t i = 0, next = 0; i < count; i++) {
        next = put(&at, (int)i, next + random_gap(seed));
        put(&lengths, (int)i, one_length ? length : random_length(seed));
        typemap_add(&made->map, &old->map, lengths.wide[i], in_bytes ? next : next * extent);
        next += lengths.wide[i] * (in_bytes ? extent : 1);
    }
    MPI_Datatype base = old->type, *type = &made->type;
    if (in_bytes && one_length)
        CHECK_OK(large ? MPI_Type_create_hindexed_block_c(count, length, at.wide, base, type)
                       : MPI_Type_create_hindexed_block(count, length, at.wide, base, type));
    else if (in_bytes)
        CHECK_OK(large ? MPI_Type_create_hindexed_c(count, lengths.wide, at.wide, base, type)
                       : MPI_Type_create_hindexed(count, lengths.narrow, at.wide, base, type));
    else if (one_length)
        CHECK_OK(large ? MPI_Type_create_indexed_block_c(count, length, at.wide, base, type)
                       : MPI_Type_create_indexed_block(count, length, at.narrow, base, type));
    else
        CHECK_OK(large ? MPI_Type_indexed_c(count, lengths.wide, at.wide, base, type)
                       : MPI_Type_indexed(count, lengths.narrow, at.narrow, base, type));
}

static void structure(uint64_t *seed, const struct sample *old, struct sample *made)
{
    struct sample other = sample_new(seed, pick(seed, 0, 1));
    int count = pick(seed, 1, MAX_BLOCKS);
    struct numbers lengths = {0}, at = {0};
    MPI_Datatype types[MAX_BLOCKS];
    for (int64_t i = 0, next = 0; i < count; i++) {
        const struct sample *member = coin(seed) ? old : &other;
        types[i] = member->type;
        next = put(&at, (int)i, next + random_gap(seed));
        typemap_add(&made->map, &member->map, put(&lengths, (int)i, random_length(seed)), next);
        next += lengths.wide[i] * typemap_measure(&member->map).extent;
    }
    CHECK_OK(coin(seed)
                 ? MPI_Type_create_struct_c(count, lengths.wide, at.wide, types, &made->type)
                 : MPI_Type_create_struct(count, lengths.narrow, at.wide, types, &made->type));
    sample_free(&other);
}

static void resized(uint64_t *seed, const struct sample *old, struct sample *made)
{
    int64_t bound = random_gap(seed);
    int64_t extent = typemap_measure(&old->map).true_extent + random_gap(seed);
    extent *= pick(seed, 0, 5) ? 1 : -1;
    CHECK_OK(coin(seed) ? MPI_Type_create_resized_c(old->type, bound, extent, &made->type)
                        : MPI_Type_create_resized(old->type, bound, extent, &made->type));
    typemap_add(&made->map, &old->map, 1, 0);
    typemap_resize(&made->map, bound, extent);
}

enum { MAX_SIDE = 7 };

/* An array, and which indices of each dimension are taken. */
struct selection {
    int dimensions, order;
    struct numbers sizes;
    bool taken[MAX_DIMENSIONS][MAX_SIDE];
};

static struct selection random_array(uint64_t *seed)
{
    struct selection array = {.dimensions = pick(seed, 1, MAX_DIMENSIONS)};
    array.order = coin(seed) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    for (int i = 0; i < array.dimensions; i++)
        put(&array.sizes, i, pick(seed, 1, MAX_SIDE + 2 - 2 * array.dimensions));
    return array;
}

static void add_selected(struct typemap *map, const struct typemap *old,
                         const struct selection *array)
{
    int64_t extent = typemap_measure(old).extent, total = 1;
    for (int i = 0; i < array->dimensions; i++)
        total *= array->sizes.wide[i];
    for (int64_t element = 0; element < total; element++) {
        bool taken = true;
        for (int64_t i = 0, rest = element; i < array->dimensions; i++) {
            int64_t dimension = array->order == MPI_ORDER_C ? array->dimensions - 1 - i : i;
            taken &= array->taken[dimension][rest % array->sizes.wide[dimension]];
            rest /= array->sizes.wide[dimension];
        }
        typemap_add(map, old, taken, element * extent);
    }
    typemap_resize(map, 0, total * extent);
}

static void subarray(uint64_t *seed, const struct sample *old, struct sample *made)
{
    struct selection array = random_array(seed);
    struct numbers lengths = {0}, starts = {0};
    for (int i = 0; i < array.dimensions; i++) {
        int length = put(&lengths, i, pick(seed, 1, array.sizes.narrow[i]));
        int start = put(&starts, i, pick(seed, 0, array.sizes.narrow[i] - length));
        memset(&array.taken[i][start], true, length);
    }
    CHECK_OK(coin(seed)
                 ? MPI_Type_create_subarray_c(array.dimensions, array.sizes.wide, lengths.wide,
                                              starts.wide, array.order, old->type, &made->type)
                 : MPI_Type_create_subarray(array.dimensions, array.sizes.narrow, lengths.narrow,
                                            starts.narrow, array.order, old->type, &made->type));
    add_selected(&made->map, &old->map, &array);
}

static void distributed(uint64_t *seed, const struct sample *old, struct sample *made)
{
    static const int choices[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    struct selection array = random_array(seed);
    int kinds[MAX_DIMENSIONS], arguments[MAX_DIMENSIONS], grid[MAX_DIMENSIONS], size = 1, rank = 0;
    for (int i = 0; i < array.dimensions; i++) {
        kinds[i] = choices[pick(seed, 0, 2)];
        grid[i] = kinds[i] == MPI_DISTRIBUTE_NONE ? 1 : pick(seed, 1, 3);
        int mine = pick(seed, 0, grid[i] - 1), more = pick(seed, 0, 2),
            side = array.sizes.narrow[i];
        int block = more + (kinds[i] == MPI_DISTRIBUTE_CYCLIC ? 1 : (side + grid[i] - 1) / grid[i]);
        arguments[i] = more || coin(seed) ? block : MPI_DISTRIBUTE_DFLT_DARG;
        for (int index = 0; index < side; index++)
            array.taken[i][index] = index / block % grid[i] == mine;
        size *= grid[i];
        rank = rank * grid[i] + mine;
    }
    CHECK_OK(coin(seed)
                 ? MPI_Type_create_darray_c(size, rank, array.dimensions, array.sizes.wide, kinds,
                                            arguments, grid, array.order, old->type, &made->type)
                 : MPI_Type_create_darray(size, rank, array.dimensions, array.sizes.narrow, kinds,
                                          arguments, grid, array.order, old->type, &made->type));
    add_selected(&made->map, &old->map, &array);
}

struct sample sample_new(uint64_t *seed, int depth)
{
    static void (*const constructors[])(uint64_t *, const struct sample *, struct sample *) = {
        strided, strided, indexed, indexed, structure, resized, subarray, distributed};
    if (depth == 0)
        return basic(seed);
    struct sample old = sample_new(seed, depth - 1), made = {0};
    constructors[pick(seed, 0, sizeof constructors / sizeof *constructors - 1)](seed, &old, &made);
    sample_free(&old);
    return made;
}

void sample_free(struct sample *sample)
{
    CHECK_OK(MPI_Type_free(&sample->type));
    free(sample->map.entries);
}

void check_against_map(MPI_Datatype type, const struct typemap *map)
{
    struct typemap_measures expected = typemap_measure(map);
    MPI_Count size, bound, extent, position = 0;
    CHECK_OK(MPI_Type_size_c(type, &size));
    CHECK_EQUAL(size, expected.size);
    CHECK_OK(MPI_Type_get_extent_c(type, &bound, &extent));
    CHECK_EQUAL(bound, expected.lower_bound);
    CHECK_EQUAL(extent, expected.extent);
    CHECK_OK(MPI_Type_get_true_extent_c(type, &bound, &extent));
    CHECK_EQUAL(bound, expected.true_lower_bound);
    CHECK_EQUAL(extent, expected.true_extent);

    struct arena arena = arena_new(map, 2, &(uint64_t){1});
    unsigned char *stream = arena_stream(&arena), *packed = calloc(2 * size + 1, 1);
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Pack_c(arena.origin, 2, type, packed, 2 * size, &position, MPI_COMM_SELF));
    CHECK(position == 2 * size && !memcmp(packed, stream, position));
    free(stream);
    free(packed);
    arena_free(&arena);
}
