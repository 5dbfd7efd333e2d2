/* Structures with MPI_LB and MPI_UB, and decoding, whose integers depend on the combiner. */
#include "mpich/entry.h"

static int create_plain(MPI_Count count, const void *lengths, const void *displacements,
                        const MPI_Datatype types[], bool large, MPI_Datatype *result)
{
    return large ? plait_MPI_Type_create_struct_c(count, lengths, displacements, types, result)
                 : plait_MPI_Type_create_struct((int)count, lengths, displacements, types, result);
}

/* What MPI 1 said with markers is a resized type now. The markers become empty blocks. */
static int create_marked(int count, const int lengths[], const MPI_Aint displacements[],
                         const int types[], MPI_Datatype ours[], MPI_Datatype *result)
{
    struct mpich_room room;
    int *kept = mpich_room_take(&room, count, sizeof *kept);
    MPI_Aint lower = INTPTR_MAX, upper = INTPTR_MIN;
    for (int i = 0; i < count; i++) {
        bool is_marker = types[i] == MPICH_LB || types[i] == MPICH_UB;
        if (types[i] == MPICH_LB && lengths[i] > 0)
            lower = MIN(lower, displacements[i]);
        if (types[i] == MPICH_UB && lengths[i] > 0)
            upper = MAX(upper, displacements[i]);
        kept[i] = is_marker ? MIN(lengths[i], 0) : lengths[i];
        ours[i] = is_marker ? MPI_BYTE : ours[i];
    }
    MPI_Datatype plain;
    int code = plait_MPI_Type_create_struct(count, kept, displacements, ours, &plain);
    mpich_room_free(&room);
    if (code != MPI_SUCCESS)
        return code;
    MPI_Aint start, extent;
    plait_MPI_Type_get_extent(plain, &start, &extent);
    lower = lower == INTPTR_MAX ? start : lower;
    upper = upper == INTPTR_MIN ? start + extent : upper;
    code = plait_MPI_Type_create_resized(plain, lower, upper - lower, result);
    plait_MPI_Type_free(&plain);
    return code;
}

static bool has_markers(MPI_Count count, const int types[])
{
    for (MPI_Count i = 0; types && i < count; i++)
        if (types[i] == MPICH_LB || types[i] == MPICH_UB)
            return true;
    return false;
}

static int create_struct(MPI_Count count, const void *lengths, const void *displacements,
                         const int types[], bool large, int *result)
{
    struct mpich_room room;
    MPI_Datatype *ours = mpich_handles_in(&room, types, count), made = NULL;
    MPI_Datatype *place = result ? &made : NULL;
    int code = !large && lengths && displacements && has_markers(count, types)
                   ? create_marked((int)count, lengths, displacements, types, ours, place)
                   : create_plain(count, lengths, displacements, ours, large, place);
    mpich_room_free(&room);
    if (result && made)
        *result = mpich_handle_out(made);
    return mpich_error_out(code);
}

ENTRY(int, MPI_Type_create_struct, int count, const int lengths[], const MPI_Aint displacements[],
      const int types[], int *result)
{
    return create_struct(count, lengths, displacements, types, false, result);
}

ENTRY(int, MPI_Type_create_struct_c, MPI_Count count, const MPI_Count lengths[],
      const MPI_Count displacements[], const int types[], int *result)
{
    return create_struct(count, lengths, displacements, types, true, result);
}

struct envelope {
    MPI_Count integers, addresses, large_counts, types;
    int combiner;
};

static int read_envelope(MPI_Datatype type, struct envelope *envelope)
{
    return plait_MPI_Type_get_envelope_c(type, &envelope->integers, &envelope->addresses,
                                         &envelope->large_counts, &envelope->types,
                                         &envelope->combiner);
}

/* An array's integers end with its order. Before that, a distributed one has three for each
 * dimension: distributions, their arguments, and processes. */
static void integers_out(const struct envelope *envelope, int integers[])
{
    if (envelope->combiner != MPI_COMBINER_SUBARRAY && envelope->combiner != MPI_COMBINER_DARRAY)
        return;
    int *order = &integers[envelope->integers - 1];
    *order = mpich_value_out(&mpich_order_set, *order);
    if (envelope->combiner == MPI_COMBINER_SUBARRAY)
        return;
    ptrdiff_t dimensions = integers[2];
    int *distributions = order - 3 * dimensions, *arguments = order - 2 * dimensions;
    for (int i = 0; i < dimensions; i++) {
        distributions[i] = mpich_value_out(&mpich_distribution_set, distributions[i]);
        arguments[i] = mpich_value_out(&mpich_darg_set, arguments[i]);
    }
}

static int get_contents(int type, struct envelope most, int integers[], MPI_Aint addresses[],
                        MPI_Count large_counts[], int types[], bool large)
{
    MPI_Datatype whole = mpich_handle_in(type);
    struct envelope envelope;
    int code = read_envelope(whole, &envelope);
    if (code != MPI_SUCCESS)
        return mpich_error_out(code);
    struct mpich_room room;
    MPI_Datatype *parts = mpich_room_take(&room, envelope.types, sizeof(MPI_Datatype));
    code = large ? plait_MPI_Type_get_contents_c(whole, most.integers, most.addresses,
                                                 most.large_counts, most.types, integers, addresses,
                                                 large_counts, types ? parts : NULL)
                 : plait_MPI_Type_get_contents(whole, (int)most.integers, (int)most.addresses,
                                               (int)most.types, integers, addresses,
                                               types ? parts : NULL);
    if (code == MPI_SUCCESS) {
        integers_out(&envelope, integers);
        for (MPI_Count i = 0; types && i < envelope.types; i++)
            types[i] = mpich_handle_out(parts[i]);
    }
    mpich_room_free(&room);
    return mpich_error_out(code);
}

ENTRY(int, MPI_Type_get_contents, int type, int most_integers, int most_addresses, int most_types,
      int integers[], MPI_Aint addresses[], int types[])
{
    struct envelope most = {most_integers, most_addresses, .types = most_types};
    return get_contents(type, most, integers, addresses, NULL, types, false);
}

ENTRY(int, MPI_Type_get_contents_c, int type, MPI_Count most_integers, MPI_Count most_addresses,
      MPI_Count most_large_counts, MPI_Count most_types, int integers[], MPI_Aint addresses[],
      MPI_Count large_counts[], int types[])
{
    struct envelope most = {most_integers, most_addresses, most_large_counts, .types = most_types};
    return get_contents(type, most, integers, addresses, large_counts, types, true);
}
