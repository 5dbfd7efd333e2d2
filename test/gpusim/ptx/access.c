/* A kernel's accesses to memory, each checked for bounds and alignment. */
#include <inttypes.h>

#include "gpusim/ptx/thread.h"

static bool holds(const struct window *window, uint64_t address, size_t bytes)
{
    uint64_t offset = address - window->address;
    return offset < window->bytes && bytes <= window->bytes - offset;
}

/* A pool's memory is the device's, and enabling peer access does not cover it. */
static bool is_reachable(const struct region *region, CUcontext context)
{
    if (region->kind == REGION_POOL)
        return region->context->device == context->device;
    return !region->header || region->context == context ||
           (region->kind == REGION_DEVICE && context->peers >> region->context->device & 1);
}

static struct window *find_global(struct grid *grid, uint64_t address, size_t bytes)
{
    for (unsigned i = 0; i < MIN(grid->known_count, KNOWN_WINDOWS); i++)
        if (holds(&grid->known[i], address, bytes))
            return &grid->known[i];
    struct window *window = &grid->known[grid->known_count++ % KNOWN_WINDOWS];
    free(window->history);
    *window = (struct window){0};
    pthread_mutex_lock(&sim_lock);
    const struct region *region = region_at(address);
    if (region && is_reachable(region, grid->launch->operation.context))
        *window = (struct window){.address = region->address,
                                  region->bytes,
                                  region->data,
                                  region->kind == REGION_MANAGED ? grid->home : region->home};
    pthread_mutex_unlock(&sim_lock);
    return window;
}

static void count(struct grid *grid, const struct instruction *instruction, int home, size_t bytes)
{
    if (instruction->opcode != OP_LOAD)
        grid->stored[home] += bytes;
    else if (!instruction->strong)
        grid->loaded[home] += bytes;
}

#define BY_WIDTH(bits, ACCESS)         \
    ((bits) == 32   ? ACCESS(uint32_t) \
     : (bits) == 64 ? ACCESS(uint64_t) \
     : (bits) == 16 ? ACCESS(uint16_t) \
                    : ACCESS(uint8_t))

static uint64_t load(const char *data, unsigned bits)
{
#define LOAD(type) __atomic_load_n((const type *)data, __ATOMIC_ACQUIRE)
    return BY_WIDTH(bits, LOAD);
}

static void store(char *data, unsigned bits, uint64_t value)
{
#define STORE(type) __atomic_store_n((type *)data, (type)value, __ATOMIC_RELEASE)
    BY_WIDTH(bits, STORE);
}

static bool replace(char *data, unsigned bits, uint64_t old, uint64_t value)
{
#define REPLACE(type) __sync_bool_compare_and_swap((type *)data, (type)old, (type)value)
    return BY_WIDTH(bits, REPLACE);
}

static uint64_t updated(const struct instruction *instruction, uint64_t old, uint64_t a, uint64_t b)
{
    struct type type = instruction->type;
    if (instruction->mode == ATOMIC_EXCHANGE)
        return a;
    if (instruction->mode == ATOMIC_COMPARE)
        return extend(old, type) == extend(a, type) ? b : old;
    if (instruction->mode == ATOMIC_AND || instruction->mode == ATOMIC_OR)
        return instruction->mode == ATOMIC_AND ? old & a : old | a;
    if (instruction->mode == ATOMIC_INCREMENT)
        return compare(old, a, type) == LESS ? old + 1 : 0;
    if (instruction->mode != ATOMIC_ADD)
        return (compare(old, a, type) == LESS) == (instruction->mode == ATOMIC_MIN) ? old : a;
    if (type.kind < FLOAT)
        return old + a;
    return real_compute(&(struct instruction){.opcode = OP_ADD, .type = type}, old, a, 0);
}

