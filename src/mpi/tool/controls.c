/* Control variables: the rows of the parameter table, under the same indices. The runtime reads
 * its parameters as it starts, so they can be written only before then. */
#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "mpi/bodies.h"
#include "mpi/tool/enums.h"
#include "mpi/tool/tool.h"

enum { TEXT_ROOM = 4096 }; /* enough for a path */

struct control {
    int index, count;
};

/* What a tool is told of a variable may never change, so its first question settles the scope. */
static bool is_ever_writable(void)
{
    static bool asked, in_time;
    if (!asked)
        in_time = mpi_phase == PHASE_BEFORE_INIT;
    asked = true;
    return in_time;
}

static MPI_Datatype datatype_of(const struct param_entry *entry)
{
    if (entry->type == PARAM_flag || entry->type == PARAM_choice)
        return MPI_INT;
    return entry->type == PARAM_text ? MPI_CHAR : MPI_UNSIGNED_LONG_LONG;
}

int mpi_t_cvar_get_num(int *num_cvar)
{
    return tool_give_int(num_cvar, (int)params_count());
}

int mpi_t_cvar_get_index(const char *name, int *cvar_index)
{
    if (!name)
        return MPI_T_ERR_INVALID;
    int index = params_find(name);
    return index < 0 ? MPI_T_ERR_INVALID_NAME : tool_give_int(cvar_index, index);
}

int mpi_t_cvar_get_info(int cvar_index, char *name, int *name_len, int *verbosity,
                        MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *scope)
{
    struct param_entry entry;
    if (!params_entry(cvar_index, &entry))
        return MPI_T_ERR_INVALID_INDEX;
    free(entry.value);
    tool_give_text(name, name_len, entry.name);
    tool_give_text(desc, desc_len, entry.help);
    GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    GIVE(datatype, datatype_of(&entry));
    GIVE(enumtype, datatype_of(&entry) == MPI_INT ? enum_handle(ENUM_PARAMETERS + cvar_index)
                                                  : MPI_T_ENUM_NULL);
    GIVE(bind, MPI_T_BIND_NO_OBJECT);
    int writable_scope = entry.shared ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_LOCAL;
    GIVE(scope, is_ever_writable() ? writable_scope : MPI_T_SCOPE_READONLY);
    return MPI_SUCCESS;
}

int mpi_t_cvar_handle_alloc(int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle, int *count)
{
    (void)obj_handle;
    struct param_entry entry;
    if (!handle || !count)
        return MPI_T_ERR_INVALID;
    if (!params_entry(cvar_index, &entry))
        return MPI_T_ERR_INVALID_INDEX;
    *count = entry.type == PARAM_text ? MAX(TEXT_ROOM, (int)strlen(entry.value) + 1) : 1;
    free(entry.value);
    struct control control = {cvar_index, *count};
    *handle = (MPI_T_cvar_handle)handle_new(HANDLE_CONTROL, memory_clone(&control, sizeof control));
    return MPI_SUCCESS;
}

static void release(uintptr_t handle)
{
    free(handle_find(HANDLE_CONTROL, handle));
    handle_free(handle);
}

int mpi_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    if (!handle || !handle_find(HANDLE_CONTROL, (uintptr_t)*handle))
        return MPI_T_ERR_INVALID_HANDLE;
    release((uintptr_t)*handle);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

void controls_close(void)
{
    tool_release_all(HANDLE_CONTROL, release);
}

int mpi_t_cvar_read(MPI_T_cvar_handle handle, void *buf)
{
    const struct control *control = handle_find(HANDLE_CONTROL, (uintptr_t)handle);
    struct param_entry entry;
    if (!buf)
        return MPI_T_ERR_INVALID;
    if (!control || !params_entry(control->index, &entry))
        return MPI_T_ERR_INVALID_HANDLE;
    if (entry.type == PARAM_text)
        mpi_give_text(buf, control->count, entry.value);
    else if (datatype_of(&entry) == MPI_INT)
        *(int *)buf = (int)entry.number;
    else
        *(unsigned long long *)buf = entry.number;
    free(entry.value);
    return MPI_SUCCESS;
}

/* The value as the environment would have it, or NULL if it is out of range. */
static char *spell(const struct control *control, const struct param_entry *entry, const void *buf)
{
    if (entry->type == PARAM_text)
        return strnlen(buf, control->count) < (size_t)control->count ? text_clone(buf) : NULL;
    if (datatype_of(entry) == MPI_INT)
        return enum_item(enum_handle(ENUM_PARAMETERS + control->index), *(const int *)buf);
    return text_format("%llu", *(const unsigned long long *)buf);
}

int mpi_t_cvar_write(MPI_T_cvar_handle handle, const void *buf)
{
    const struct control *control = handle_find(HANDLE_CONTROL, (uintptr_t)handle);
    struct param_entry entry;
    if (!buf)
        return MPI_T_ERR_INVALID;
    if (!control || !params_entry(control->index, &entry))
        return MPI_T_ERR_INVALID_HANDLE;
    free(entry.value);
    if (mpi_phase != PHASE_BEFORE_INIT)
        return MPI_T_ERR_CVAR_SET_NEVER;
    char *text = spell(control, &entry, buf);
    bool valid = text && params_override(control->index, text) == OK;
    free(text);
    return valid ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}
