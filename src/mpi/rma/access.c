/* Puts, gets and accumulates, with and without a request. */
#include "rma/access.h"

#include "mpi/bodies.h"
#include "mpi/p2p/message.h"
#include "mpi/p2p/requests.h"
#include "mpi/rma/checks.h"

#define OUT_OF_LINE __attribute__((noinline))

/* The target, as the user gave it. */
struct aim {
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    MPI_Datatype type;
};

static enum status take_aim(const struct win *win, struct aim aim, struct access *access)
{
    TRY(check_target(win, aim.rank));
    access->rank = aim.rank;
    access->displacement = aim.displacement;
    access->target = (struct buffer){.count = aim.count, .type = datatype_byte};
    if (aim.count != 0 || aim.type != MPI_DATATYPE_NULL)
        TRY(mpi_find_datatype(aim.type, &access->target.type));
    return mpi_check_buffer(win, aim.count, access->target.type); /* any address will do */
}

static enum status check_fit(const struct access *access, const struct buffer *from,
                             const char *from_name, const struct buffer *to, const char *to_name)
{
    if (buffer_bytes(from) <= buffer_bytes(to) || access->rank == MPI_PROC_NULL)
        return OK;
    return fail(ERR_TRUNCATE, "the %s buffer has %zu bytes, but the %s buffer holds only %zu",
                from_name, buffer_bytes(from), to_name, buffer_bytes(to));
}

static enum status give(struct access *access, const void *address, MPI_Count count,
                        MPI_Datatype type)
{
    TRY(check_data(address, count, type, &access->operand));
    access->given = buffer_bytes(&access->operand);
    return check_fit(access, &access->operand, "origin", &access->target, "target");
}

static enum status take(struct access *access, void *address, MPI_Count count, MPI_Datatype type)
{
    TRY(check_data(address, count, type, &access->result));
    access->taken = buffer_bytes(&access->target);
    return check_fit(access, &access->target, "target", &access->result,
                     access->kind == COMMAND_GET ? "origin" : "result");
}

static enum status start(struct win *win, struct access *access, MPI_Request *handle)
{
    struct request *request = NULL;
    TRY(access_start(win, access, handle ? &request : NULL));
    if (handle)
        *handle = handle_or_complete(request);
    return OK;
}

/* Puts and gets */

static OUT_OF_LINE enum status move(enum command_kind kind, const void *address, MPI_Count count,
                                    MPI_Datatype type, int rank, MPI_Aint displacement,
                                    MPI_Count target_count, MPI_Datatype target_type,
                                    struct win *win, MPI_Request *request)
{
    struct access access = {.kind = kind};
    TRY(take_aim(win, (struct aim){rank, displacement, target_count, target_type}, &access));
    TRY(kind == COMMAND_PUT ? give(&access, address, count, type)
                            : take(&access, (void *)address, count, type));
    return start(win, &access, request);
}

/* The same, but inline where it is one copy. */
static inline __attribute__((always_inline)) enum status
move_quickly(enum command_kind kind, const void *address, MPI_Count count, MPI_Datatype type,
             int rank, MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
             struct win *win)
{
    struct buffer ours;
    TRY(check_data(address, count, type, &ours));
    char *there = likely(type == target_type && count == target_count)
                      ? access_shortcut(win, rank, displacement, &ours)
                      : NULL;
    if (unlikely(!there))
        return move(kind, address, count, type, rank, displacement, target_count, target_type, win,
                    NULL);
    if (kind == COMMAND_PUT) {
        access_copy(there, ours.address, buffer_bytes(&ours));
        win->stored = true;
    } else {
        access_copy(ours.address, there, buffer_bytes(&ours));
    }
    window_tick();
    return OK;
}

enum status mpi_put(const void *origin, MPI_Count count, MPI_Datatype type, int rank,
                    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                    struct win *win)
{
    return move_quickly(COMMAND_PUT, origin, count, type, rank, displacement, target_count,
                        target_type, win);
}

enum status mpi_get(void *origin, MPI_Count count, MPI_Datatype type, int rank,
                    MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                    struct win *win)
{
    return move_quickly(COMMAND_GET, origin, count, type, rank, displacement, target_count,
                        target_type, win);
}

