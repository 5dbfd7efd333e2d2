#include "base/handle.h"

#include "base/memory.h"

struct handle_table handle_table;

static void make_room(void)
{
    struct handle_table *table = &handle_table;
    if (!table->slots) {
        table->used = HANDLE_PREDEFINED;
        table->capacity = 2 * HANDLE_PREDEFINED;
        table->slots = memory_new(table->capacity, sizeof *table->slots);
    } else if (table->used == table->capacity) {
        if (table->capacity > INT32_MAX / 2)
            die("more than %u MPI objects are alive: the program does not free them", table->used);
        table->capacity *= 2;
        table->slots = memory_resize(table->slots, table->capacity, sizeof *table->slots);
    }
}

void handle_define(enum handle_kind kind, uintptr_t handle, void *object)
{
    make_room();
    handle_table.slots[handle] = (struct handle_slot){.object = object, .kind = kind};
}

void handle_grow(void)
{
    make_room();
    handle_table.slots[handle_table.used] =
        (struct handle_slot){.next_free = handle_table.first_free};
    handle_table.first_free = handle_table.used++;
}

uintptr_t handle_from_index(uint32_t index)
{
    if (index >= handle_table.used)
        return index;
    return (uintptr_t)handle_table.slots[index].generation << 32 | index;
}
