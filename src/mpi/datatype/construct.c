/* The constructors of derived datatypes, other than those for arrays. */
#include <inttypes.h>

#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/datatype/recipe.h"

enum status mpi_type_contiguous(MPI_Count count, struct datatype *old, MPI_Datatype *newtype,
                                bool large)
{
    struct datatype *type;
    TRY(datatype_contiguous(count, old, &type));
    struct arguments arguments = {
        MPI_COMBINER_CONTIGUOUS, large, {ONE_COUNT(count)}, OLD_TYPE(old)};
    return mpi_datatype_publish(type, &arguments, newtype);
}

enum status mpi_type_vector(MPI_Count count, MPI_Count length, MPI_Count stride,
                            struct datatype *old, MPI_Datatype *newtype, bool large)
{
    struct datatype *type;
    int64_t bytes;
    TRY(datatype_scale(old, count > 1 && length > 0 ? stride : 0, &bytes));
    TRY(datatype_vector((struct block){length, 0, old}, count, bytes, &type));
    struct arguments arguments = {MPI_COMBINER_VECTOR,
                                  large,
                                  {ONE_COUNT(count), ONE_COUNT(length), ONE_COUNT(stride)},
                                  OLD_TYPE(old)};
    return mpi_datatype_publish(type, &arguments, newtype);
}

enum status mpi_type_create_hvector(MPI_Count count, MPI_Count length, MPI_Count stride,
                                    struct datatype *old, MPI_Datatype *newtype, bool large)
{
    struct datatype *type;
    TRY(datatype_vector((struct block){length, 0, old}, count, stride, &type));
    struct arguments arguments = {MPI_COMBINER_HVECTOR,
                                  large,
                                  {ONE_COUNT(count), ONE_COUNT(length), ONE_ADDRESS(stride)},
                                  OLD_TYPE(old)};
    return mpi_datatype_publish(type, &arguments, newtype);
}

/* The arguments of the five constructors that list their blocks. */
struct listing {
    int combiner;
    int64_t count;
    struct integers lengths, displacements;
    struct datatype *old;      /* of all blocks, or else */
    const MPI_Datatype *types; /* of each */
};

static bool has_one_length(const struct listing *listing)
{
    return listing->combiner == MPI_COMBINER_INDEXED_BLOCK ||
           listing->combiner == MPI_COMBINER_HINDEXED_BLOCK;
}

static bool counts_in_extents(const struct listing *listing)
{
    return listing->combiner == MPI_COMBINER_INDEXED ||
           listing->combiner == MPI_COMBINER_INDEXED_BLOCK;
}

static enum status read_blocks(const struct listing *listing, struct block *blocks)
{
    for (int64_t i = 0; i < listing->count; i++) {
        struct block *block = &blocks[i];
        *block = (struct block){integers_at(listing->lengths, has_one_length(listing) ? 0 : i),
                                integers_at(listing->displacements, i), listing->old};
        if (!listing->old && mpi_find_datatype(listing->types[i], &block->type) != OK)
            return fail(ERR_TYPE, "in block %" PRId64 ", %s", i, status_message());
        if (counts_in_extents(listing) && block->length > 0)
            TRY(datatype_scale(block->type, block->displacement, &block->displacement));
    }
    return OK;
}

static enum status publish_blocks(const struct listing *listing, struct block *blocks,
                                  MPI_Datatype *newtype, bool large)
{
    struct datatype *type;
    int64_t count = listing->count;
    TRY(read_blocks(listing, blocks));
    /* Without blocks, the type still holds on to the old one, which must count as nested in it. */
    if (count == 0 && listing->old)
        TRY(datatype_contiguous(0, listing->old, &type));
    else
        TRY(datatype_blocks(blocks, count, &type));

    struct arguments arguments = {
        listing->combiner,
        large,
        {ONE_COUNT(count),
         {ARGUMENT_COUNT, has_one_length(listing) ? 1 : count, listing->lengths},
         {counts_in_extents(listing) ? ARGUMENT_COUNT : ARGUMENT_ADDRESS, count,
          listing->displacements}},
        OLD_TYPE(listing->old)};
    if (!listing->old) {
        arguments.blocks = blocks;
        arguments.type_count = count;
    }
    return mpi_datatype_publish(type, &arguments, newtype);
}

static enum status create_listed(const struct listing *listing, MPI_Datatype *newtype, bool large)
{
    if (listing->count < 0)
        return fail(ERR_COUNT, "the count is negative (%" PRId64 ")", listing->count);
    TRY(mpi_check_array(listing->lengths.values, listing->count, "array_of_blocklengths"));
    TRY(mpi_check_array(listing->displacements.values, listing->count, "array_of_displacements"));
    struct block *blocks = memory_try(listing->count, sizeof *blocks, "a datatype's blocks");
    if (!blocks)
        return ERR_NO_MEM;
    enum status status = publish_blocks(listing, blocks, newtype, large);
    free(blocks);
    return status;
}

enum status mpi_type_indexed(MPI_Count count, struct integers lengths,
                             struct integers displacements, struct datatype *old,
                             MPI_Datatype *newtype, bool large)
{
    struct listing listing = {MPI_COMBINER_INDEXED, count, lengths, displacements, old, NULL};
    return create_listed(&listing, newtype, large);
}

enum status mpi_type_create_hindexed(MPI_Count count, struct integers lengths,
                                     struct integers displacements, struct datatype *old,
                                     MPI_Datatype *newtype, bool large)
{
    struct listing listing = {MPI_COMBINER_HINDEXED, count, lengths, displacements, old, NULL};
    return create_listed(&listing, newtype, large);
}

enum status mpi_type_create_indexed_block(MPI_Count count, MPI_Count length,
                                          struct integers displacements, struct datatype *old,
                                          MPI_Datatype *newtype, bool large)
{
    struct listing listing = {
        MPI_COMBINER_INDEXED_BLOCK, count, {&length, true}, displacements, old, NULL};
    return create_listed(&listing, newtype, large);
}

enum status mpi_type_create_hindexed_block(MPI_Count count, MPI_Count length,
                                           struct integers displacements, struct datatype *old,
                                           MPI_Datatype *newtype, bool large)
{
    struct listing listing = {
        MPI_COMBINER_HINDEXED_BLOCK, count, {&length, true}, displacements, old, NULL};
    return create_listed(&listing, newtype, large);
}

enum status mpi_type_create_struct(MPI_Count count, struct integers lengths,
                                   struct integers displacements, const MPI_Datatype *types,
                                   MPI_Datatype *newtype, bool large)
{
    TRY(mpi_check_array(types, count, "array_of_types"));
    struct listing listing = {MPI_COMBINER_STRUCT, count, lengths, displacements, NULL, types};
    return create_listed(&listing, newtype, large);
}

enum status mpi_type_create_resized(struct datatype *old, MPI_Count lb, MPI_Count extent,
                                    MPI_Datatype *newtype, bool large)
{
    struct datatype *type;
    TRY(datatype_resized(old, lb, extent, &type));
    struct arguments arguments = {
        MPI_COMBINER_RESIZED, large, {ONE_ADDRESS(lb), ONE_ADDRESS(extent)}, OLD_TYPE(old)};
    return mpi_datatype_publish(type, &arguments, newtype);
}
