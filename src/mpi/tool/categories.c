/* Categories: three fixed ones, and under the first, one for each topic of the parameter table. */
#include <stdlib.h>
#include <string.h>

#include "base/param.h"
#include "mpi/bodies.h"
#include "mpi/tool/counters.h"
#include "mpi/tool/events.h"
#include "mpi/tool/tool.h"

struct category {
    char name[PARAM_TOPIC_BYTES];
    const char *help;
};

enum { PARAMETERS, CALLS, MESSAGES, FIRST_TOPIC };

static const struct category fixed[] = {
    [PARAMETERS] = {"parameters", "The PLAIT_ variables, by topic."},
    [CALLS] = {"calls", "The calls that this process makes."},
    [MESSAGES] = {"messages", "Packets, and the queues in which messages meet receives."},
};

/* The rows of a topic lie together. */
static bool find(int index, struct category *category)
{
    if (index >= 0 && index < FIRST_TOPIC) {
        *category = fixed[index];
        return true;
    }
    *category = (struct category){"", "The PLAIT_ variables of one topic."};
    struct param_entry entry;
    for (int row = 0, next = FIRST_TOPIC; params_entry(row, &entry); row++) {
        free(entry.value);
        if (!strcmp(category->name, entry.topic))
            continue;
        memcpy(category->name, entry.topic, sizeof category->name);
        if (next++ == index)
            return true;
    }
    return false;
}

/* Each gives the name of the category that holds an item, or "", and false past the last item. */
typedef bool locator(int index, char home[PARAM_TOPIC_BYTES]);

static bool locate_cvar(int index, char home[PARAM_TOPIC_BYTES])
{
    struct param_entry entry;
    if (!params_entry(index, &entry))
        return false;
    free(entry.value);
    mpi_give_text(home, PARAM_TOPIC_BYTES, entry.topic);
    return true;
}

static bool locate_pvar(int index, char home[PARAM_TOPIC_BYTES])
{
    const struct counter *counter = counter_at(index);
    mpi_give_text(home, PARAM_TOPIC_BYTES, counter ? counter->category : "");
    return counter;
}

static bool locate_event(int index, char home[PARAM_TOPIC_BYTES])
{
    mpi_give_text(home, PARAM_TOPIC_BYTES, fixed[CALLS].name);
    return event_type_at(index);
}

static bool locate_category(int index, char home[PARAM_TOPIC_BYTES])
{
    mpi_give_text(home, PARAM_TOPIC_BYTES, index >= FIRST_TOPIC ? fixed[PARAMETERS].name : "");
    struct category category;
    return find(index, &category);
}

/* Counts a category's items of one kind, and lists the first `room`. */
static int list_items(const struct category *category, locator *locate, int room, int indices[])
{
    int count = 0;
    char home[PARAM_TOPIC_BYTES];
    for (int index = 0; locate(index, home); index++)
        if (!strcmp(home, category->name) && count++ < room)
            indices[count - 1] = index;
    return count;
}

static int give_items(int cat_index, locator *locate, int len, int indices[])
{
    struct category category;
    if (!find(cat_index, &category))
        return MPI_T_ERR_INVALID_INDEX;
    if (len < 0 || (len && !indices))
        return MPI_T_ERR_INVALID;
    list_items(&category, locate, len, indices);
    return MPI_SUCCESS;
}

int mpi_t_category_get_cvars(int cat_index, int len, int indices[])
{
    return give_items(cat_index, locate_cvar, len, indices);
}

int mpi_t_category_get_pvars(int cat_index, int len, int indices[])
{
    return give_items(cat_index, locate_pvar, len, indices);
}

int mpi_t_category_get_events(int cat_index, int len, int indices[])
{
    return give_items(cat_index, locate_event, len, indices);
}

int mpi_t_category_get_categories(int cat_index, int len, int indices[])
{
    return give_items(cat_index, locate_category, len, indices);
}

int mpi_t_category_get_num(int *num_cat)
{
    return tool_give_int(num_cat,
                         FIRST_TOPIC + list_items(&fixed[PARAMETERS], locate_category, 0, NULL));
}

int mpi_t_category_get_index(const char *name, int *cat_index)
{
    if (!name)
        return MPI_T_ERR_INVALID;
    struct category category;
    for (int index = 0; find(index, &category); index++)
        if (!strcmp(category.name, name))
            return tool_give_int(cat_index, index);
    return MPI_T_ERR_INVALID_NAME;
}

int mpi_t_category_get_info(int cat_index, char *name, int *name_len, char *desc, int *desc_len,
                            int *num_cvars, int *num_pvars, int *num_categories)
{
    struct category category;
    if (!find(cat_index, &category))
        return MPI_T_ERR_INVALID_INDEX;
    tool_give_text(name, name_len, category.name);
    tool_give_text(desc, desc_len, category.help);
    GIVE(num_cvars, list_items(&category, locate_cvar, 0, NULL));
    GIVE(num_pvars, list_items(&category, locate_pvar, 0, NULL));
    GIVE(num_categories, list_items(&category, locate_category, 0, NULL));
    return MPI_SUCCESS;
}

int mpi_t_category_get_num_events(int cat_index, int *num_events)
{
    struct category category;
    if (!find(cat_index, &category))
        return MPI_T_ERR_INVALID_INDEX;
    return tool_give_int(num_events, list_items(&category, locate_event, 0, NULL));
}

/* They are the same from start to end. */
int mpi_t_category_changed(int *update_number)
{
    return tool_give_int(update_number, 0);
}
