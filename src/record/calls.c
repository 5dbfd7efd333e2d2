#include "record/calls.h"

#include <stdio.h>

struct call_observer *call_observers;

void call_observe(struct call_observer *observer)
{
    observer->next = call_observers;
    call_observers = observer;
}

/* It keeps its `next`, so it may do this while it is being told. */
void call_stop_observing(struct call_observer *observer)
{
    struct call_observer **link = &call_observers;
    while (*link != observer)
        link = &(*link)->next;
    *link = observer->next;
}

void call_tell_entered(const struct call *call)
{
    struct call copy = *call; /* an observer's own calls may take its place in the record */
    for (const struct call_observer *each = call_observers; each; each = each->next)
        each->enter(&copy);
}

void call_tell_left(void)
{
    for (const struct call_observer *each = call_observers; each; each = each->next)
        each->leave();
}

void call_name_team(uint64_t context, const char *name)
{
    enum { KEPT_FOR_GOOD = 2 }; /* an API names its predefined teams first */
    static int named;
    struct team_name *entry = NULL;
    for (int i = 0; i < MIN(named, RECORD_TEAM_NAMES); i++)
        if (record.team_names[i].context == context)
            entry = &record.team_names[i];
    if (!entry) {
        entry =
            &record.team_names[named < RECORD_TEAM_NAMES
                                   ? named
                                   : KEPT_FOR_GOOD + named % (RECORD_TEAM_NAMES - KEPT_FOR_GOOD)];
        named++;
    }
    entry->context = context;
    snprintf(entry->name, sizeof entry->name, "%s", name);
}
