/* Decoding a datatype, and building it again from what decoding says. */
#include "mpi/datatype/sample.h"

enum { ROOM = 32 };

struct contents {
    int combiner;
    MPI_Count integer_count, address_count, large_count, type_count;
    int i[ROOM];
    MPI_Aint a[ROOM];
    MPI_Count c[ROOM];
    MPI_Datatype d[ROOM];
};

static struct contents envelope_of(MPI_Datatype type)
{
    struct contents is = {0};
    CHECK_OK(MPI_Type_get_envelope_c(type, &is.integer_count, &is.address_count, &is.large_count,
                                     &is.type_count, &is.combiner));
    return is;
}

static struct contents contents_of(MPI_Datatype type)
{
    struct contents is = envelope_of(type);
    int counts[3], combiner;
    int code = MPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
    if (is.large_count > 0) {
        CHECK_ERROR(code, MPI_ERR_TYPE);
        CHECK_ERROR(MPI_Type_get_contents(type, ROOM, ROOM, ROOM, is.i, is.a, is.d), MPI_ERR_TYPE);
        CHECK_OK(MPI_Type_get_contents_c(type, is.integer_count, is.address_count, is.large_count,
                                         is.type_count, is.i, is.a, is.c, is.d));
    } else {
        CHECK_OK(code);
        CHECK(counts[0] == is.integer_count && counts[1] == is.address_count &&
              counts[2] == is.type_count && combiner == is.combiner);
        CHECK_OK(MPI_Type_get_contents(type, counts[0], counts[1], counts[2], is.i, is.a, is.d));
    }
    return is;
}

/* These two follow the standard's tables of where each argument is. */
static int construct(const struct contents *is, MPI_Datatype *type)
{
    const int *i = is->i, n = is->combiner == MPI_COMBINER_DARRAY ? i[2] : i[0];
    MPI_Datatype old = is->d[0];
    switch (is->combiner) {
    case MPI_COMBINER_DUP:
        return MPI_Type_dup(old, type);
    case MPI_COMBINER_CONTIGUOUS:
        return MPI_Type_contiguous(n, old, type);
    case MPI_COMBINER_VECTOR:
        return MPI_Type_vector(n, i[1], i[2], old, type);
    case MPI_COMBINER_HVECTOR:
        return MPI_Type_create_hvector(n, i[1], is->a[0], old, type);
    case MPI_COMBINER_INDEXED:
        return MPI_Type_indexed(n, i + 1, i + 1 + n, old, type);
    case MPI_COMBINER_HINDEXED:
        return MPI_Type_create_hindexed(n, i + 1, is->a, old, type);
    case MPI_COMBINER_INDEXED_BLOCK:
        return MPI_Type_create_indexed_block(n, i[1], i + 2, old, type);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return MPI_Type_create_hindexed_block(n, i[1], is->a, old, type);
    case MPI_COMBINER_STRUCT:
        return MPI_Type_create_struct(n, i + 1, is->a, is->d, type);
    case MPI_COMBINER_SUBARRAY:
        return MPI_Type_create_subarray(n, i + 1, i + 1 + n, i + 1 + 2 * n, i[1 + 3 * n], old,
                                        type);
    case MPI_COMBINER_DARRAY:
        return MPI_Type_create_darray(i[0], i[1], n, i + 3, i + 3 + n, i + 3 + 2 * n, i + 3 + 3 * n,
                                      i[3 + 4 * n], old, type);
    case MPI_COMBINER_RESIZED:
        return MPI_Type_create_resized(old, is->a[0], is->a[1], type);
    default:
        FAIL("the combiner is %d", is->combiner);
    }
}

