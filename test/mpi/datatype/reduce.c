/* Operators, as MPI_Reduce_local and the collectives apply them. */
#include <mpi-ext.h>
#include <stddef.h>
#include <stdint.h>

#include "support/harness.h"

/* All ones is the greatest unsigned number, and as a signed one is less than zero. */
static void check_ordering(MPI_Datatype type, int size, bool is_signed)
{
    enum { COUNT = 131 }; /* whole vectors and a tail */
    unsigned char in[COUNT * 16], inout[COUNT * 16];
    int actual;
    CHECK_OK(MPI_Type_size(type, &actual));
    CHECK_EQUAL(actual, size);
    for (int maximum = 0; maximum <= 1; maximum++) {
        for (int i = 0; i < COUNT * size; i++) {
            in[i] = i / size % 2 ? 0xff : 0;
            inout[i] = ~in[i];
        }
        CHECK_OK(MPI_Reduce_local(in, inout, COUNT, type, maximum ? MPI_MAX : MPI_MIN));
        for (int i = 0; i < COUNT * size; i++)
            CHECK_EQUAL(inout[i], maximum != is_signed ? 0xff : 0);
    }
}

#define CHECK_ORDERING(type, c_type) check_ordering(type, sizeof(c_type), (c_type)-1 < 1)

TEST(min_and_max_respect_each_integer_types_sign)
{
    CHECK_ORDERING(MPI_UNSIGNED_CHAR, unsigned char);
    CHECK_ORDERING(MPI_UNSIGNED_SHORT, unsigned short);
    CHECK_ORDERING(MPI_UNSIGNED, unsigned);
    CHECK_ORDERING(MPI_UNSIGNED_LONG, unsigned long);
    CHECK_ORDERING(MPI_UNSIGNED_LONG_LONG, unsigned long long);
    CHECK_ORDERING(MPI_UINT8_T, uint8_t);
    CHECK_ORDERING(MPI_UINT16_T, uint16_t);
    CHECK_ORDERING(MPI_UINT32_T, uint32_t);
    CHECK_ORDERING(MPI_UINT64_T, uint64_t);
    CHECK_ORDERING(MPI_CHAR, char);
    CHECK_ORDERING(MPI_SIGNED_CHAR, signed char);
    CHECK_ORDERING(MPI_SHORT, short);
    CHECK_ORDERING(MPI_INT, int);
    CHECK_ORDERING(MPI_LONG, long);
    CHECK_ORDERING(MPI_LONG_LONG, long long);
    CHECK_ORDERING(MPI_INT8_T, int8_t);
    CHECK_ORDERING(MPI_INT16_T, int16_t);
    CHECK_ORDERING(MPI_INT32_T, int32_t);
    CHECK_ORDERING(MPI_INT64_T, int64_t);
    CHECK_ORDERING(MPI_AINT, MPI_Aint);
    CHECK_ORDERING(MPI_COUNT, MPI_Count);
    CHECK_ORDERING(MPI_OFFSET, MPI_Offset);
    CHECK_ORDERING(MPI_INTEGER, int);
    CHECK_ORDERING(MPI_INTEGER1, int8_t);
    CHECK_ORDERING(MPI_INTEGER2, int16_t);
    CHECK_ORDERING(MPI_INTEGER4, int32_t);
    CHECK_ORDERING(MPI_INTEGER8, int64_t);
    CHECK_ORDERING(MPI_INTEGER16, __int128);
}

