/* Predefined datatypes: the named ones, and those that users ask for by their properties. */
#include "mpi/datatype/predefined.h"

#include <mpi-ext.h>

#include "base/memory.h"
#include "datatype/construct.h"
#include "datatype/op.h"
#include "mpi/bodies.h"
#include "mpi/datatype/recipe.h"

void mpi_datatypes_init(void)
{
    static const MPI_Datatype types[] = {
#define BASIC(prefix, name, ...) [TYPE_##name] = prefix##_##name,
#define PAIR(name, ...) [TYPE_##name] = MPI_##name,
#include "datatype/predefined.def"
    };
    static const MPI_Op ops[] = {
        [OP_SUM] = MPI_SUM,         [OP_PROD] = MPI_PROD,     [OP_MIN] = MPI_MIN,
        [OP_MAX] = MPI_MAX,         [OP_BAND] = MPI_BAND,     [OP_BOR] = MPI_BOR,
        [OP_BXOR] = MPI_BXOR,       [OP_LAND] = MPI_LAND,     [OP_LOR] = MPI_LOR,
        [OP_LXOR] = MPI_LXOR,       [OP_MINLOC] = MPI_MINLOC, [OP_MAXLOC] = MPI_MAXLOC,
        [OP_REPLACE] = MPI_REPLACE, [OP_NO_OP] = MPI_NO_OP,
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        predefined_datatypes[i].dressing.handle = (uintptr_t)types[i];
        handle_define(HANDLE_DATATYPE, (uintptr_t)types[i], &predefined_datatypes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        predefined_ops[i].handle = (uintptr_t)ops[i];
        handle_define(HANDLE_OP, (uintptr_t)ops[i], &predefined_ops[i]);
    }
    op_average.handle = (uintptr_t)MPIX_AVG;
    handle_define(HANDLE_OP, op_average.handle, &op_average);
}

/* The unnamed predefined types made so far. Asking again gives the same one, and none is freed. */
static struct {
    struct datatype **types;
    size_t count;
} unnamed;

static bool find_unnamed(const struct arguments *arguments, MPI_Datatype *handle)
{
    for (size_t i = 0; i < unnamed.count; i++) {
        if (recipe_matches(unnamed.types[i]->recipe, arguments)) {
            *handle = mpi_datatype_handle(unnamed.types[i]);
            return true;
        }
    }
    return false;
}

static enum status add_unnamed(struct datatype *type, const struct arguments *arguments,
                               MPI_Datatype *handle)
{
    TRY(mpi_datatype_publish(type, arguments, handle));
    type->predefined = true;
    unnamed.types = memory_resize(unnamed.types, unnamed.count + 1, sizeof *unnamed.types);
    unnamed.types[unnamed.count++] = type;
    return OK;
}

/* A kind of Fortran number, with its decimal precision and range as gfortran has them. */
struct fortran_kind {
    int precision, range;
    enum predefined_datatype type, complex_type;
};

static const struct fortran_kind real_kinds[] = {
    {6, 37, TYPE_REAL4, TYPE_COMPLEX8},
    {15, 307, TYPE_REAL8, TYPE_COMPLEX16},
#if __LDBL_MANT_DIG__ == 64
    {18, 4931, TYPE_LONG_DOUBLE, TYPE_C_LONG_DOUBLE_COMPLEX},
#endif
    {33, 4931, TYPE_REAL16, TYPE_COMPLEX32},
};

static const struct fortran_kind integer_kinds[] = {
    {.range = 2, .type = TYPE_INTEGER1},   {.range = 4, .type = TYPE_INTEGER2},
    {.range = 9, .type = TYPE_INTEGER4},   {.range = 18, .type = TYPE_INTEGER8},
    {.range = 38, .type = TYPE_INTEGER16},
};

/* MPI_UNDEFINED is negative, so any kind satisfies it. */
static enum status select_kind(int combiner, int precision, int range, MPI_Datatype *newtype)
{
    bool integer = combiner == MPI_COMBINER_F90_INTEGER;
    struct arguments arguments = {.combiner = combiner,
                                  .groups = {ONE_INTEGER(precision), ONE_INTEGER(range)}};
    if (integer)
        arguments.groups[0].count = 0;
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return fail(ERR_ARG, "neither a precision nor a range is given");
    if (find_unnamed(&arguments, newtype))
        return OK;

    const struct fortran_kind *kind = integer ? integer_kinds : real_kinds;
    const struct fortran_kind *last =
        kind + (integer ? COUNT_OF(integer_kinds) : COUNT_OF(real_kinds)) - 1;
    if (precision > last->precision)
        return fail(ERR_ARG, "the precision is %d digits, but at most %d are available", precision,
                    last->precision);
    if (range > last->range)
        return fail(ERR_ARG, "the exponent range is %d, but at most %d is available", range,
                    last->range);
    while (precision > kind->precision || range > kind->range)
        kind++;
    int index = combiner == MPI_COMBINER_F90_COMPLEX ? kind->complex_type : kind->type;
    return add_unnamed(datatype_alias(&predefined_datatypes[index]), &arguments, newtype);
}

enum status mpi_type_create_f90_real(int p, int r, MPI_Datatype *newtype)
{
    return select_kind(MPI_COMBINER_F90_REAL, p, r, newtype);
}

enum status mpi_type_create_f90_complex(int p, int r, MPI_Datatype *newtype)
{
    return select_kind(MPI_COMBINER_F90_COMPLEX, p, r, newtype);
}

enum status mpi_type_create_f90_integer(int r, MPI_Datatype *newtype)
{
    return select_kind(MPI_COMBINER_F90_INTEGER, MPI_UNDEFINED, r, newtype);
}

enum status mpi_type_match_size(int typeclass, int size, MPI_Datatype *datatype)
{
    static const struct {
        int typeclass;
        enum predefined_datatype first, last;
    } classes[] = {
        {MPI_TYPECLASS_INTEGER, TYPE_INTEGER1, TYPE_INTEGER16},
        {MPI_TYPECLASS_REAL, TYPE_REAL2, TYPE_REAL16},
        {MPI_TYPECLASS_COMPLEX, TYPE_COMPLEX4, TYPE_COMPLEX32},
        {MPIX_TYPECLASS_LOGICAL, TYPE_LOGICAL1, TYPE_LOGICAL16},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (classes[i].typeclass != typeclass)
            continue;
        for (size_t type = classes[i].first; type <= classes[i].last; type++) {
            if (predefined_datatypes[type].size == size) {
                *datatype = mpi_datatype_handle(&predefined_datatypes[type]);
                return OK;
            }
        }
        return fail(ERR_ARG, "no datatype of this class has %d bytes", size);
    }
    return fail(ERR_ARG, "%d is not MPI_TYPECLASS_INTEGER, _REAL or _COMPLEX", typeclass);
}

/* The standard would allow unnamed pairs too, but mpi4py 4.1 fails on them. */
enum status mpi_type_get_value_index(struct datatype *value, struct datatype *index,
                                     MPI_Datatype *pair_type)
{
    for (size_t i = 0; i < PREDEFINED_DATATYPES; i++) {
        const struct datatype *pair = &predefined_datatypes[i];
        if (pair->family == FAMILY_PAIR && pair->parts[0].type == value &&
            pair->parts[1].type == index) {
            *pair_type = mpi_datatype_handle(pair);
            return OK;
        }
    }
    *pair_type = MPI_DATATYPE_NULL;
    return OK;
}