static int construct_large(const struct contents *is, MPI_Datatype *type)
{
    const int *i = is->i;
    const MPI_Count *c = is->c, n = c[0];
    MPI_Datatype old = is->d[0];
    CHECK_EQUAL(is->address_count, 0);
    switch (is->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return MPI_Type_contiguous_c(n, old, type);
    case MPI_COMBINER_VECTOR:
        return MPI_Type_vector_c(n, c[1], c[2], old, type);
    case MPI_COMBINER_HVECTOR:
        return MPI_Type_create_hvector_c(n, c[1], c[2], old, type);
    case MPI_COMBINER_INDEXED:
        return MPI_Type_indexed_c(n, c + 1, c + 1 + n, old, type);
    case MPI_COMBINER_HINDEXED:
        return MPI_Type_create_hindexed_c(n, c + 1, c + 1 + n, old, type);
    case MPI_COMBINER_INDEXED_BLOCK:
        return MPI_Type_create_indexed_block_c(n, c[1], c + 2, old, type);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return MPI_Type_create_hindexed_block_c(n, c[1], c + 2, old, type);
    case MPI_COMBINER_STRUCT:
        return MPI_Type_create_struct_c(n, c + 1, c + 1 + n, is->d, type);
    case MPI_COMBINER_SUBARRAY:
        return MPI_Type_create_subarray_c(i[0], c, c + i[0], c + 2 * i[0], i[1], old, type);
    case MPI_COMBINER_DARRAY:
        return MPI_Type_create_darray_c(i[0], i[1], i[2], c, i + 3, i + 3 + i[2], i + 3 + 2 * i[2],
                                        i[3 + 3 * i[2]], old, type);
    case MPI_COMBINER_RESIZED:
        return MPI_Type_create_resized_c(old, c[0], c[1], type);
    default:
        FAIL("the combiner is %d", is->combiner);
    }
}

/* Frees `type` first, since what decoding returns must not depend on it. */
static MPI_Datatype rebuild(MPI_Datatype type)
{
    if (envelope_of(type).combiner == MPI_COMBINER_NAMED)
        return type;
    struct contents is = contents_of(type);
    CHECK_OK(MPI_Type_free(&type));
    for (int i = 0; i < is.type_count; i++)
        is.d[i] = rebuild(is.d[i]);
    CHECK_OK(is.large_count ? construct_large(&is, &type) : construct(&is, &type));
    for (int i = 0; i < is.type_count; i++)
        if (envelope_of(is.d[i]).combiner != MPI_COMBINER_NAMED)
            CHECK_OK(MPI_Type_free(&is.d[i]));
    return type;
}

TEST(random_types_match_their_maps_before_and_after_decoding)
{
    uint64_t seed = random_seed() + world_rank;
    for (int round = 0; round < 1500; round++) {
        struct sample sample = sample_new(&seed, 1 + round % 4);
        check_against_map(sample.type, &sample.map);
        sample.type = rebuild(sample.type);
        check_against_map(sample.type, &sample.map);
        sample_free(&sample);
    }
}

