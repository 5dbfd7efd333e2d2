/* Handles, enumerations, error codes and the removed functions, through MPICH's ABI. */
#include <string.h>

#include "support/harness.h"

/* What our own mpi.h, which the linter reads, does not have. */
#define LOWER_BOUND ((MPI_Datatype)0x4c000010)
#define UPPER_BOUND ((MPI_Datatype)0x4c000011)
int old_struct(int, int *, MPI_Aint *, MPI_Datatype *, MPI_Datatype *) __asm__("MPI_Type_struct");
int old_upper_bound(MPI_Datatype, MPI_Aint *) __asm__("MPI_Type_ub");
int old_extent(MPI_Datatype, MPI_Aint *) __asm__("MPI_Type_extent");
int comm_to_fortran(MPI_Comm) __asm__("MPI_Comm_c2f");
MPI_Comm comm_from_fortran(int) __asm__("MPI_Comm_f2c");
int create_with_state(void) __asm__("MPIX_Op_create_x");

TEST(a_freed_handle_is_refused_after_its_place_is_reused)
{
    MPI_Info first, stale, second;
    int keys;
    for (int round = 0; round < 40; round++) { /* past the generations that a handle can count */
        CHECK_OK(MPI_Info_create(&first));
        stale = first;
        CHECK_OK(MPI_Info_free(&first));
        CHECK(first == MPI_INFO_NULL);
        CHECK_OK(MPI_Info_create(&second));
        CHECK_ERROR(MPI_Info_get_nkeys(stale, &keys), MPI_ERR_INFO);
        CHECK_OK(MPI_Info_get_nkeys(second, &keys));
        CHECK_OK(MPI_Info_free(&second));
    }
}

TEST(communicators_are_split_compared_and_numbered)
{
    MPI_Comm host, none;
    int result;
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
    CHECK_OK(MPI_Comm_compare(MPI_COMM_WORLD, comm_from_fortran(comm_to_fortran(host)), &result));
    CHECK_EQUAL(result, MPI_CONGRUENT);
    CHECK_OK(MPI_Comm_split_type(host, MPI_UNDEFINED, 0, MPI_INFO_NULL, &none));
    CHECK(none == MPI_COMM_NULL);
    CHECK_OK(MPI_Comm_free(&host));
}

static int attribute(int key)
{
    int *value, found;
    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found));
    CHECK(found);
    return *value;
}

TEST(predefined_attributes_have_mpichs_values)
{
    CHECK(attribute(MPI_TAG_UB) >= 32767);
    CHECK_EQUAL(attribute(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQUAL(attribute(MPI_HOST), MPI_PROC_NULL);
    CHECK_EQUAL(attribute(MPI_APPNUM), 0);
}

TEST(added_errors_lie_above_the_last_code)
{
    int class, code, found, length;
    char text[MPI_MAX_ERROR_STRING];
    CHECK_OK(MPI_Add_error_class(&class));
    CHECK_OK(MPI_Add_error_code(class, &code));
    CHECK(class > MPI_ERR_LASTCODE && code > MPI_ERR_LASTCODE);
    CHECK_EQUAL(attribute(MPI_LASTUSEDCODE), class);
    CHECK_OK(MPI_Error_class(code, &found));
    CHECK_EQUAL(found, class);
    CHECK_OK(MPI_Error_string(MPI_ERR_ROOT, text, &length));
    CHECK(strstr(text, "root"));
}

TEST(a_function_that_plait_lacks_is_an_error)
{
    CHECK_ERROR(create_with_state(), MPI_ERR_UNSUPPORTED_OPERATION);
}

TEST(a_distributed_array_is_decoded_as_it_was_given)
{
    int given[] = {2,
                   1,
                   2,
                   4,
                   6,
                   MPI_DISTRIBUTE_BLOCK,
                   MPI_DISTRIBUTE_CYCLIC,
                   MPI_DISTRIBUTE_DFLT_DARG,
                   2,
                   2,
                   1,
                   MPI_ORDER_FORTRAN};
    int got[12], integers, addresses, types, combiner, size;
    MPI_Datatype array, element;
    CHECK_OK(MPI_Type_create_darray(2, 1, 2, &given[3], &given[5], &given[7], &given[9], given[11],
                                    MPI_DOUBLE_INT, &array));
    CHECK_OK(MPI_Type_size(array, &size));
    CHECK_EQUAL(size, 12 * (sizeof(double) + sizeof(int)));
    CHECK_OK(MPI_Type_get_envelope(array, &integers, &addresses, &types, &combiner));
    CHECK_EQUAL(combiner, MPI_COMBINER_DARRAY);
    CHECK_OK(MPI_Type_get_contents(array, 12, 0, 1, got, NULL, &element));
    CHECK(memcmp(got, given, sizeof got) == 0 && element == MPI_DOUBLE_INT);
    CHECK_OK(MPI_Type_free(&array));
}

TEST(markers_set_the_bounds_of_a_structure)
{
    MPI_Datatype type, types[] = {LOWER_BOUND, MPI_INT, UPPER_BOUND};
    MPI_Aint upper, extent;
    CHECK_OK(old_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-4, 0, 8}, types, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(old_upper_bound(type, &upper));
    CHECK_OK(old_extent(type, &extent));
    CHECK(upper == 8 && extent == 12);
    int spread[] = {1, 2, 3, 4}, got[2];
    CHECK_OK(MPI_Sendrecv(spread, 2, type, 0, 0, got, 2, MPI_INT, 0, 0, MPI_COMM_SELF,
                          MPI_STATUS_IGNORE));
    CHECK(got[0] == 1 && got[1] == 4);
    CHECK_OK(MPI_Type_free(&type));
}
