#include "rma/combine.h"

#include "base/memory.h"

/* On the host a piece should stay in the first cache, and keep the latch for a moment only. On a
 * device it should be worth a call to the driver. */
enum { HOST_PIECE = 8 * KiB, DEVICE_PIECE = MiB, LARGEST_ELEMENT = 32 };

static uint8_t number_of(const struct datatype *type)
{
    return (uint8_t)(type->basic - predefined_datatypes);
}

struct arithmetic arithmetic_of(enum op_kind op, const struct datatype *basic)
{
    if (basic->family != FAMILY_PAIR)
        return (struct arithmetic){.op = op, .value = number_of(basic)};
    return (struct arithmetic){op, number_of(basic->parts[0].type),
                               number_of(basic->parts[basic->part_count - 1].type), true};
}

static size_t element_bytes(struct arithmetic arithmetic)
{
    return predefined_datatypes[arithmetic.value].size +
           (arithmetic.pair ? predefined_datatypes[arithmetic.index].size : 0);
}

static void apply(struct arithmetic arithmetic, char *values, const char *operand, size_t bytes)
{
    struct datatype *value = &predefined_datatypes[arithmetic.value];
    if (arithmetic.op == OP_REPLACE) {
        copy_bytes(values, operand, bytes);
    } else if (!arithmetic.pair) {
        op_reduce_packed(arithmetic.op, value, values, values, operand, (int64_t)bytes);
    } else {
        struct part parts[] = {{1, value}, {1, &predefined_datatypes[arithmetic.index]}};
        struct datatype pair = {.size = (int64_t)element_bytes(arithmetic),
                                .family = FAMILY_PAIR,
                                .parts = parts,
                                .part_count = 2};
        op_reduce_packed(arithmetic.op, &pair, values, values, operand, (int64_t)bytes);
    }
}

/* Where a piece of the stream lies as it is in host memory, or NULL. */
static char *in_place(const struct buffer *buffer, size_t offset)
{
    return buffer_is_plain(buffer) ? buffer_start(buffer) + offset : NULL;
}

static size_t piece_of(size_t total, size_t offset, size_t room)
{
    return offset < total ? MIN(room, total - offset) : 0;
}

/* `scratch` has room for three pieces. The origin's buffers are touched outside the latch, unless
 * they are plain: they may be on a device. */
static enum status combine_piece(const struct combination *what, size_t offset, size_t room,
                                 char *scratch, struct locks *locks, struct team *team)
{
    size_t given = piece_of(what->given, offset, room), taken = piece_of(what->taken, offset, room);
    char *operand = given ? in_place(what->operand, offset) : NULL;
    char *result = taken ? in_place(what->result, offset) : NULL;
    char *old = result && result != operand ? result : scratch + room;
    char *direct = in_place(what->target, offset), *values = direct ? direct : scratch + 2 * room;
    if (given && !operand)
        buffer_read(what->operand, offset, operand = scratch, given);

    if (locks)
        TRY(latch_take(locks, team));
    if (!direct && (taken || what->arithmetic.op != OP_REPLACE))
        buffer_read(what->target, offset, values, MAX(given, taken));
    copy_bytes(old, values, taken);
    if (given)
        apply(what->arithmetic, values, operand, given);
    if (given && !direct)
        buffer_write(what->target, offset, values, given);
    if (locks)
        latch_give(locks);

    if (taken && old != result)
        buffer_write(what->result, offset, old, taken);
    return OK;
}

static enum status compare_and_swap(const struct combination *what, struct locks *locks,
                                    struct team *team)
{
    const char *operand = buffer_start(what->operand);
    char old[LARGEST_ELEMENT];
    if (locks)
        TRY(latch_take(locks, team));
    buffer_read(what->target, 0, old, what->taken);
    if (memcmp(old, operand + what->taken, what->taken) == 0)
        buffer_write(what->target, 0, operand, what->taken);
    if (locks)
        latch_give(locks);
    buffer_write(what->result, 0, old, what->taken);
    return OK;
}

enum status combine(const struct combination *what, struct locks *locks, struct team *team)
{
    if (what->arithmetic.op == OP_COMPARE_AND_SWAP)
        return compare_and_swap(what, locks, team);
    size_t total = MAX(what->given, what->taken);
    bool large = total > HOST_PIECE && (buffer_is_on_device(what->target) ||
                                        (what->given && buffer_is_on_device(what->operand)) ||
                                        (what->taken && buffer_is_on_device(what->result)));
    size_t room = large ? DEVICE_PIECE : HOST_PIECE;
    char small[3 * HOST_PIECE], *scratch = large ? memory_resize(NULL, 3, room) : small;
    if (total > room)
        room -= room % element_bytes(what->arithmetic);
    enum status status = OK;
    for (size_t offset = 0; offset < total && status == OK; offset += room)
        status = combine_piece(what, offset, room, scratch, locks, team);
    if (large)
        free(scratch);
    return status;
}
