#include "mpich/values.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>

static const struct mpich_pair *find(const struct mpich_set *set, int value, bool is_ours)
{
    for (const struct mpich_pair *pair = set->pairs; pair < set->pairs + set->count; pair++)
        if ((is_ours ? pair->ours : pair->theirs) == value)
            return pair;
    return NULL;
}

/* A value outside the set stays as it is, unless it has a meaning on the other side. Then it takes
 * the place that the set's members leave free. */
static int translate(const struct mpich_set *set, int value, bool is_ours)
{
    const struct mpich_pair *pair = find(set, value, is_ours);
    if (pair)
        return is_ours ? pair->theirs : pair->ours;
    while ((pair = find(set, value, !is_ours)))
        value = is_ours ? pair->ours : pair->theirs;
    return value;
}

int mpich_value_in(const struct mpich_set *set, int value)
{
    return translate(set, value, false);
}

int mpich_value_out(const struct mpich_set *set, int value)
{
    return translate(set, value, true);
}

static int translate_bits(const struct mpich_set *set, unsigned mask, bool is_ours)
{
    unsigned result = 0;
    for (; mask; mask &= mask - 1)
        result |= (unsigned)translate(set, (int)(mask & -mask), is_ours);
    return (int)result;
}

int mpich_mask_in(const struct mpich_set *set, int mask)
{
    return translate_bits(set, mask, false);
}

int mpich_mask_out(const struct mpich_set *set, int mask)
{
    return translate_bits(set, mask, true);
}

/* A code with a message (see mpi/codes.h) keeps its upper part, as only MPI_Error_class may look
 * into it. Users' codes follow MPI_ERR_LASTCODE in both ABIs, so the numbers from there on are
 * rotated. */
enum { TO_THEIR_LAST = MPICH_ERR_LASTCODE - MPI_ERR_LASTCODE };
enum { PAST_THEIR_LAST = INT_MAX - MPICH_ERR_LASTCODE + 1 };

int mpich_error_in(int code)
{
    if (code >= MPICH_ERR_LASTCODE)
        return code - TO_THEIR_LAST;
    if (code >= MPI_ERR_LASTCODE)
        return code + PAST_THEIR_LAST;
    return code == MPICH_SUCCESS ? MPI_SUCCESS : mpich_value_in(&mpich_error_set, code);
}

int mpich_failure_out(int code)
{
    if (code >= MPI_ERR_LASTCODE + PAST_THEIR_LAST)
        return code - PAST_THEIR_LAST;
    if (code >= MPI_ERR_LASTCODE)
        return code + TO_THEIR_LAST;
    return mpich_value_out(&mpich_error_set, code);
}

void mpich_buffer_out(void *place)
{
    void *buffer;
    memcpy(&buffer, place, sizeof buffer);
    if (buffer == MPI_BUFFER_AUTOMATIC)
        memcpy(place, &(intptr_t){MPICH_BUFFER_AUTOMATIC}, sizeof buffer);
}

static const int *lasting_value(const struct mpich_set *set, const int *value)
{
    const struct mpich_pair *pair = find(set, *value, true);
    return pair ? &pair->theirs : value;
}

void mpich_attribute_out(int key, void *place, int found)
{
    static atomic_int last_code;
    const void *value;
    if (!found)
        return;
    memcpy(&value, place, sizeof value);
    if (key == MPICH_HOST || key == MPICH_IO) {
        value = lasting_value(&mpich_rank_set, value);
    } else if (key == MPICH_WIN_CREATE_FLAVOR) {
        value = lasting_value(&mpich_flavor_set, value);
    } else if (key == MPICH_WIN_MODEL) {
        value = lasting_value(&mpich_model_set, value);
    } else if (key == MPICH_LASTUSEDCODE) {
        last_code = mpich_error_out(*(const int *)value);
        value = &last_code;
    }
    memcpy(place, &value, sizeof value);
}
