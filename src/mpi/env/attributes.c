/* The attributes and names of communicators, datatypes and windows. */
#include "base/memory.h"
#include "boot/boot.h"
#include "comm/attribute.h"
#include "mpi/bodies.h"
#include "profile/profile.h"
#include "rma/window.h"

/* NULL unless the key is predefined. Every communicator has these, as libraries tend to expect. */
static const int *predefined_value(int key)
{
    static const int tag_bound = INT_MAX, io = MPI_ANY_SOURCE, host = MPI_PROC_NULL;
    static const int no = 0, yes = 1;
    switch (key) {
    case MPI_TAG_UB:
        return &tag_bound;
    case MPI_IO:
        return &io;
    case MPI_HOST:
        return &host;
    case MPI_WTIME_IS_GLOBAL:
        return job.local_size == job.size ? &yes : &no;
    case MPI_APPNUM:
        return &job.app;
    case MPI_UNIVERSE_SIZE:
        return &job.universe_size;
    case MPI_LASTUSEDCODE:
        return &code_last_class;
    default:
        return NULL;
    }
}

static enum status find_key(enum handle_kind kind, int key, struct keyval **keyval)
{
    if (key == MPI_KEYVAL_INVALID)
        return fail(ERR_KEYVAL, "the key is MPI_KEYVAL_INVALID");
    if (predefined_value(key))
        return fail(ERR_KEYVAL, "key %d is predefined: it can only be read, from a communicator",
                    key);
    if (key >= MPI_WIN_BASE && key <= MPI_WIN_MODEL)
        return fail(ERR_KEYVAL, "key %d is predefined: it can only be read, from a window", key);
    return keyval_find(kind, key, keyval);
}

static enum status free_key(enum handle_kind kind, int *key)
{
    struct keyval *keyval;
    TRY(find_key(kind, *key, &keyval));
    keyval_free(keyval);
    *key = MPI_KEYVAL_INVALID;
    return OK;
}

static enum status get_value(enum handle_kind kind, const struct dressing *object, int key,
                             void *result, int *flag)
{
    void *value = kind == HANDLE_COMM ? (void *)predefined_value(key) : NULL;
    struct keyval *keyval = NULL;
    if (!value)
        TRY(find_key(kind, key, &keyval));
    *flag = value || attribute_get(object, keyval, &value);
    if (*flag)
        memcpy(result, &value, sizeof value);
    return OK;
}

static enum status set_value(enum handle_kind kind, struct dressing *object, int key, void *value)
{
    struct keyval *keyval;
    TRY(find_key(kind, key, &keyval));
    return attribute_set(object, keyval, value);
}

static enum status delete_value(enum handle_kind kind, struct dressing *object, int key)
{
    struct keyval *keyval;
    TRY(find_key(kind, key, &keyval));
    return attribute_delete(object, keyval);
}

/* The standard has a long name cut, and trailing spaces ignored. */
static void set_name(struct dressing *object, const char *name)
{
    int length = (int)strnlen(name, MPI_MAX_OBJECT_NAME - 1);
    while (length > 0 && name[length - 1] == ' ')
        length--;
    free(object->name);
    object->name = text_format("%.*s", length, name);
}

enum status mpi_comm_create_keyval(MPI_Comm_copy_attr_function *copy,
                                   MPI_Comm_delete_attr_function *erase, int *key, void *state)
{
    *key = keyval_new(HANDLE_COMM, (attribute_copier *)copy, (attribute_deleter *)erase, state);
    return OK;
}

enum status mpi_comm_free_keyval(int *key)
{
    return free_key(HANDLE_COMM, key);
}

enum status mpi_comm_get_attr(struct comm *comm, int key, void *value, int *flag)
{
    return get_value(HANDLE_COMM, &comm->dressing, key, value, flag);
}

enum status mpi_comm_set_attr(struct comm *comm, int key, void *value)
{
    return set_value(HANDLE_COMM, &comm->dressing, key, value);
}

enum status mpi_comm_delete_attr(struct comm *comm, int key)
{
    return delete_value(HANDLE_COMM, &comm->dressing, key);
}

