/* The interpreter's loop, and the integer instructions. */
#include <stdarg.h>
#include <stdio.h>

#include "gpusim/ptx/thread.h"

enum { BRANCHES_PER_TURN = 4096 };

void thread_fault(struct thread *thread, const struct instruction *instruction, CUresult code,
                  const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const uint64_t *in_block = &thread->registers[REGISTER_THREAD];
    const uint64_t *block = &thread->registers[REGISTER_BLOCK];
    complain("%s, line %u of the PTX: thread (%d,%d,%d) of block (%d,%d,%d) %s",
             thread->grid->launch->kernel->name, instruction->line, (int)in_block[0],
             (int)in_block[1], (int)in_block[2], (int)block[0], (int)block[1], (int)block[2], text);
    thread->grid->fault = code;
}

static __int128 widen(uint64_t value, struct type type)
{
    value = extend(value, type);
    return type.kind == SIGNED ? (__int128)(int64_t)value : (__int128)value;
}

/* PTX leaves the result of a division by zero open. */
static uint64_t divide(uint64_t a, uint64_t b, struct type type, bool remainder)
{
    __int128 dividend = widen(a, type), divisor = widen(b, type);
    if (divisor == 0)
        return UINT64_MAX;
    return remainder ? dividend % divisor : dividend / divisor;
}

static uint64_t shift_right(uint64_t value, uint32_t places, struct type type)
{
    return widen(value, type) >> MIN(places, 64);
}

static uint64_t low_mask(unsigned bits)
{
    return bits >= 64 ? UINT64_MAX : (1ULL << bits) - 1;
}

static uint64_t extract_field(uint64_t value, uint8_t first, uint8_t length, struct type type)
{
    if (length == 0)
        return 0;
    return extend(shift_right(value, first, type), (struct type){type.kind, MIN(length, 64)});
}

static uint64_t insert_field(uint64_t field, uint64_t into, uint8_t first, uint8_t length)
{
    if (first >= 64)
        return into;
    uint64_t mask = low_mask(length) << first;
    return (into & ~mask) | (field << first & mask);
}

