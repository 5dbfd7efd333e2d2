#include "mpi/datatype/recipe.h"

#include <inttypes.h>

#include "base/memory.h"
#include "mpi/bodies.h"

/* The stretches of a recipe's numbers. */
enum section { INTEGERS, ADDRESSES, LARGE_COUNTS, SECTIONS };

static enum section section_of(const struct argument *argument, bool large)
{
    if (large && argument->class != ARGUMENT_INTEGER)
        return LARGE_COUNTS;
    return argument->class == ARGUMENT_ADDRESS ? ADDRESSES : INTEGERS;
}

static struct recipe *recipe_new(const struct arguments *arguments)
{
    const struct argument *first = arguments->groups, *end = first + MAX_ARGUMENTS;
    int64_t counts[SECTIONS] = {0};
    for (const struct argument *argument = first; argument < end; argument++)
        counts[section_of(argument, arguments->large)] += argument->count;
    int64_t next[SECTIONS] = {0, counts[INTEGERS], counts[INTEGERS] + counts[ADDRESSES]};
    int64_t numbers = next[LARGE_COUNTS] + counts[LARGE_COUNTS];

    struct recipe *recipe = memory_try(1,
                                       sizeof *recipe + numbers * sizeof(int64_t) +
                                           arguments->type_count * sizeof(struct datatype *),
                                       "a datatype's arguments");
    if (!recipe)
        return NULL;
    *recipe = (struct recipe){.combiner = arguments->combiner,
                              .integer_count = counts[INTEGERS],
                              .address_count = counts[ADDRESSES],
                              .large_count = counts[LARGE_COUNTS],
                              .type_count = arguments->type_count,
                              .types = (struct datatype **)(recipe->numbers + numbers)};
    for (const struct argument *argument = first; argument < end; argument++) {
        enum section section = section_of(argument, arguments->large);
        for (int64_t i = 0; i < argument->count; i++)
            recipe->numbers[next[section]++] = integers_at(argument->values, i);
    }
    for (int64_t i = 0; i < recipe->type_count; i++) {
        recipe->types[i] = arguments->blocks[i].type;
        datatype_retain(recipe->types[i]);
    }
    return recipe;
}

bool recipe_matches(const struct recipe *recipe, const struct arguments *arguments)
{
    if (recipe->combiner != arguments->combiner)
        return false;
    const int64_t *number = recipe->numbers;
    for (int group = 0; group < MAX_ARGUMENTS; group++)
        for (int64_t i = 0; i < arguments->groups[group].count; i++)
            if (*number++ != integers_at(arguments->groups[group].values, i))
                return false;
    for (int64_t i = 0; i < recipe->type_count; i++)
        if (recipe->types[i] != arguments->blocks[i].type)
            return false;
    return true;
}

static MPI_Datatype new_handle(struct datatype *type)
{
    type->dressing.handle = handle_new(HANDLE_DATATYPE, type);
    datatype_show_handle(type);
    return mpi_datatype_handle(type);
}

enum status mpi_datatype_publish(struct datatype *type, const struct arguments *arguments,
                                 MPI_Datatype *handle)
{
    type->recipe = recipe_new(arguments);
    if (!type->recipe) {
        datatype_release(type);
        return ERR_NO_MEM;
    }
    *handle = new_handle(type);
    return OK;
}

/* Decoding hands out aliases, which are the only derived types without a recipe. */
static struct datatype *original(struct datatype *type)
{
    return type->recipe || type->predefined ? type : type->parts[0].type;
}

MPI_Datatype mpi_datatype_hand_back(struct datatype *type)
{
    type = original(type);
    return type->predefined ? mpi_datatype_handle(type) : new_handle(datatype_alias(type));
}

static const struct recipe *recipe_of(struct datatype *type)
{
    static const struct recipe named = {.combiner = MPI_COMBINER_NAMED};
    const struct recipe *recipe = original(type)->recipe;
    return recipe ? recipe : &named;
}

static enum status refuse_large(const struct recipe *recipe)
{
    if (recipe->large_count > 0)
        return fail(ERR_TYPE, "a _c function made this datatype: decode it with the _c forms");
    if (MAX(recipe->integer_count, MAX(recipe->address_count, recipe->type_count)) > INT_MAX)
        return fail(ERR_VALUE_TOO_LARGE, "the datatype has more arguments than an int can count: "
                                         "decode it with the _c forms");
    return OK;
}

enum status mpi_type_get_envelope_c(struct datatype *type, MPI_Count *num_integers,
                                    MPI_Count *num_addresses, MPI_Count *num_large_counts,
                                    MPI_Count *num_datatypes, int *combiner)
{
    const struct recipe *recipe = recipe_of(type);
    *num_integers = recipe->integer_count;
    *num_addresses = recipe->address_count;
    *num_large_counts = recipe->large_count;
    *num_datatypes = recipe->type_count;
    *combiner = recipe->combiner;
    return OK;
}

enum status mpi_type_get_envelope(struct datatype *type, MPI_Count *num_integers,
                                  MPI_Count *num_addresses, MPI_Count *num_datatypes, int *combiner)
{
    MPI_Count num_large_counts;
    TRY(refuse_large(recipe_of(type)));
    return mpi_type_get_envelope_c(type, num_integers, num_addresses, &num_large_counts,
                                   num_datatypes, combiner);
}

static enum status check_room(const void *array, int64_t room, int64_t needed, const char *name)
{
    if (room < needed)
        return fail(ERR_ARG, "`%s` has room for %" PRId64 " values, but needs %" PRId64, name, room,
                    needed);
    return mpi_check_array(array, needed, name);
}

enum status mpi_type_get_contents_c(struct datatype *type, MPI_Count max_integers,
                                    MPI_Count max_addresses, MPI_Count max_large_counts,
                                    MPI_Count max_datatypes, int *integers, MPI_Aint *addresses,
                                    MPI_Count *large_counts, MPI_Datatype *datatypes)
{
    const struct recipe *recipe = recipe_of(type);
    if (recipe->combiner == MPI_COMBINER_NAMED)
        return fail(ERR_TYPE, "%s is a named datatype, which has no contents", type->name);
    TRY(check_room(integers, max_integers, recipe->integer_count, "array_of_integers"));
    TRY(check_room(addresses, max_addresses, recipe->address_count, "array_of_addresses"));
    TRY(check_room(large_counts, max_large_counts, recipe->large_count, "array_of_large_counts"));
    TRY(check_room(datatypes, max_datatypes, recipe->type_count, "array_of_datatypes"));

    const int64_t *number = recipe->numbers;
    for (int64_t i = 0; i < recipe->integer_count; i++)
        integers[i] = (int)*number++;
    for (int64_t i = 0; i < recipe->address_count; i++)
        addresses[i] = *number++;
    for (int64_t i = 0; i < recipe->large_count; i++)
        large_counts[i] = *number++;
    for (int64_t i = 0; i < recipe->type_count; i++)
        datatypes[i] = mpi_datatype_hand_back(recipe->types[i]);
    return OK;
}

enum status mpi_type_get_contents(struct datatype *type, int max_integers, int max_addresses,
                                  int max_datatypes, int *integers, MPI_Aint *addresses,
                                  MPI_Datatype *datatypes)
{
    TRY(refuse_large(recipe_of(type)));
    return mpi_type_get_contents_c(type, max_integers, max_addresses, 0, max_datatypes, integers,
                                   addresses, NULL, datatypes);
}
