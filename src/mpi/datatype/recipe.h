/* Hands new datatypes to the user, and remembers the calls that made them, for decoding. */
#pragma once

#include "datatype/construct.h"
#include "mpi/arguments.h"

/* Where MPI_Type_get_contents puts an argument. After a _c call, the last two are large counts. */
enum argument_class { ARGUMENT_INTEGER, ARGUMENT_COUNT, ARGUMENT_ADDRESS };

/* One argument: a number, or an array of them. */
struct argument {
    enum argument_class class;
    int64_t count;
    struct integers values;
};

#define ONE_ARGUMENT(class, value)  \
    {                               \
        class, 1,                   \
        {                           \
            &(int64_t){value}, true \
        }                           \
    }
#define ONE_INTEGER(value) ONE_ARGUMENT(ARGUMENT_INTEGER, value)
#define ONE_COUNT(value) ONE_ARGUMENT(ARGUMENT_COUNT, value)
#define ONE_ADDRESS(value) ONE_ARGUMENT(ARGUMENT_ADDRESS, value)

enum { MAX_ARGUMENTS = 8 }; /* MPI_Type_create_darray's */

/* A constructor's arguments, in their order. */
struct arguments {
    int combiner;
    bool large;
    struct argument groups[MAX_ARGUMENTS];
    const struct block *blocks; /* hold its datatype arguments */
    int64_t type_count;
};

#define OLD_TYPE(old) .blocks = &(struct block){.type = old}, .type_count = 1

static inline MPI_Datatype mpi_datatype_handle(const struct datatype *type)
{
    return (MPI_Datatype)type->dressing.handle;
}

/* Gives `type` a recipe and a handle. The caller's reference becomes the user's, or on failure is
 * released. */
enum status mpi_datatype_publish(struct datatype *type, const struct arguments *arguments,
                                 MPI_Datatype *handle);

/* For a type that the user once gave: a new handle to free, unless the type is predefined. */
MPI_Datatype mpi_datatype_hand_back(struct datatype *type);

/* Whether these arguments, which have no addresses or large counts, made this recipe. */
bool recipe_matches(const struct recipe *recipe, const struct arguments *arguments);
