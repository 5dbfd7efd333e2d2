/* Large sizes, and calls that must be refused. */
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "support/harness.h"

TEST(sizes_past_an_int_need_the_large_forms)
{
    const MPI_Count count = (MPI_Count)1 << 40;
    MPI_Datatype type;
    MPI_Status status;
    MPI_Count wide, bound;
    int narrow;
    CHECK_OK(MPI_Type_vector_c(count, 1, 2, MPI_DOUBLE_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Type_size(type, &narrow));
    CHECK_OK(MPI_Type_size_x(type, &wide));
    CHECK(narrow == MPI_UNDEFINED && wide == 12 * count);
    CHECK_OK(MPI_Type_get_extent_x(type, &bound, &wide));
    CHECK(bound == 0 && wide == 32 * count - 16);
    CHECK_OK(MPI_Type_get_true_extent_x(type, &bound, &wide));
    CHECK(bound == 0 && wide == 32 * count - 20);

    CHECK_OK(MPI_Status_set_elements_x(&status, type, 2 * count + 3));
    CHECK_OK(MPI_Get_elements(&status, type, &narrow));
    CHECK_OK(MPI_Get_elements_x(&status, type, &wide));
    CHECK(narrow == MPI_UNDEFINED && wide == 2 * count + 3);
    CHECK_OK(MPI_Get_elements_c(&status, MPI_BYTE, &wide));
    CHECK_EQUAL(wide, 12 * count + 12 + 8);
    CHECK_OK(MPI_Get_elements_c(&status, MPI_DOUBLE, &wide));
    CHECK_EQUAL(wide, MPI_UNDEFINED);
    CHECK_ERROR(MPI_Status_set_elements_c(&status, MPI_INT, INT64_MAX), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Pack_size_c(count, type, MPI_COMM_WORLD, &wide), MPI_ERR_COUNT);
    CHECK_OK(MPI_Type_free(&type));
}

TEST(a_type_that_would_overflow_is_refused)
{
    const MPI_Count huge = (MPI_Count)1 << 62, sides[] = {1 << 30, 1 << 30, 1 << 30};
    const MPI_Count ones[] = {1, 1, 1}, ends[] = {-huge, huge};
    MPI_Datatype type;
    CHECK_ERROR(MPI_Type_contiguous_c(huge, MPI_INT, &type), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_ERROR(MPI_Type_vector_c(2, 1, huge, MPI_INT, &type), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_ERROR(MPI_Type_create_hvector_c(huge, huge, 0, MPI_INT, &type), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_ERROR(MPI_Type_indexed_c(1, ones, &huge, MPI_INT, &type), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_ERROR(MPI_Type_create_hindexed_c(2, ones, ends, MPI_INT, &type), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_ERROR(MPI_Type_create_resized_c(MPI_INT, huge, huge, &type), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_ERROR(MPI_Type_create_subarray_c(3, sides, ones, ones, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_VALUE_TOO_LARGE);
}

/* Even a type that takes nothing from the old one holds on to it. */
TEST(nesting_ends_at_the_documented_depth)
{
    for (int count = 0; count <= 1; count++) {
        MPI_Datatype type = MPI_INT, deeper;
        for (int depth = 1; depth <= 10000; depth++) {
            CHECK_OK(MPI_Type_indexed(count, &(int){1}, &(int){0}, type, &deeper));
            if (type != MPI_INT)
                CHECK_OK(MPI_Type_free(&type));
            type = deeper;
        }
        CHECK_ERROR(MPI_Type_dup(type, &deeper), MPI_ERR_TYPE);
        CHECK_OK(MPI_Type_free(&type));
    }
}

TEST(constructors_name_the_class_of_a_bad_argument)
{
    const int one[] = {1}, two[] = {2}, four[] = {4}, negative[] = {-1};
    const int block[] = {MPI_DISTRIBUTE_BLOCK}, cyclic[] = {MPI_DISTRIBUTE_CYCLIC};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(-1, one, one, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_indexed(1, negative, one, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(1, one, NULL, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_struct(1, one, &(MPI_Aint){0}, &type, &type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_create_struct(1, one, &(MPI_Aint){0}, NULL, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_subarray(0, two, one, one, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Type_create_subarray(1, two, two, one, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_subarray(1, two, one, one, 0, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(2, 0, 1, four, block, one, two, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_ERROR(
        MPI_Type_create_darray(2, 0, 1, four, cyclic, negative, two, MPI_ORDER_C, MPI_INT, &type),
        MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(2, 0, 1, four, one, two, two, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(3, 0, 1, four, block, two, two, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(2, 2, 1, four, block, two, two, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_RANK);
    CHECK(type == MPI_DATATYPE_NULL);
}

TEST(a_freed_or_uncommitted_type_is_refused)
{
    MPI_Datatype inner, outer, copy = MPI_INT;
    int data[4] = {0}, packed[4];
    CHECK_ERROR(MPI_Type_free(&copy), MPI_ERR_TYPE);
    CHECK_OK(MPI_Type_contiguous(2, MPI_INT, &inner));
    CHECK_OK(MPI_Type_contiguous(2, inner, &outer));
    copy = inner;
    CHECK_OK(MPI_Type_free(&inner));
    CHECK(inner == MPI_DATATYPE_NULL);
    CHECK_ERROR(MPI_Type_free(&copy), MPI_ERR_TYPE);

    CHECK_ERROR(MPI_Pack(data, 1, outer, packed, sizeof packed, &(int){0}, MPI_COMM_WORLD),
                MPI_ERR_TYPE);
    CHECK_OK(MPI_Type_commit(&outer));
    CHECK_OK(MPI_Type_dup(outer, &copy));
    CHECK_OK(MPI_Pack(data, 1, copy, packed, sizeof packed, &(int){0}, MPI_COMM_WORLD));
    CHECK_OK(MPI_Type_free(&outer));
    CHECK_OK(MPI_Type_free(&copy));
}