TEST(a_decoded_type_can_be_built_on_and_decoded_again)
{
    MPI_Datatype inner, outer, again;
    CHECK_OK(MPI_Type_vector(3, 2, 5, MPI_INT, &inner));
    for (int round = 0; round < 3; round++) {
        CHECK_OK(MPI_Type_contiguous(2, inner, &outer));
        again = contents_of(outer).d[0];
        CHECK_OK(MPI_Type_free(&inner));
        CHECK_OK(MPI_Type_free(&outer));
        inner = again;
    }
    struct contents is = contents_of(inner);
    CHECK(is.combiner == MPI_COMBINER_VECTOR && is.integer_count == 3 && is.type_count == 1);
    CHECK(is.i[0] == 3 && is.i[1] == 2 && is.i[2] == 5 && is.d[0] == MPI_INT);
    CHECK_ERROR(MPI_Type_get_contents(inner, 2, 0, 1, is.i, NULL, is.d), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
    CHECK_OK(MPI_Type_free(&inner));
}

static int size_of(MPI_Datatype type)
{
    int size;
    CHECK_OK(MPI_Type_size(type, &size));
    return size;
}

TEST(fortran_kinds_are_predefined_and_remember_their_arguments)
{
    static const int reals[][3] = {{6, 37, 4},   {7, MPI_UNDEFINED, 8}, {MPI_UNDEFINED, 38, 8},
                                   {15, 307, 8}, {16, 1, 16},           {33, 4931, 16}};
    static const int integers[][2] = {{2, 1}, {3, 2},  {4, 2},  {5, 4},
                                      {9, 4}, {10, 8}, {18, 8}, {38, 16}};
    MPI_Datatype type, again;
    for (size_t i = 0; i < sizeof reals / sizeof *reals; i++) {
        CHECK_OK(MPI_Type_create_f90_complex(reals[i][0], reals[i][1], &type));
        CHECK(size_of(type) == 2 * reals[i][2] &&
              contents_of(type).combiner == MPI_COMBINER_F90_COMPLEX);
        CHECK_OK(MPI_Type_create_f90_real(reals[i][0], reals[i][1], &type));
        CHECK_OK(MPI_Type_create_f90_real(reals[i][0], reals[i][1], &again));
        struct contents is = contents_of(type);
        CHECK(type == again && size_of(type) == reals[i][2] &&
              is.combiner == MPI_COMBINER_F90_REAL);
        CHECK(is.integer_count == 2 && is.i[0] == reals[i][0] && is.i[1] == reals[i][1]);
    }
    for (size_t i = 0; i < sizeof integers / sizeof *integers; i++) {
        CHECK_OK(MPI_Type_create_f90_integer(integers[i][0], &type));
        struct contents is = contents_of(type);
        CHECK(size_of(type) == integers[i][1] && is.integer_count == 1 &&
              is.i[0] == integers[i][0]);
    }
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_create_f90_real(34, 1, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_f90_integer(39, &type), MPI_ERR_ARG);
}

TEST(match_size_finds_the_sized_types)
{
    MPI_Datatype type;
    for (int size = 2; size <= 16; size *= 2) {
        CHECK_OK(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, size, &type));
        CHECK_EQUAL(size_of(type), size);
        CHECK_OK(MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 2 * size, &type));
        CHECK_EQUAL(size_of(type), 2 * size);
        CHECK_OK(MPI_Type_match_size(MPI_TYPECLASS_REAL, size, &type));
        CHECK_EQUAL(size_of(type), size);
    }
    CHECK(type == MPI_REAL16);
    CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_match_size(0, 4, &type), MPI_ERR_ARG);
}

TEST(value_index_gives_a_named_pair_or_none)
{
    MPI_Datatype type;
    CHECK_OK(MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type));
    CHECK(type == MPI_DOUBLE_INT);
    CHECK_OK(MPI_Type_get_value_index(MPI_C_DOUBLE_COMPLEX, MPI_INT, &type));
    CHECK(type == MPI_DATATYPE_NULL);
    CHECK_OK(MPI_Type_get_value_index(MPI_FLOAT, MPI_UINT64_T, &type));
    CHECK(type == MPI_DATATYPE_NULL);
}

TEST(a_synonym_has_the_name_of_the_type_that_it_stands_for)
{
    char name[MPI_MAX_OBJECT_NAME];
    CHECK_OK(MPI_Type_get_name(MPI_LONG_LONG, name, &(int){0}));
    CHECK(!strcmp(name, "MPI_LONG_LONG_INT"));
    CHECK_OK(MPI_Type_get_name(MPI_C_FLOAT_COMPLEX, name, &(int){0}));
    CHECK(!strcmp(name, "MPI_C_COMPLEX"));
}

TEST(a_misaligned_element_keeps_its_padding)
{
    MPI_Datatype inner, outer;
    MPI_Aint lower_bound, extent;
    CHECK_OK(MPI_Type_create_hvector(2, 1, 5, MPI_INT, &inner)); /* 9 bytes, padded to 12 */
    CHECK_OK(MPI_Type_create_hvector(2, 1, 13, inner, &outer));
    CHECK_OK(MPI_Type_get_extent(outer, &lower_bound, &extent));
    CHECK_EQUAL(extent, 28);
    CHECK_OK(MPI_Type_free(&inner));
    CHECK_OK(MPI_Type_free(&outer));
}
