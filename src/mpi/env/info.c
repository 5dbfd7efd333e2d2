/* Info objects. Here MPI_INFO_NULL is an error, so the bodies look their handles up themselves. */
#include "comm/info.h"

#include "mpi/bodies.h"
#include "mpi/env/invocation.h"

static enum status find_info(MPI_Info handle, struct info **info)
{
    TRY(mpi_find_info(handle, info));
    return *info ? OK : fail(ERR_INFO, "the info object is MPI_INFO_NULL");
}

/* A key and its terminator must fit the buffer of MPI_Info_get_nthkey. */
static enum status find_with_key(MPI_Info handle, const char *key, struct info **info)
{
    TRY(find_info(handle, info));
    if (!*key || strlen(key) >= MPI_MAX_INFO_KEY)
        return fail(ERR_INFO_KEY, "the key has %zu characters, but must have 1 to %d", strlen(key),
                    MPI_MAX_INFO_KEY - 1);
    return OK;
}

static enum status look_up(MPI_Info handle, const char *key, const char **value, int *flag)
{
    struct info *info;
    TRY(find_with_key(handle, key, &info));
    *value = info_get(info, key);
    *flag = *value != NULL;
    return OK;
}

enum status mpi_info_create(MPI_Info *info)
{
    *info = mpi_info_handle(info_new());
    return OK;
}

enum status mpi_info_create_env(int argc, char *argv[], MPI_Info *info)
{
    *info = mpi_info_handle(invocation_describe(argc, argv));
    return OK;
}

enum status mpi_info_dup(MPI_Info handle, MPI_Info *newinfo)
{
    struct info *info;
    TRY(find_info(handle, &info));
    *newinfo = mpi_info_handle(info_dup(info));
    return OK;
}

enum status mpi_info_free(MPI_Info *handle)
{
    struct info *info;
    TRY(find_info(*handle, &info));
    if (*handle == MPI_INFO_ENV)
        return fail(ERR_INFO, "MPI_INFO_ENV cannot be freed");
    handle_free((uintptr_t)*handle);
    info_free(info);
    *handle = MPI_INFO_NULL;
    return OK;
}

enum status mpi_info_set(MPI_Info handle, const char *key, const char *value)
{
    struct info *info;
    TRY(find_with_key(handle, key, &info));
    if (strlen(value) > MPI_MAX_INFO_VAL)
        return fail(ERR_INFO_VALUE, "the value of \"%s\" has %zu characters; the limit is %d", key,
                    strlen(value), MPI_MAX_INFO_VAL);
    info_set(info, key, value);
    return OK;
}

enum status mpi_info_delete(MPI_Info handle, const char *key)
{
    struct info *info;
    TRY(find_with_key(handle, key, &info));
    return info_delete(info, key) ? OK : fail(ERR_INFO_NOKEY, "the key \"%s\" is not set", key);
}

enum status mpi_info_get_string(MPI_Info handle, const char *key, int *buflen, char *value,
                                int *flag)
{
    if (*buflen < 0)
        return fail(ERR_ARG, "the buffer's length is negative (%d)", *buflen);
    TRY(mpi_check_array(value, *buflen, "value"));
    const char *text;
    TRY(look_up(handle, key, &text, flag));
    if (text && *buflen > 0)
        mpi_give_text(value, *buflen, text);
    if (text)
        *buflen = (int)strlen(text) + 1;
    return OK;
}

/* Unlike the above, `valuelen` does not count the terminator. */
enum status mpi_info_get(MPI_Info handle, const char *key, int valuelen, char *value, int *flag)
{
    if (valuelen < 0)
        return fail(ERR_ARG, "the value's length is negative (%d)", valuelen);
    const char *text;
    TRY(look_up(handle, key, &text, flag));
    if (text)
        mpi_give_text(value, (size_t)valuelen + 1, text);
    return OK;
}

enum status mpi_info_get_valuelen(MPI_Info handle, const char *key, int *valuelen, int *flag)
{
    const char *text;
    TRY(look_up(handle, key, &text, flag));
    if (text)
        *valuelen = (int)strlen(text);
    return OK;
}

enum status mpi_info_get_nkeys(MPI_Info handle, int *nkeys)
{
    struct info *info;
    TRY(find_info(handle, &info));
    *nkeys = info->count;
    return OK;
}

enum status mpi_info_get_nthkey(MPI_Info handle, int n, char *key)
{
    struct info *info;
    TRY(find_info(handle, &info));
    if (n < 0 || n >= info->count)
        return fail(ERR_ARG, "there is no key number %d among %d keys", n, info->count);
    mpi_give_text(key, MPI_MAX_INFO_KEY, info->entries[n].key);
    return OK;
}
