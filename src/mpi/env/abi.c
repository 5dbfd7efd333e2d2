/* What other languages' bindings ask of the ABI. The Fortran types are fixed, as gfortran has them,
 * so a binding that registers its compiler's properties is told whether they are the same. */
#include <stdlib.h>

#include "comm/info.h"
#include "mpi/bodies.h"

enum status mpi_abi_get_version(int *abi_major, int *abi_minor)
{
    *abi_major = MPI_ABI_VERSION;
    *abi_minor = MPI_ABI_SUBVERSION;
    return OK;
}

enum status mpi_abi_get_info(MPI_Info *result)
{
    struct info *info = info_new();
    info_set_number(info, "mpi_aint_size", sizeof(MPI_Aint));
    info_set_number(info, "mpi_count_size", sizeof(MPI_Count));
    info_set_number(info, "mpi_offset_size", sizeof(MPI_Offset));
    *result = mpi_info_handle(info);
    return OK;
}

static const struct {
    const char *key;
    enum predefined_datatype type;
} fortran_sizes[] = {
    {"mpi_logical_size", TYPE_LOGICAL},
    {"mpi_integer_size", TYPE_INTEGER},
    {"mpi_real_size", TYPE_REAL},
    {"mpi_double_precision_size", TYPE_DOUBLE_PRECISION},
};

static const char *const fortran_options[] = {
    "mpi_logical1_supported",       "mpi_logical2_supported",  "mpi_logical4_supported",
    "mpi_logical8_supported",       "mpi_logical16_supported", "mpi_integer1_supported",
    "mpi_integer2_supported",       "mpi_integer4_supported",  "mpi_integer8_supported",
    "mpi_integer16_supported",      "mpi_real2_supported",     "mpi_real4_supported",
    "mpi_real8_supported",          "mpi_real16_supported",    "mpi_complex4_supported",
    "mpi_complex8_supported",       "mpi_complex16_supported", "mpi_complex32_supported",
    "mpi_double_complex_supported",
};

enum status mpi_abi_get_fortran_info(MPI_Info *result)
{
    struct info *info = info_new();
    for (size_t i = 0; i < COUNT_OF(fortran_sizes); i++)
        info_set_number(info, fortran_sizes[i].key,
                        predefined_datatypes[fortran_sizes[i].type].size);
    for (size_t i = 0; i < COUNT_OF(fortran_options); i++)
        info_set(info, fortran_options[i], "true");
    *result = mpi_info_handle(info);
    return OK;
}

static enum status register_once(bool *registered)
{
    if (*registered)
        return fail(ERR_ABI, "these Fortran properties have been set already");
    *registered = true;
    return OK;
}

enum status mpi_abi_set_fortran_info(const struct info *info)
{
    static bool registered;
    for (size_t i = 0; i < COUNT_OF(fortran_sizes); i++) {
        const char *text = info_get(info, fortran_sizes[i].key);
        int size = (int)predefined_datatypes[fortran_sizes[i].type].size;
        if (text && strtol(text, NULL, 10) != size)
            return fail(ERR_ABI, "%s is fixed at %d, and cannot be %s", fortran_sizes[i].key, size,
                        text);
    }
    return register_once(&registered);
}

enum { LARGEST_LOGICAL = 16 };

enum status mpi_abi_get_fortran_booleans(int size, void *logical_true, void *logical_false,
                                         int *is_set)
{
    if (size < 1 || size > LARGEST_LOGICAL || (size & (size - 1)))
        return fail(ERR_ARG, "a Fortran logical has 1, 2, 4, 8 or 16 bytes, not %d", size);
    memset(logical_false, 0, size);
    memset(logical_true, 0, size);
    ((char *)logical_true)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1] = 1;
    *is_set = 1;
    return OK;
}

enum status mpi_abi_set_fortran_booleans(int size, void *logical_true, void *logical_false)
{
    static bool registered[LARGEST_LOGICAL + 1];
    char our_true[LARGEST_LOGICAL], our_false[LARGEST_LOGICAL];
    int is_set;
    TRY(mpi_abi_get_fortran_booleans(size, our_true, our_false, &is_set));
    if (memcmp(logical_true, our_true, size) != 0 || memcmp(logical_false, our_false, size) != 0)
        return fail(ERR_ABI, ".TRUE. is fixed at 1, and .FALSE. at 0");
    return register_once(&registered[size]);
}

/* A handle's integer is its index, which for a predefined handle is its value. */
int mpi_any_toint(const void *handle)
{
    return (int)(uint32_t)(uintptr_t)handle;
}

void *mpi_any_fromint(int index)
{
    return (void *)handle_from_index(index);
}
