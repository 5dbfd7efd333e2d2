/* The ABI's own functions, and its widths. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "support/harness.h"

_Static_assert(sizeof(MPI_Status) == 32 && offsetof(MPI_Status, MPI_ERROR) == 8, "the ABI's");

static long number_in(MPI_Info info, const char *key)
{
    char value[16];
    int flag;
    CHECK_OK(MPI_Info_get(info, key, sizeof value - 1, value, &flag));
    CHECK(flag);
    return strtol(value, NULL, 10);
}

TEST(abi_describes_itself)
{
    int major, minor;
    MPI_Info info;
    CHECK_OK(MPI_Abi_get_version(&major, &minor));
    CHECK(major == 1 && minor == 0);
    CHECK_OK(MPI_Abi_get_info(&info));
    CHECK_EQUAL(number_in(info, "mpi_aint_size"), sizeof(void *));
    CHECK_EQUAL(number_in(info, "mpi_count_size"), 8);
    CHECK_OK(MPI_Info_free(&info));
}

TEST(fortran_properties_are_accepted_once_and_only_if_they_hold)
{
    MPI_Info info;
    CHECK_OK(MPI_Abi_get_fortran_info(&info));
    CHECK_EQUAL(number_in(info, "mpi_integer_size"), 4);
    CHECK_OK(MPI_Info_set(info, "mpi_integer_size", "8"));
    CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    CHECK_OK(MPI_Info_set(info, "mpi_integer_size", "4"));
    CHECK_OK(MPI_Abi_set_fortran_info(info));
    CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    CHECK_OK(MPI_Info_free(&info));

    int32_t yes = -1, no = 0, is_set;
    CHECK_ERROR(MPI_Abi_set_fortran_booleans(4, &yes, &no), MPI_ERR_ABI);
    CHECK_ERROR(MPI_Abi_get_fortran_booleans(3, &yes, &no, &is_set), MPI_ERR_ARG);
    CHECK_OK(MPI_Abi_get_fortran_booleans(4, &yes, &no, &is_set));
    CHECK(is_set && yes == 1 && no == 0);
    CHECK_OK(MPI_Abi_set_fortran_booleans(4, &yes, &no));
    CHECK_ERROR(MPI_Abi_set_fortran_booleans(4, &yes, &no), MPI_ERR_ABI);
}

#define CHECK_ROUND_TRIP(kind, handle) \
    CHECK(MPI_##kind##_fromint(MPI_##kind##_toint(handle)) == (handle))

TEST(handles_survive_as_integers)
{
    CHECK_EQUAL(MPI_Comm_toint(MPI_COMM_WORLD), 0x101);
    CHECK_EQUAL(MPI_Type_toint(MPI_INT), 0x209);
    CHECK_ROUND_TRIP(Op, MPI_SUM);
    CHECK_ROUND_TRIP(Errhandler, MPI_ERRORS_ABORT);
    CHECK_ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
    CHECK_ROUND_TRIP(Request, MPI_REQUEST_NULL);
    for (int reuse = 0; reuse < 3; reuse++) {
        MPI_Comm comm;
        MPI_Group group;
        MPI_Info info;
        CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
        CHECK_OK(MPI_Comm_group(comm, &group));
        CHECK_OK(MPI_Info_create(&info));
        CHECK_ROUND_TRIP(Comm, comm);
        CHECK_ROUND_TRIP(Group, group);
        CHECK_ROUND_TRIP(Info, info);
        CHECK_OK(MPI_Info_free(&info));
        CHECK_OK(MPI_Group_free(&group));
        CHECK_OK(MPI_Comm_free(&comm));
    }
    int size;
    CHECK_ERROR(MPI_Comm_size(MPI_Comm_fromint(-1), &size), MPI_ERR_COMM);
}

TEST(output_too_large_for_an_int_is_undefined)
{
    for (MPI_Count bytes = INT32_MAX; bytes <= INT32_MAX + 1LL; bytes++) {
        MPI_Datatype type;
        MPI_Count large, old;
        int small;
        CHECK_OK(MPI_Type_contiguous_c(bytes, MPI_BYTE, &type));
        CHECK_OK(MPI_Type_size(type, &small));
        CHECK_OK(MPI_Type_size_c(type, &large));
        CHECK_OK(MPI_Type_size_x(type, &old));
        CHECK(large == bytes && old == bytes);
        CHECK_EQUAL(small, bytes == INT32_MAX ? INT32_MAX : MPI_UNDEFINED);
        CHECK_OK(MPI_Type_free(&type));
    }
}
