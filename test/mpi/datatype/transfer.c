/* Derived datatypes in real messages, between each even rank and the next. */
#include "mpi/datatype/sample.h"

static int partner(void)
{
    return (world_rank ^ 1) < world_size ? world_rank ^ 1 : world_rank;
}

/* Both partners hold the same bytes, so each knows what the other sends. The message is cut short
 * after a random number of whole elements. */
static void exchange(uint64_t *seed, struct sample *sample, int64_t count)
{
    struct arena source = arena_new(&sample->map, count, seed);
    struct arena target = arena_new(&sample->map, count, seed);
    int64_t sent = random_between(seed, count / 2 + 1, count);
    int64_t bytes = source.stream_bytes / count * sent;
    unsigned char *stream = arena_stream(&source), *packed = calloc(bytes + 1, 1);
    CHECK_OK(MPI_Type_commit(&sample->type));
    CHECK_OK(MPI_Sendrecv_c(source.origin, sent, sample->type, partner(), 0, packed, bytes,
                            MPI_PACKED, partner(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK(!memcmp(packed, stream, bytes));

    if (!target.overlaps) {
        unsigned char *expected = arena_after(&target, 0, stream, bytes);
        bool typed = random_between(seed, 0, 1);
        MPI_Status status;
        MPI_Count elements;
        CHECK_OK(MPI_Sendrecv_c(typed ? source.origin : packed, typed ? sent : bytes,
                                typed ? sample->type : MPI_PACKED, partner(), 1, target.origin,
                                count, sample->type, partner(), 1, MPI_COMM_WORLD, &status));
        CHECK(!memcmp(target.memory, expected, target.memory_bytes));
        CHECK_OK(MPI_Get_elements_c(&status, sample->type, &elements));
        CHECK_EQUAL(elements, sent * sample->map.count);
        free(expected);
    }
    free(stream);
    free(packed);
    arena_free(&source);
    arena_free(&target);
}

static void exchange_samples(int rounds, int64_t most_bytes)
{
    uint64_t seed = random_seed();
    for (int round = 0; round < rounds; round++) {
        struct sample sample = sample_new(&seed, 1 + round % 3);
        struct typemap_measures measures = typemap_measure(&sample.map);
        int64_t span = 1 + measures.size + llabs(measures.extent) / 8;
        exchange(&seed, &sample, 1 + random_between(&seed, 0, most_bytes) / span);
        sample_free(&sample);
    }
}

TEST(random_types_travel_in_small_messages)
{
    exchange_samples(400, 200);
    exchange_samples(100, 20000);
}

TEST(random_types_travel_in_large_messages)
{
    exchange_samples(24, 1500000);
}

enum { BASES = 6 };

/* Other ways to say MPI_LONG. */
static MPI_Datatype long_in_disguise(int disguise)
{
    MPI_Datatype type = MPI_DATATYPE_NULL, base = MPI_LONG;
    int one = 1, zero = 0;
    CHECK_OK(disguise == 0   ? MPI_Type_dup(base, &type)
             : disguise == 1 ? MPI_Type_contiguous(1, base, &type)
             : disguise == 2 ? MPI_Type_vector(1, 1, 7, base, &type)
             : disguise == 3 ? MPI_Type_create_resized(base, 0, sizeof(long), &type)
             : disguise == 4
                 ? MPI_Type_create_struct(1, &one, &(MPI_Aint){0}, &base, &type)
                 : MPI_Type_create_subarray(1, &one, &one, &zero, MPI_ORDER_C, base, &type));
    return type;
}

TEST(an_indexed_type_moves_the_same_elements_on_any_base)
{
    enum { BLOCKS = 20 };
    uint64_t seed = random_seed();
    for (int round = 0; round < 4 * (BASES + 1); round++) {
        int lengths[BLOCKS], places[BLOCKS], disguise = round / 4;
        bool in_bytes = round & 1, one_length = round & 2;
        MPI_Aint offsets[BLOCKS];
        struct sample sample = {0};
        for (int i = 0, next = 0; i < BLOCKS; next += lengths[i++]) {
            lengths[i] = one_length ? 3 : (int)random_between(&seed, 0, 9);
            places[i] = next += (int)random_between(&seed, 0, 4);
            offsets[i] = places[i] * (MPI_Aint)sizeof(long);
            for (int j = 0; j < lengths[i]; j++)
                typemap_put(&sample.map, offsets[i] + j * (MPI_Aint)sizeof(long), sizeof(long));
        }
        MPI_Datatype base = disguise < BASES ? long_in_disguise(disguise) : MPI_LONG;
        if (one_length)
            CHECK_OK(in_bytes
                         ? MPI_Type_create_hindexed_block(BLOCKS, 3, offsets, base, &sample.type)
                         : MPI_Type_create_indexed_block(BLOCKS, 3, places, base, &sample.type));
        else
            CHECK_OK(in_bytes
                         ? MPI_Type_create_hindexed(BLOCKS, lengths, offsets, base, &sample.type)
                         : MPI_Type_indexed(BLOCKS, lengths, places, base, &sample.type));
        exchange(&seed, &sample, 1);
        exchange(&seed, &sample, 100);
        if (base != MPI_LONG)
            CHECK_OK(MPI_Type_free(&base));
        sample_free(&sample);
    }
}

TEST(a_type_may_be_freed_while_its_message_is_pending)
{
    enum { COUNT = 100000 };
    static int sent[2 * COUNT], received[2 * COUNT];
    for (int i = 0; i < 2 * COUNT; i++)
        sent[i] = i + 1;
    MPI_Datatype type;
    MPI_Request requests[2];
    CHECK_OK(MPI_Type_vector(COUNT, 1, 2, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Irecv(received, 1, type, partner(), 0, MPI_COMM_WORLD, &requests[0]));
    CHECK_OK(MPI_Isend(sent, 1, type, partner(), 0, MPI_COMM_WORLD, &requests[1]));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQUAL(received[i], i % 2 ? 0 : i + 1);
}

TEST(absolute_addresses_count_from_bottom)
{
    static double far = 2.5;
    int near = 7;
    MPI_Aint addresses[2];
    MPI_Datatype type;
    CHECK_OK(MPI_Get_address(&near, &addresses[0]));
    CHECK_OK(MPI_Get_address(&far, &addresses[1]));
    CHECK_EQUAL(MPI_Aint_add(addresses[0], MPI_Aint_diff(addresses[1], addresses[0])),
                (MPI_Aint)&far);
    CHECK_OK(MPI_Type_create_struct(2, (int[]){1, 1}, addresses,
                                    (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type));
    CHECK_OK(MPI_Type_commit(&type));
    near += world_rank;
    far += world_rank;
    CHECK_OK(MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, partner(), 0, partner(), 0, MPI_COMM_WORLD,
                                  MPI_STATUS_IGNORE));
    CHECK(near == 7 + partner() && far == 2.5 + partner());
    CHECK_OK(MPI_Type_free(&type));
}
