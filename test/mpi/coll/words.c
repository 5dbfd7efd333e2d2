#include "words.h"

const struct layout layouts[LAYOUTS] = {
    {1, 1, {0}},
    {2, 2, {0, 1}},
    {1, 2, {0}},                  /* padded */
    {3, 5, {0, 2, 4}},            /* strided */
    {3, 3, {2, 3, 4}},            /* dense, but not from its address on */
    {2, 2, {1, 0}},               /* dense, but backwards */
    {6, 9, {4, 5, 6, -2, -1, 1}}, /* partly before its address */
};

static MPI_Datatype types[LAYOUTS];
static MPI_Op ops[WORD_OPS] = {[WORD_SUM] = MPI_SUM, [WORD_MAX] = MPI_MAX};

MPI_Datatype layout_type(const struct layout *layout)
{
    return types[layout - layouts];
}

MPI_Op word_op_handle(enum word_op op)
{
    return ops[op];
}

/* A word is the function x -> a * x + b on 16 bits. Composition is associative but does not
 * commute, and an odd `a` loses nothing. */
static uint32_t compose(uint32_t left, uint32_t right)
{
    uint32_t left_a = left >> 16 | 1, right_a = right >> 16 | 1;
    return (left_a * right_a) << 16 | ((right_a * (left & 0xffff) + right) & 0xffff);
}

uint32_t word_combine(enum word_op op, uint32_t left, uint32_t right)
{
    switch (op) {
    case WORD_SUM:
        return left + right;
    case WORD_MAX:
        return left > right ? left : right;
    case WORD_USER_COMMUTING:
        return left + right + 1;
    default:
        return compose(left, right);
    }
}

static void apply(enum word_op op, const uint32_t *in, uint32_t *inout, MPI_Count count,
                  MPI_Datatype type)
{
    const struct layout *layout = layouts;
    while (layout_type(layout) != type)
        CHECK(++layout < layouts + LAYOUTS);
    for (MPI_Count element = 0; element < count; element++) {
        for (int i = 0; i < layout->words; i++) {
            MPI_Count at = element * layout->extent + layout->offsets[i];
            inout[at] = word_combine(op, in[at], inout[at]);
        }
    }
}

static void commuting(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    apply(WORD_USER_COMMUTING, in, inout, *count, *type);
}

static void ordered(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply(WORD_USER_ORDERED, in, inout, *count, *type);
}

void words_open(void)
{
    types[0] = MPI_UINT32_T;
    for (int i = 1; i < LAYOUTS; i++) {
        const struct layout *layout = &layouts[i];
        MPI_Datatype bare;
        MPI_Aint lower, extent;
        CHECK_OK(MPI_Type_create_indexed_block(layout->words, 1, layout->offsets, types[0], &bare));
        CHECK_OK(MPI_Type_get_extent(bare, &lower, &extent));
        CHECK_OK(MPI_Type_create_resized(bare, lower, layout->extent * 4, &types[i]));
        CHECK_OK(MPI_Type_commit(&types[i]));
        CHECK_OK(MPI_Type_free(&bare));
    }
    CHECK_OK(MPI_Op_create_c(commuting, true, &ops[WORD_USER_COMMUTING]));
    CHECK_OK(MPI_Op_create(ordered, false, &ops[WORD_USER_ORDERED]));
}

void words_close(void)
{
    for (int i = 1; i < LAYOUTS; i++)
        CHECK_OK(MPI_Type_free(&types[i]));
    CHECK_OK(MPI_Op_free(&ops[WORD_USER_COMMUTING]));
    CHECK_OK(MPI_Op_free(&ops[WORD_USER_ORDERED]));
}