TEST(each_handle_names_its_operator)
{
    const struct {
        MPI_Op op;
        int result;
    } cases[] = {{MPI_SUM, 22}, {MPI_PROD, 120}, {MPI_MIN, 10}, {MPI_MAX, 12}, {MPI_BAND, 8},
                 {MPI_BOR, 14}, {MPI_BXOR, 6},   {MPI_LAND, 1}, {MPI_LOR, 1},  {MPI_LXOR, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int inout = 10;
        CHECK_OK(MPI_Reduce_local(&(int){12}, &inout, 1, MPI_INT, cases[i].op));
        CHECK_EQUAL(inout, cases[i].result);
    }
    int either = 0, both = 0;
    CHECK_OK(MPI_Reduce_local(&(int){12}, &either, 1, MPI_INT, MPI_LOR));
    CHECK_OK(MPI_Reduce_local(&(int){12}, &both, 1, MPI_INT, MPI_LAND));
    CHECK(either == 1 && both == 0);
}

/* One and its neighbour, each plus half of their last place. */
TEST(half_precision_sums_round_to_even)
{
    uint16_t halves[] = {0x3c00, 0x3c01}, brains[] = {0x3f80, 0x3f81};
    CHECK_OK(MPI_Reduce_local((uint16_t[]){0x1000, 0x1000}, halves, 2, MPIX_C_FLOAT16, MPI_SUM));
    CHECK_OK(MPI_Reduce_local((uint16_t[]){0x3b80, 0x3b80}, brains, 2, MPIX_BFLOAT16, MPI_SUM));
    CHECK(halves[0] == 0x3c00 && halves[1] == 0x3c02 && brains[0] == 0x3f80 && brains[1] == 0x3f82);
}

TEST(an_operator_applies_to_a_derived_type_of_one_predefined_type)
{
    struct {
        short value;
        int index;
    } in[] = {{1, 1}, {1, 1}, {9, 1}}, inout[] = {{5, 2}, {5, 2}, {5, 2}};
    MPI_Datatype ends, mixed;
    CHECK_OK(MPI_Type_vector(2, 1, 2, MPI_SHORT_INT, &ends));
    CHECK_OK(MPI_Type_commit(&ends));
    CHECK_OK(MPI_Reduce_local(in, inout, 1, ends, MPI_MINLOC));
    CHECK(inout[0].value == 1 && inout[0].index == 1 && inout[1].value == 5 && inout[2].index == 2);

    CHECK_OK(MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 4, 8},
                                    (MPI_Datatype[]){MPI_INT, MPI_FLOAT, MPI_INT}, &mixed));
    CHECK_OK(MPI_Type_commit(&mixed));
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, mixed, MPI_SUM), MPI_ERR_OP);
    CHECK_OK(MPI_Type_free(&ends));
    CHECK_OK(MPI_Type_free(&mixed));
}

TEST(a_bad_reduction_is_refused)
{
    double in[2] = {0}, inout[2] = {0};
    MPI_Op op = MPI_SUM;
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_BYTE, MPI_MAX), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_C_DOUBLE_COMPLEX, MPI_MIN), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_C_BOOL, MPI_SUM), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_MINLOC), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_2INT, MPI_SUM), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_INT, MPI_OP_NULL), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, in, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Reduce_local(MPI_IN_PLACE, inout, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Op_free(&op), MPI_ERR_OP);
    CHECK_ERROR(MPI_Op_create(NULL, true, &op), MPI_ERR_ARG);
}

static MPI_Datatype expected_type;

static void subtract_large(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    int size;
    CHECK(*type == expected_type);
    CHECK_OK(MPI_Type_size(*type, &size));
    for (MPI_Count i = 0; i < *count * size / (int)sizeof(int); i++)
        ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

TEST(a_users_operator_gets_its_operands_in_order)
{
    int inout[] = {1, 2}, commutes;
    MPI_Op op;
    expected_type = MPI_INT;
    CHECK_OK(MPI_Op_create_c(subtract_large, false, &op));
    CHECK_OK(MPI_Reduce_local_c((int[]){10, 20}, inout, 2, MPI_INT, op));
    CHECK(inout[0] == 9 && inout[1] == 18);
    CHECK_OK(MPI_Op_commutative(op, &commutes));
    CHECK(!commutes);
    CHECK_OK(MPI_Op_commutative(MPI_SUM, &commutes));
    CHECK(commutes);
    MPI_Op stale = op;
    CHECK_OK(MPI_Op_free(&op));
    CHECK(op == MPI_OP_NULL);
    CHECK_ERROR(MPI_Op_free(&stale), MPI_ERR_OP);
}

static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int size;
    CHECK(*type == expected_type);
    CHECK_OK(MPI_Type_size(*type, &size));
    CHECK_EQUAL(size, 2 * sizeof(int));
    for (int i = 0; i < 2 * *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

TEST(a_pending_reduction_keeps_the_handle_of_a_freed_type)
{
    int mine[] = {1, 2}, sums[2];
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    CHECK_OK(MPI_Type_contiguous(2, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Op_create(add_pairs, true, &op));
    expected_type = type;
    CHECK_OK(MPI_Allreduce_init(mine, sums, 1, type, op, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_Op_free(&op));
    CHECK_OK(MPI_Start(&request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(sums[0] == world_size && sums[1] == 2 * world_size);
    CHECK_ERROR(MPI_Type_size(expected_type, &(int){0}), MPI_ERR_TYPE);
    CHECK_OK(MPI_Request_free(&request));
}