enum status mpi_comm_get_name(MPI_Comm handle, char *name, int *resultlen)
{
    const char *text = "MPI_COMM_NULL";
    if (handle != MPI_COMM_NULL) {
        struct comm *comm;
        TRY(mpi_find_comm(handle, &comm));
        text = comm->dressing.name;
    }
    *resultlen = mpi_give_text(name, MPI_MAX_OBJECT_NAME, text);
    return OK;
}

enum status mpi_comm_set_name(struct comm *comm, const char *name)
{
    set_name(&comm->dressing, name);
    call_name_team(comm->team.context, name);
    profile_name_team(comm->team.context, name);
    return OK;
}

enum status mpi_type_create_keyval(MPI_Type_copy_attr_function *copy,
                                   MPI_Type_delete_attr_function *erase, int *key, void *state)
{
    *key = keyval_new(HANDLE_DATATYPE, (attribute_copier *)copy, (attribute_deleter *)erase, state);
    return OK;
}

enum status mpi_type_free_keyval(int *key)
{
    return free_key(HANDLE_DATATYPE, key);
}

enum status mpi_type_get_attr(struct datatype *type, int key, void *value, int *flag)
{
    return get_value(HANDLE_DATATYPE, &type->dressing, key, value, flag);
}

enum status mpi_type_set_attr(struct datatype *type, int key, void *value)
{
    return set_value(HANDLE_DATATYPE, &type->dressing, key, value);
}

enum status mpi_type_delete_attr(struct datatype *type, int key)
{
    return delete_value(HANDLE_DATATYPE, &type->dressing, key);
}

enum status mpi_type_get_name(MPI_Datatype handle, char *name, int *resultlen)
{
    const char *text = "MPI_DATATYPE_NULL";
    if (handle != MPI_DATATYPE_NULL) {
        struct datatype *type;
        TRY(mpi_find_datatype(handle, &type));
        text = type->dressing.name ? type->dressing.name : type->name;
    }
    *resultlen = mpi_give_text(name, MPI_MAX_OBJECT_NAME, text);
    return OK;
}

enum status mpi_type_set_name(struct datatype *type, const char *name)
{
    set_name(&type->dressing, name);
    return OK;
}

enum status mpi_win_create_keyval(MPI_Win_copy_attr_function *copy,
                                  MPI_Win_delete_attr_function *erase, int *key, void *state)
{
    *key = keyval_new(HANDLE_WIN, (attribute_copier *)copy, (attribute_deleter *)erase, state);
    return OK;
}

enum status mpi_win_free_keyval(int *key)
{
    return free_key(HANDLE_WIN, key);
}

enum status mpi_win_get_attr(struct win *win, int key, void *value, int *flag)
{
    if (key < MPI_WIN_BASE || key > MPI_WIN_MODEL)
        return get_value(HANDLE_WIN, &win->comm->dressing, key, value, flag);
    void *found = key == MPI_WIN_BASE            ? (void *)win->base
                  : key == MPI_WIN_SIZE          ? (void *)&win->bytes
                  : key == MPI_WIN_DISP_UNIT     ? &win->unit
                  : key == MPI_WIN_CREATE_FLAVOR ? &win->flavor
                                                 : &win->model;
    memcpy(value, &found, sizeof found);
    *flag = true;
    return OK;
}

enum status mpi_win_set_attr(struct win *win, int key, void *value)
{
    return set_value(HANDLE_WIN, &win->comm->dressing, key, value);
}

enum status mpi_win_delete_attr(struct win *win, int key)
{
    return delete_value(HANDLE_WIN, &win->comm->dressing, key);
}

enum status mpi_win_get_name(MPI_Win handle, char *name, int *resultlen)
{
    const char *text = "MPI_WIN_NULL";
    if (handle != MPI_WIN_NULL) {
        struct win *win;
        TRY(mpi_find_win(handle, &win));
        text = win->comm->dressing.name;
    }
    *resultlen = mpi_give_text(name, MPI_MAX_OBJECT_NAME, text);
    return OK;
}

enum status mpi_win_set_name(struct win *win, const char *name)
{
    return mpi_comm_set_name(win->comm, name);
}