enum status mpi_rput(const void *origin, MPI_Count count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                     struct win *win, MPI_Request *request)
{
    return move(COMMAND_PUT, origin, count, type, rank, displacement, target_count, target_type,
                win, request);
}

enum status mpi_rget(void *origin, MPI_Count count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                     struct win *win, MPI_Request *request)
{
    return move(COMMAND_GET, origin, count, type, rank, displacement, target_count, target_type,
                win, request);
}

/* Accumulates */

/* Two names for one kind of number, such as MPI_LONG and MPI_INT64_T, pass as the same. */
static enum status check_alike(const struct buffer *buffer, const char *name,
                               const struct datatype *basic)
{
    const struct datatype *own = buffer->type->basic;
    if (!own)
        return fail(ERR_TYPE, "the %s datatype mixes predefined types, and so cannot accumulate",
                    name);
    if (own->element != basic->element || own->size != basic->size)
        return fail(ERR_TYPE, "the %s datatype is made of %s, but the target's of %s", name,
                    own->name, basic->name);
    return OK;
}

static enum status choose_arithmetic(struct access *access, const struct op *op)
{
    if (!op->predefined || op->averages)
        return fail(ERR_OP, "%s cannot accumulate: only the standard's predefined operators can",
                    op->name);
    if (buffer_bytes(&access->target) == 0)
        return OK;
    const struct datatype *basic = access->target.type->basic;
    TRY(check_alike(&access->target, "target", basic));
    if (access->given)
        TRY(check_alike(&access->operand, "origin", basic));
    if (access->taken && buffer_bytes(&access->result))
        TRY(check_alike(&access->result, "result", basic));
    if (op->kind != OP_REPLACE && op->kind != OP_NO_OP)
        TRY(op_check(op, basic));
    access->arithmetic = arithmetic_of(op->kind, basic);
    return OK;
}

/* A few elements of one predefined type in a direct window. `result` may be NULL. False leaves the
 * call, and any fault in it, to the general way. */
static inline bool try_quickly(const void *origin, void *result, MPI_Count count,
                               MPI_Datatype handle, int rank, MPI_Aint displacement,
                               const struct op *op, const struct win *win)
{
    enum { MOST = 64 };
    struct datatype *type = handle_find(HANDLE_DATATYPE, (uintptr_t)handle);
    struct buffer operand, old = {.memory = MEMORY_HOST};
    if (!type || !type->predefined || count <= 0 || count > MOST || !op->predefined ||
        op->averages || (op->kind < OP_REPLACE && op_check(op, type) != OK) ||
        mpi_buffer(op->kind == OP_NO_OP ? result : origin, count, type, &operand) != OK ||
        (result && mpi_buffer(result, count, type, &old) != OK) || old.memory != MEMORY_HOST)
        return false;
    char *there = access_shortcut(win, rank, displacement, &operand);
    if (!there || !access_try_combine(win, rank, there, op->kind, &operand, result))
        return false;
    window_tick();
    return true;
}

enum status mpi_raccumulate(const void *origin, MPI_Count count, MPI_Datatype type, int rank,
                            MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                            const struct op *op, struct win *win, MPI_Request *request)
{
    struct access access = {.kind = COMMAND_ACCUMULATE};
    if (op->kind == OP_NO_OP)
        return fail(ERR_OP, "MPI_NO_OP is only for the calls that fetch");
    TRY(take_aim(win, (struct aim){rank, displacement, target_count, target_type}, &access));
    TRY(give(&access, origin, count, type));
    TRY(choose_arithmetic(&access, op));
    return start(win, &access, request);
}

enum status mpi_accumulate(const void *origin, MPI_Count count, MPI_Datatype type, int rank,
                           MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                           const struct op *op, struct win *win)
{
    if (type == target_type && count == target_count &&
        try_quickly(origin, NULL, count, type, rank, displacement, op, win))
        return OK;
    return mpi_raccumulate(origin, count, type, rank, displacement, target_count, target_type, op,
                           win, NULL);
}

