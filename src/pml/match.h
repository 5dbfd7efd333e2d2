/* Matching: posted receives and unexpected messages, each in a hash table whose chains keep their
 * order. A wildcard is hashed like any other value, so a message looks in at most four chains, and
 * takes the receive that was posted first. */
#pragma once

#include "base/list.h"
#include "pml/request.h"
#include "pml/wire.h"

struct entry {
    struct list link;
    struct label label;
};

struct posted {
    struct entry entry;
    uint64_t order;
};

/* In two chains: that of its label, and that of all messages for its team and lane. */
struct unexpected {
    struct entry exact, any;
};

struct match_table {
    struct list *chains;
    unsigned shift; /* 64 less the logarithm of `size` */
    size_t size, entries;
};

extern INTERNAL struct matching {
    struct match_table posted, unexpected;
    uint64_t next_order;
    size_t wildcards; /* among the posted */
} matching;

void match_init(void);
void match_finalize(void);

/* Calls `visit` on each unexpected message. It may drop that message. */
void match_visit(void (*visit)(struct unexpected *message));

void match_visit_posted(void (*visit)(const struct posted *receive, void *context), void *context);

/* Takes out each posted receive for which `is_doomed` holds, and appends it to `doomed`. */
void match_cull(bool (*is_doomed)(const struct posted *receive), struct list *doomed);

void match_grow(struct match_table *table);
struct posted *match_with_wildcards(const struct label *label);
struct unexpected *match_search(const struct label *pattern);

void match_keep(struct unexpected *message, const struct label *label);
void match_drop(struct unexpected *message);

/* The first message with just this label for which `is_it` holds. */
struct unexpected *match_select(const struct label *label,
                                bool (*is_it)(const struct unexpected *message, uint64_t value),
                                uint64_t value);

static inline bool label_is_wild(const struct label *label)
{
    return (label->source | label->tag) < 0;
}

static inline bool label_equal(const struct label *a, const struct label *b)
{
    return a->context == b->context && a->tag == b->tag && a->source == b->source &&
           a->target == b->target;
}

static inline struct list *match_chain(const struct match_table *table, const struct label *label)
{
    uint64_t key = (label->context << 13 | label->context >> 51) +
                   ((uint64_t)(uint32_t)label->source << 32 | (uint32_t)label->tag);
    return &table->chains[key * UINT64_C(0x9e3779b97f4a7c15) >> table->shift];
}

static inline struct entry *match_first(const struct match_table *table, const struct label *label)
{
    struct list *chain = match_chain(table, label);
    for (struct list *link = chain->next; link != chain; link = link->next) {
        struct entry *entry = CONTAINER_OF(link, struct entry, link);
        if (label_equal(&entry->label, label))
            return entry;
    }
    return NULL;
}

static inline void match_insert(struct match_table *table, struct entry *entry)
{
    if (unlikely(++table->entries > table->size))
        match_grow(table);
    list_append(match_chain(table, &entry->label), &entry->link);
}

/* Its label is filled in. */
static inline void match_post(struct posted *receive)
{
    receive->order = matching.next_order++;
    matching.wildcards += label_is_wild(&receive->entry.label);
    match_insert(&matching.posted, &receive->entry);
}

static inline void match_unpost(struct posted *receive)
{
    matching.wildcards -= label_is_wild(&receive->entry.label);
    matching.posted.entries--;
    list_remove(&receive->entry.link);
}

/* Takes out the receive that a message with this label belongs to, if there is one. */
static inline struct posted *match_receive(const struct label *label)
{
    struct posted *receive = likely(!matching.wildcards)
                                 ? (struct posted *)match_first(&matching.posted, label)
                                 : match_with_wildcards(label);
    if (likely(receive))
        match_unpost(receive);
    return receive;
}

/* The earliest message that fits the pattern, if there is one. It stays until match_drop. */
static inline struct unexpected *match_message(const struct label *pattern)
{
    return likely(!matching.unexpected.entries) ? NULL : match_search(pattern);
}
