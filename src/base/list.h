/* Intrusive circular lists. One type serves as the head and as the link in each member. */
#pragma once

#include <stdbool.h>

struct list {
    struct list *next, *previous;
};

/* clang-format off */
#define LIST_INIT(head) {&(head), &(head)}
/* clang-format on */

/* The body may remove `link`, but no other member. */
#define LIST_FOR_EACH(link, head)                                                     \
    for (struct list *link = (head)->next, *link##_next = link->next; link != (head); \
         link = link##_next, link##_next = link->next)

static inline void list_init(struct list *head)
{
    head->next = head;
    head->previous = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

/* Leaves `link` an empty list, so that list_empty(link) tells whether it is a member. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Removes and returns the first member of a list that is not empty. */
static inline struct list *list_pop(struct list *head)
{
    struct list *first = head->next;
    head->next = first->next;
    head->next->previous = head;
    list_init(first);
    return first;
}