static uint64_t join(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t permute(uint64_t bytes, uint32_t selectors)
{
    uint32_t result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint32_t byte = bytes >> 8 * (selectors & 7) & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

/* The instructions that give one result from their sources. */
static inline uint64_t compute(const uint64_t *registers, const struct instruction *instruction)
{
    struct type type = instruction->type;
    uint64_t a = operand_value(registers, instruction, 1);
    uint64_t b = operand_value(registers, instruction, 2);
    uint64_t c = operand_value(registers, instruction, 3);
    if (instruction->real)
        return real_compute(instruction, a, b, c);
    switch (instruction->opcode) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return extend(a, type) * extend(b, type) + c;
    case OP_MUL_HIGH:
        return (uint64_t)((unsigned __int128)widen(a, type) * widen(b, type) >> type.bits) + c;
    case OP_DIV:
    case OP_REM:
        return divide(a, b, type, instruction->opcode == OP_REM);
    case OP_MIN:
        return compare(a, b, type) == LESS ? a : b;
    case OP_MAX:
        return compare(a, b, type) == LESS ? b : a;
    case OP_NEG:
        return -a;
    case OP_ABS:
        return compare(a, 0, type) == LESS ? -a : a;
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_NOT:
        return ~a;
    case OP_SHL:
        return (uint32_t)b < 64 ? a << (uint32_t)b : 0;
    case OP_SHR:
        return shift_right(a, b, type);
    case OP_FUNNEL_LEFT:
        return join(a, b) << c % 32 >> 32;
    case OP_FUNNEL_RIGHT:
        return join(a, b) >> c % 32;
    case OP_BFE:
        return extract_field(a, b, c, type);
    case OP_BFI:
        return insert_field(a, b, c, operand_value(registers, instruction, 4));
    case OP_PRMT:
        return permute(join(a, b), c);
    case OP_POPC:
        return __builtin_popcountll(extend(a, type));
    case OP_CLZ:
        return extend(a, type) ? __builtin_clzll(a << (64 - type.bits)) : type.bits;
    case OP_SETP:
        return (instruction->mode & compare(a, b, type)) != 0;
    case OP_SELP:
        return c & 1 ? a : b;
    case OP_CVT:
        if (type.kind >= FLOAT || instruction->source_type.kind >= FLOAT)
            return real_convert(instruction, a);
        return extend(extend(a, instruction->source_type), type);
    default: /* OP_MOV */
        return a;
    }
}

static void pack(uint64_t *registers, const struct instruction *instruction)
{
    unsigned bits = instruction->type.bits / instruction->count;
    uint64_t whole = 0;
    for (int i = 0; i < instruction->count; i++)
        whole |= (operand_value(registers, instruction, i) & low_mask(bits)) << i * bits;
    registers[instruction->operands[WHOLE].reg] = whole;
}

static void unpack(uint64_t *registers, const struct instruction *instruction)
{
    unsigned bits = instruction->type.bits / instruction->count;
    uint64_t whole = operand_value(registers, instruction, WHOLE);
    for (int i = 0; i < instruction->count; i++)
        registers[instruction->operands[i].reg] = whole >> i * bits;
}

/* False until all of the warp has come. */
static bool shuffle(struct thread *thread, const struct instruction *instruction)
{
    struct warp *warp = &thread->block->warps[thread->index / WARP];
    uint64_t *registers = thread->registers;
    unsigned odd = thread->shuffles % 2;
    if (!thread->offering) {
        if (warp->offers++ % WARP == 0)
            warp->shuffles[odd] = instruction;
        if (warp->shuffles[odd] != instruction ||
            (uint32_t)operand_value(registers, instruction, 3) != WARP - 1 ||
            (uint32_t)operand_value(registers, instruction, 4) != UINT32_MAX)
            thread_fault(thread, instruction, CUDA_ERROR_LAUNCH_FAILED,
                         "does not shuffle with its whole warp");
        warp->words[odd][thread->index % WARP] = operand_value(registers, instruction, 1);
        thread->offering = thread->grid->advanced = true;
    }
    if (warp->offers < WARP * (thread->shuffles + 1))
        return false;
    registers[instruction->operands[0].reg] =
        warp->words[odd][operand_value(registers, instruction, 2) % WARP];
    thread->offering = false;
    thread->shuffles++;
    return true;
}

static enum stop stop_before(struct thread *thread, const struct instruction *next, enum stop stop)
{
    thread->next = next;
    return stop;
}

enum stop thread_run(struct thread *thread)
{
    const struct instruction *code = thread->grid->launch->kernel->code, *next = thread->next;
    uint64_t *registers = thread->registers;
    for (int branches = 0; branches < BRANCHES_PER_TURN;) {
        const struct instruction *instruction = next++;
        if ((registers[instruction->guard] & 1) == instruction->skip_if)
            continue;
        switch (instruction->opcode) {
        case OP_MOV:
            registers[instruction->operands[0].reg] = operand_value(registers, instruction, 1);
            break;
        case OP_PACK:
            pack(registers, instruction);
            break;
        case OP_UNPACK:
            unpack(registers, instruction);
            break;
        case OP_LOAD:
        case OP_STORE:
        case OP_ATOMIC:
            if (!thread_access(thread, instruction))
                return STOP_FAULT;
            if (instruction->strong)
                return stop_before(thread, next, STOP_PAUSE);
            break;
        case OP_FENCE:
            thread_fence(thread, instruction);
            break;
        case OP_BRANCH:
            next = code + instruction->operands[0].constant;
            branches++;
            break;
        case OP_BARRIER:
            return stop_before(thread, next, STOP_BARRIER);
        case OP_SHUFFLE:
            if (!shuffle(thread, instruction))
                return stop_before(thread, instruction, STOP_PAUSE);
            break;
        case OP_SLEEP:
            return stop_before(thread, next, STOP_PAUSE);
        case OP_EXIT:
            return stop_before(thread, NULL, STOP_EXIT);
        case OP_TRAP:
            thread_fault(thread, instruction, CUDA_ERROR_LAUNCH_FAILED, "traps");
            return STOP_FAULT;
        default:
            registers[instruction->operands[0].reg] = compute(registers, instruction);
        }
    }
    thread->grid->advanced = true;
    return stop_before(thread, next, STOP_PAUSE);
}
