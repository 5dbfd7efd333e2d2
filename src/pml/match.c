#include "pml/match.h"

#include "base/memory.h"

enum { FIRST_BITS = 7, GROWTH_BITS = 2 };

struct matching matching;

static void make_chains(struct match_table *table, unsigned bits)
{
    table->shift = 64 - bits;
    table->size = (size_t)1 << bits;
    table->chains = memory_resize(NULL, table->size, sizeof *table->chains);
    for (size_t i = 0; i < table->size; i++)
        list_init(&table->chains[i]);
}

void match_init(void)
{
    matching = (struct matching){0};
    make_chains(&matching.posted, FIRST_BITS);
    make_chains(&matching.unexpected, FIRST_BITS);
}

/* Entries with one label come from one old chain, so they keep their order. */
void match_grow(struct match_table *table)
{
    struct match_table old = *table;
    make_chains(table, 64 - old.shift + GROWTH_BITS);
    for (size_t i = 0; i < old.size; i++)
        LIST_FOR_EACH (link, &old.chains[i])
            list_append(match_chain(table, &CONTAINER_OF(link, struct entry, link)->label), link);
    free(old.chains);
}

static struct label widen(struct label label, bool any_source, bool any_tag)
{
    label.source = any_source ? ANY_SOURCE : label.source;
    label.tag = any_tag ? ANY_TAG : label.tag;
    return label;
}

struct posted *match_with_wildcards(const struct label *label)
{
    struct posted *first = NULL;
    for (int wild = 0; wild < 4; wild++) {
        struct label pattern = widen(*label, wild & 1, wild & 2);
        struct posted *found = (struct posted *)match_first(&matching.posted, &pattern);
        if (found && (!first || found->order < first->order))
            first = found;
    }
    return first;
}

struct unexpected *match_search(const struct label *pattern)
{
    if (!label_is_wild(pattern))
        return (struct unexpected *)match_first(&matching.unexpected, pattern);
    struct label any = widen(*pattern, true, true);
    struct list *chain = match_chain(&matching.unexpected, &any);
    LIST_FOR_EACH (link, chain) {
        struct entry *entry = CONTAINER_OF(link, struct entry, link);
        if (!label_equal(&entry->label, &any))
            continue;
        struct unexpected *message = CONTAINER_OF(entry, struct unexpected, any);
        struct label seen = widen(message->exact.label, pattern->source < 0, pattern->tag < 0);
        if (label_equal(&seen, pattern))
            return message;
    }
    return NULL;
}

struct unexpected *match_select(const struct label *label,
                                bool (*is_it)(const struct unexpected *message, uint64_t value),
                                uint64_t value)
{
    struct list *chain = match_chain(&matching.unexpected, label);
    LIST_FOR_EACH (link, chain) {
        struct entry *entry = CONTAINER_OF(link, struct entry, link);
        if (label_equal(&entry->label, label) && is_it((struct unexpected *)entry, value))
            return (struct unexpected *)entry;
    }
    return NULL;
}

void match_keep(struct unexpected *message, const struct label *label)
{
    message->exact.label = *label;
    message->any.label = widen(*label, true, true);
    match_insert(&matching.unexpected, &message->exact);
    match_insert(&matching.unexpected, &message->any);
}

void match_drop(struct unexpected *message)
{
    list_remove(&message->exact.link);
    list_remove(&message->any.link);
    matching.unexpected.entries -= 2;
}

void match_visit(void (*visit)(struct unexpected *message))
{
    size_t count = 0; /* listed first, since dropping a message changes two chains */
    struct unexpected **messages = memory_new(matching.unexpected.entries / 2, sizeof *messages);
    for (size_t i = 0; i < matching.unexpected.size; i++) {
        LIST_FOR_EACH (link, &matching.unexpected.chains[i]) {
            struct entry *entry = CONTAINER_OF(link, struct entry, link);
            if (!label_is_wild(&entry->label))
                messages[count++] = CONTAINER_OF(entry, struct unexpected, exact);
        }
    }
    for (size_t i = 0; i < count; i++)
        visit(messages[i]);
    free(messages);
}

void match_visit_posted(void (*visit)(const struct posted *receive, void *context), void *context)
{
    for (size_t i = 0; i < matching.posted.size; i++)
        LIST_FOR_EACH (link, &matching.posted.chains[i])
            visit(CONTAINER_OF(link, struct posted, entry.link), context);
}

void match_cull(bool (*is_doomed)(const struct posted *receive), struct list *doomed)
{
    for (size_t i = 0; i < matching.posted.size; i++) {
        LIST_FOR_EACH (link, &matching.posted.chains[i]) {
            struct posted *receive = CONTAINER_OF(link, struct posted, entry.link);
            if (is_doomed(receive)) {
                match_unpost(receive);
                list_append(doomed, link);
            }
        }
    }
}

void match_finalize(void)
{
    free(matching.posted.chains);
    free(matching.unexpected.chains);
}