static void update(struct thread *thread, const struct instruction *instruction, char *data)
{
    uint64_t a = operand_value(thread->registers, instruction, 1);
    uint64_t b = operand_value(thread->registers, instruction, 2);
    uint64_t old, value;
    do {
        old = load(data, instruction->type.bits);
        value = updated(instruction, old, a, b);
    } while (!replace(data, instruction->type.bits, old, value));
    thread->registers[instruction->operands[0].reg] = old;
    thread->grid->advanced |= value != old;
}

static void release(struct thread *thread, enum scope scope)
{
    if (scope >= SCOPE_GPU)
        held_release(thread->block->held);
    if (scope == SCOPE_SYSTEM)
        held_release(thread->grid->held);
}

void thread_fence(struct thread *thread, const struct instruction *instruction)
{
    if (instruction->releases)
        release(thread, instruction->scope);
    if (thread->grid->finds_races)
        races_fence(thread, instruction);
    __sync_synchronize();
}

static void access_now(struct thread *thread, const struct instruction *instruction, char *data)
{
    uint64_t *registers = thread->registers;
    unsigned bits = instruction->type.bits;
    if (instruction->opcode == OP_ATOMIC) {
        update(thread, instruction, data);
    } else if (instruction->opcode == OP_LOAD) {
        for (int i = 0; i < instruction->count; i++, data += bits / 8)
            registers[instruction->operands[i].reg] = extend(load(data, bits), instruction->type);
    } else {
        for (int i = 0; i < instruction->count; i++, data += bits / 8)
            store(data, bits, operand_value(registers, instruction, i));
        thread->grid->advanced = true;
    }
}

static void access_global(struct thread *thread, const struct instruction *instruction, char *data,
                          unsigned bytes, int home)
{
    count(thread->grid, instruction, home, bytes);
    if (instruction->opcode == OP_STORE && !instruction->strong) {
        _Alignas(uint64_t) char value[2 * sizeof(uint64_t)];
        access_now(thread, instruction, value);
        held_store(thread->block->held, data, value, bytes, home != thread->grid->home);
    } else {
        held_settle(thread->block->held, data);
        access_now(thread, instruction, data);
    }
}

static struct window *find(struct thread *thread, enum space space, uint64_t address, size_t bytes,
                           struct window *local)
{
    if (space == SPACE_SHARED)
        return &thread->block->shared;
    if (space == SPACE_PARAMETER)
        return &thread->grid->parameters;
    if (space != SPACE_LOCAL)
        return find_global(thread->grid, address, bytes);
    size_t room = thread->grid->launch->kernel->local_bytes;
    *local =
        (struct window){.bytes = room, thread->block->locals + thread->index * round_up(room, 16)};
    return local;
}

bool thread_access(struct thread *thread, const struct instruction *instruction)
{
    uint64_t address = operand_value(thread->registers, instruction, WHOLE);
    unsigned bytes = instruction->count * instruction->type.bits / 8;
    enum space space = instruction->space ? instruction->space : address >> SPACE_SHIFT;
    bool global = space <= SPACE_GLOBAL || space > SPACE_LOCAL;
    if (!global)
        address = (uint32_t)address;
    struct window local, *window = find(thread, space, address, bytes, &local);
    bool inside = holds(window, address, bytes);
    if (unlikely(!inside || address & (bytes - 1))) {
        thread_fault(thread, instruction,
                     inside ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS,
                     "%s %u bytes at %#" PRIx64 ", which is %s",
                     instruction->opcode == OP_LOAD ? "loads" : "stores", bytes, address,
                     inside ? "misaligned" : "out of bounds");
        return false;
    }
    uint64_t offset = address - window->address;
    if (thread->grid->finds_races && (global || space == SPACE_SHARED) &&
        !races_access(thread, instruction, window, offset, bytes))
        return false;
    if (instruction->releases)
        release(thread, instruction->scope);
    if (global)
        access_global(thread, instruction, window->data + offset, bytes, window->home);
    else
        access_now(thread, instruction, window->data + offset);
    return true;
}
