/* nvcc gives nearly every value a register of its own: too many to keep for thousands of threads.
 * But most are written and read between one label and the next, and can share their places. */
#include "gpusim/ptx/instruction.h"

struct usage {
    unsigned block; /* where it first appears, from 1 */
    bool lasting;   /* its value may come from outside that block */
    unsigned place;
};

static void note(struct usage *usage, unsigned block, bool surely_written)
{
    if (!usage->block) {
        usage->block = block;
        usage->lasting = !surely_written;
    } else if (usage->block != block) {
        usage->lasting = true;
    }
}

static void find_usages(const struct kernel *kernel, struct usage *usages)
{
    unsigned block = 1;
    for (unsigned at = 0; at < kernel->instruction_count; at++) {
        const struct instruction *instruction = &kernel->code[at];
        block += instruction->begins_block;
        note(&usages[instruction->guard], block, false);
        for (int written = 0; written <= 1; written++)
            for (int i = 0; i < MAX_OPERANDS; i++)
                if ((instruction->written >> i & 1) == written)
                    note(&usages[instruction->operands[i].reg], block,
                         written && instruction->guard == REGISTER_ZERO);
    }
}

static void renumber(uint32_t *reg, struct usage *usages, unsigned *next_place)
{
    if (*reg < FIXED_REGISTERS)
        return;
    if (!usages[*reg].place)
        usages[*reg].place = (*next_place)++;
    *reg = usages[*reg].place;
}

void registers_compact(struct kernel *kernel)
{
    struct usage *usages = sim_new(kernel->register_count, sizeof *usages);
    find_usages(kernel, usages);
    unsigned lasting = FIXED_REGISTERS;
    for (unsigned reg = FIXED_REGISTERS; reg < kernel->register_count; reg++)
        if (usages[reg].lasting)
            usages[reg].place = lasting++;

    unsigned next_place = kernel->register_count = lasting;
    for (unsigned at = 0; at < kernel->instruction_count; at++) {
        struct instruction *instruction = &kernel->code[at];
        if (instruction->begins_block)
            next_place = lasting;
        renumber(&instruction->guard, usages, &next_place);
        for (int i = 0; i < MAX_OPERANDS; i++)
            renumber(&instruction->operands[i].reg, usages, &next_place);
        kernel->register_count = MAX(kernel->register_count, next_place);
    }
    free(usages);
}
