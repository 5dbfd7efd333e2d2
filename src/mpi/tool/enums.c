#include "mpi/tool/enums.h"

#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "mpi/bodies.h"
#include "mpi/tool/events.h"
#include "mpi/tool/tool.h"

struct enumeration {
    const char *name;
    const char *words; /* separated by '|'; NULL for the functions */
};

static bool find(MPI_T_enum handle, struct enumeration *found)
{
    uintptr_t number = (uintptr_t)handle;
    if (number == ENUM_FUNCTIONS) {
        *found = (struct enumeration){"function", NULL};
        return true;
    }
    if (number == ENUM_EVENT_ELEMENTS) {
        *found = (struct enumeration){"call", EVENT_ELEMENT_NAMES};
        return true;
    }
    struct param_entry entry;
    if (number < ENUM_PARAMETERS || !params_entry(number - ENUM_PARAMETERS, &entry))
        return false;
    free(entry.value);
    *found = (struct enumeration){entry.name, entry.type == PARAM_flag ? "off|on" : entry.choices};
    return *found->words;
}

static int count_items(struct enumeration enumeration)
{
    if (!enumeration.words)
        return tool_function_count;
    int count = 1;
    for (const char *at = enumeration.words; *at; at++)
        count += *at == '|';
    return count;
}

char *enum_item(MPI_T_enum enumtype, int value)
{
    struct enumeration enumeration;
    if (!find(enumtype, &enumeration) || value < 0 || value >= count_items(enumeration))
        return NULL;
    if (!enumeration.words)
        return text_clone(tool_function_names[value]);
    const char *word = enumeration.words;
    while (value-- > 0)
        word += strcspn(word, "|") + 1;
    return text_format("%.*s", (int)strcspn(word, "|"), word);
}

int mpi_t_enum_get_info(MPI_T_enum enumtype, int *num, char *name, int *name_len)
{
    struct enumeration enumeration;
    if (!find(enumtype, &enumeration))
        return MPI_T_ERR_INVALID_HANDLE;
    GIVE(num, count_items(enumeration));
    tool_give_text(name, name_len, enumeration.name);
    return MPI_SUCCESS;
}

int mpi_t_enum_get_item(MPI_T_enum enumtype, int indx, int *value, char *name, int *name_len)
{
    struct enumeration enumeration;
    if (!find(enumtype, &enumeration))
        return MPI_T_ERR_INVALID_HANDLE;
    char *item = enum_item(enumtype, indx);
    if (!item)
        return MPI_T_ERR_INVALID_INDEX;
    GIVE(value, indx);
    tool_give_text(name, name_len, item);
    free(item);
    return MPI_SUCCESS;
}
