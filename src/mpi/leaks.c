#include "mpi/leaks.h"

#include <string.h>

#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "pml/request.h"
#include "record/record.h"

enum { MOST_LINES = 10 };

static struct call *origins; /* by the handle's index */
static uint32_t capacity;

void leaks_note(uintptr_t handle)
{
    if (capacity < handle_table.capacity) {
        origins = memory_resize(origins, handle_table.capacity, sizeof *origins);
        memset(origins + capacity, 0, (handle_table.capacity - capacity) * sizeof *origins);
        capacity = handle_table.capacity;
    }
    const struct call *call = record_open_call(&record);
    origins[(uint32_t)handle] = call ? *call : (struct call){.name = "some call"};
}

/* NULL if the slot holds no leak. */
static const char *fault_of(const struct handle_slot *slot)
{
    if (slot->kind == HANDLE_MESSAGE)
        return "a message that was matched but not received";
    if (slot->kind != HANDLE_REQUEST)
        return NULL;
    const struct request *request = slot->object;
    if (!request->done)
        return "a request that is unfinished";
    return request->active ? "a request that was never waited for or freed"
                           : "a persistent request that was never freed";
}

void leaks_report(void)
{
    struct line {
        const char *fault;
        struct call_text origin;
        unsigned count;
    } lines[MOST_LINES];
    unsigned used = 0, others = 0;
    for (uint32_t index = HANDLE_PREDEFINED; index < MIN(capacity, handle_table.used); index++) {
        struct line line = {.fault = fault_of(&handle_table.slots[index])};
        if (!line.fault)
            continue;
        line.origin = record_call_text(&record, &origins[index]);
        unsigned at = 0;
        while (at < used && (lines[at].fault != line.fault ||
                             strcmp(lines[at].origin.text, line.origin.text) != 0))
            at++;
        if (at == used && used < MOST_LINES)
            lines[used++] = line;
        ++*(at < used ? &lines[at].count : &others);
    }
    for (const struct line *line = lines; line < lines + used; line++)
        if (line->count == 1)
            log_warn("leak: %s left %s", line->origin.text, line->fault);
        else
            log_warn("leak: %s left %s, %u times", line->origin.text, line->fault, line->count);
    if (others)
        log_warn("leak: %u more requests or matched messages", others);
    free(origins);
    origins = NULL;
    capacity = 0;
}