enum status mpi_rget_accumulate(const void *origin, MPI_Count count, MPI_Datatype type,
                                void *result, MPI_Count result_count, MPI_Datatype result_type,
                                int rank, MPI_Aint displacement, MPI_Count target_count,
                                MPI_Datatype target_type, const struct op *op, struct win *win,
                                MPI_Request *request)
{
    struct access access = {.kind = COMMAND_ACCUMULATE};
    TRY(take_aim(win, (struct aim){rank, displacement, target_count, target_type}, &access));
    if (op->kind != OP_NO_OP)
        TRY(give(&access, origin, count, type));
    TRY(take(&access, result, result_count, result_type));
    TRY(choose_arithmetic(&access, op));
    return start(win, &access, request);
}

enum status mpi_get_accumulate(const void *origin, MPI_Count count, MPI_Datatype type, void *result,
                               MPI_Count result_count, MPI_Datatype result_type, int rank,
                               MPI_Aint displacement, MPI_Count target_count,
                               MPI_Datatype target_type, const struct op *op, struct win *win)
{
    bool alike = result_type == target_type && result_count == target_count &&
                 (op->kind == OP_NO_OP || (type == target_type && count == target_count));
    if (alike && result &&
        try_quickly(origin, result, target_count, target_type, rank, displacement, op, win))
        return OK;
    return mpi_rget_accumulate(origin, count, type, result, result_count, result_type, rank,
                               displacement, target_count, target_type, op, win, NULL);
}

static enum status check_predefined(const struct datatype *type)
{
    return likely(type->predefined) ? OK
                                    : fail(ERR_TYPE, "this call takes only a predefined datatype");
}

static OUT_OF_LINE enum status fetch_and_op(const void *origin, void *result, MPI_Datatype type,
                                            int rank, MPI_Aint displacement, const struct op *op,
                                            struct win *win)
{
    return mpi_get_accumulate(origin, 1, type, result, 1, type, rank, displacement, 1, type, op,
                              win);
}

enum status mpi_fetch_and_op(const void *origin, void *result, struct datatype *type, int rank,
                             MPI_Aint displacement, const struct op *op, struct win *win)
{
    TRY(check_predefined(type));
    if (likely(op == op_sum)) {
        struct buffer operand, old;
        TRY(mpi_buffer(origin, 1, type, &operand));
        TRY(mpi_buffer(result, 1, type, &old));
        char *there = access_shortcut(win, rank, displacement, &operand);
        if (likely(there && old.memory == MEMORY_HOST &&
                   access_try_add(win, rank, there, type, origin, result))) {
            window_tick();
            return OK;
        }
    }
    return fetch_and_op(origin, result, (MPI_Datatype)type->dressing.handle, rank, displacement, op,
                        win);
}

enum status mpi_compare_and_swap(const void *origin, const void *compare, void *result,
                                 struct datatype *type, int rank, MPI_Aint displacement,
                                 struct win *win)
{
    MPI_Datatype handle = (MPI_Datatype)type->dressing.handle;
    TRY(check_predefined(type));
    if (type->family != FAMILY_INTEGER && type->family != FAMILY_LOGICAL &&
        type->family != FAMILY_BYTE)
        return fail(ERR_TYPE, "only integers, logicals and bytes can be compared, and not %s",
                    type->basic->name);
    struct access access = {.kind = COMMAND_ACCUMULATE,
                            .given = 2 * type->size,
                            .arithmetic = arithmetic_of(OP_COMPARE_AND_SWAP, type)};
    struct buffer wanted, expected;
    TRY(take_aim(win, (struct aim){rank, displacement, 1, handle}, &access));
    TRY(mpi_buffer(origin, 1, type, &wanted));
    TRY(mpi_buffer(compare, 1, type, &expected));
    TRY(take(&access, result, 1, handle));

    char both[2 * sizeof(int128)]; /* it always fits a notice, and so need not outlast the call */
    buffer_read(&wanted, 0, both, type->size);
    buffer_read(&expected, 0, both + type->size, type->size);
    access.operand = buffer_of_bytes(both, access.given);
    return start(win, &access, NULL);
}
