#include "mpi/codes.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

#define CLASS(name, text) [MPI_##name] = {"MPI_" #name, text}
#define EXTENSION(name, text) [name] = {"MPIX_" #name, text}

static const struct {
    const char *name, *text;
} classes[] = {
    CLASS(SUCCESS, "no error"),
    CLASS(ERR_BUFFER, "invalid buffer"),
    CLASS(ERR_COUNT, "invalid count"),
    CLASS(ERR_TYPE, "invalid datatype"),
    CLASS(ERR_TAG, "invalid tag"),
    CLASS(ERR_COMM, "invalid communicator"),
    CLASS(ERR_RANK, "invalid rank"),
    CLASS(ERR_REQUEST, "invalid request"),
    CLASS(ERR_ROOT, "invalid root"),
    CLASS(ERR_GROUP, "invalid group"),
    CLASS(ERR_OP, "invalid operator"),
    CLASS(ERR_TOPOLOGY, "invalid topology"),
    CLASS(ERR_DIMS, "invalid dimensions"),
    CLASS(ERR_ARG, "invalid argument"),
    CLASS(ERR_UNKNOWN, "unknown error"),
    CLASS(ERR_TRUNCATE, "the message is longer than the receive buffer"),
    CLASS(ERR_OTHER, "an error of no other class"),
    CLASS(ERR_INTERN, "internal error"),
    CLASS(ERR_PENDING, "the request is still pending"),
    CLASS(ERR_IN_STATUS, "the error codes are in the statuses"),
    CLASS(ERR_ACCESS, "permission denied"),
    CLASS(ERR_AMODE, "invalid file access mode"),
    CLASS(ERR_ASSERT, "invalid assertion"),
    CLASS(ERR_BAD_FILE, "invalid file name"),
    CLASS(ERR_BASE, "invalid base address"),
    CLASS(ERR_CONVERSION, "a data conversion function failed"),
    CLASS(ERR_DISP, "invalid displacement"),
    CLASS(ERR_DUP_DATAREP, "the data representation is already registered"),
    CLASS(ERR_FILE_EXISTS, "the file exists"),
    CLASS(ERR_FILE_IN_USE, "the file is in use"),
    CLASS(ERR_FILE, "invalid file handle"),
    CLASS(ERR_INFO_KEY, "invalid info key"),
    CLASS(ERR_INFO_NOKEY, "the info key is not set"),
    CLASS(ERR_INFO_VALUE, "invalid info value"),
    CLASS(ERR_INFO, "invalid info object"),
    CLASS(ERR_IO, "input or output failed"),
    CLASS(ERR_KEYVAL, "invalid attribute key"),
    CLASS(ERR_LOCKTYPE, "invalid lock type"),
    CLASS(ERR_NAME, "the service name is not published"),
    CLASS(ERR_NO_MEM, "out of memory"),
    CLASS(ERR_NOT_SAME, "the ranks disagree on a collective call"),
    CLASS(ERR_NO_SPACE, "out of space"),
    CLASS(ERR_NO_SUCH_FILE, "no such file"),
    CLASS(ERR_PORT, "invalid port name"),
    CLASS(ERR_QUOTA, "quota exceeded"),
    CLASS(ERR_READ_ONLY, "the file is read-only"),
    CLASS(ERR_RMA_ATTACH, "the memory cannot be attached"),
    CLASS(ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    CLASS(ERR_RMA_RANGE, "the target lies outside the window"),
    CLASS(ERR_RMA_SHARED, "the memory cannot be shared"),
    CLASS(ERR_RMA_SYNC, "wrong synchronisation of a window"),
    CLASS(ERR_SERVICE, "invalid service name"),
    CLASS(ERR_SIZE, "invalid size"),
    CLASS(ERR_SPAWN, "processes could not be spawned"),
    CLASS(ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    CLASS(ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    CLASS(ERR_WIN, "invalid window"),
    CLASS(ERR_RMA_FLAVOR, "the window is of the wrong flavour"),
    CLASS(ERR_PROC_ABORTED, "a peer has aborted"),
    CLASS(ERR_VALUE_TOO_LARGE, "the value is too large to store"),
    CLASS(ERR_SESSION, "invalid session"),
    CLASS(ERR_ERRHANDLER, "invalid error handler"),
    CLASS(ERR_ABI, "invalid use of the ABI functions"),
    EXTENSION(ERR_PROC_FAILED, "a process has failed"),
    EXTENSION(ERR_PROC_FAILED_PENDING, "a process has failed, and the receive is still pending"),
    EXTENSION(ERR_REVOKED, "the communicator has been revoked"),
};

/* A failure's code is class + CLASS_LIMIT * place. Lower places would collide with MPI_T_ERR_*. */
enum {
    CLASS_LIMIT = 128,
    FIRST_PLACE = 8,
    PLACES = (MPI_ERR_LASTCODE + 1) / CLASS_LIMIT - FIRST_PLACE,
    FIRST_USER_CODE = MPI_ERR_LASTCODE + 1,
    REMOVED = -1,
};

static struct {
    int code;
    char text[MPI_MAX_ERROR_STRING];
} recent[PLACES];
static int next_place;

static struct user_code {
    int class; /* a class is its own; or REMOVED */
    char *text;
} * user_codes;
static int user_code_count;

int code_last_class = MPI_ERR_LASTCODE;

static bool is_standard_class(int code)
{
    return code >= 0 && code < (int)COUNT_OF(classes) && classes[code].name;
}

static struct user_code *find_user_code(int code)
{
    if (code < FIRST_USER_CODE || code - FIRST_USER_CODE >= user_code_count)
        return NULL;
    struct user_code *entry = &user_codes[code - FIRST_USER_CODE];
    return entry->class == REMOVED ? NULL : entry;
}

int code_of_failure(const char *call, enum status status)
{
    /* Programs compare codes with these two, as the standard's own wording does. */
    if (!is_standard_class(status) || status == ERR_IN_STATUS || status == ERR_PENDING)
        return status;
    int place = next_place;
    next_place = (place + 1) % PLACES;
    snprintf(recent[place].text, sizeof recent[place].text, "%s%s%s", call ? call : "",
             call ? ": " : "", status_message());
    recent[place].code = (int)status + CLASS_LIMIT * (FIRST_PLACE + place);
    return recent[place].code;
}

int code_class(int code)
{
    const struct user_code *entry = find_user_code(code);
    if (entry)
        return entry->class;
    if (is_standard_class(code) || code == MPI_ERR_LASTCODE)
        return code;
    if (code >= MPI_T_ERR_CANNOT_INIT && code <= MPI_T_ERR_PVAR_NO_ATOMIC)
        return code;
    int class = code % CLASS_LIMIT;
    bool has_place = code >= CLASS_LIMIT * FIRST_PLACE && code < MPI_ERR_LASTCODE;
    return has_place && class != MPI_SUCCESS && is_standard_class(class) ? class : -1;
}

enum status code_check(int code)
{
    return code_class(code) < 0 ? fail(ERR_ARG, "%d is not an error code", code) : OK;
}

const char *code_class_name(int class)
{
    return is_standard_class(class) ? classes[class].name : NULL;
}

static const char *find_text(int code)
{
    const struct user_code *entry = find_user_code(code);
    if (entry)
        return entry->text ? entry->text : "";
    int class = code_class(code), place = code / CLASS_LIMIT - FIRST_PLACE;
    if (!is_standard_class(class))
        return class == MPI_ERR_LASTCODE ? "the last error code" : "an error of the tool interface";
    return place >= 0 && recent[place].code == code ? recent[place].text : classes[class].text;
}

enum status code_text(int code, char text[MPI_MAX_ERROR_STRING])
{
    TRY(code_check(code));
    snprintf(text, MPI_MAX_ERROR_STRING, "%s", find_text(code));
    return OK;
}

/* Takes the lowest free number, so ranks that make the same calls get the same codes. */
static int add_user_code(int class)
{
    int index = 0;
    while (index < user_code_count && user_codes[index].class != REMOVED)
        index++;
    if (index == user_code_count)
        user_codes = memory_resize(user_codes, ++user_code_count, sizeof *user_codes);
    user_codes[index] = (struct user_code){.class = class};
    return FIRST_USER_CODE + index;
}

int code_add_class(void)
{
    int class = add_user_code(MPI_ERR_UNKNOWN);
    user_codes[class - FIRST_USER_CODE].class = class;
    code_last_class = MAX(code_last_class, class);
    return class;
}

enum status code_add(int class, int *code)
{
    if (class <= MPI_SUCCESS || code_class(class) != class)
        return fail(ERR_ARG, "%d is not an error class", class);
    *code = add_user_code(class);
    return OK;
}

static enum status need_user_code(int code, struct user_code **entry)
{
    *entry = find_user_code(code);
    return *entry ? OK
                  : fail(ERR_ARG, "%d is not a code or class that the program has added", code);
}

enum status code_set_text(int code, const char *text)
{
    struct user_code *entry;
    TRY(need_user_code(code, &entry));
    if (strlen(text) >= MPI_MAX_ERROR_STRING)
        return fail(ERR_ARG, "the string has %zu characters; the limit is %d", strlen(text),
                    MPI_MAX_ERROR_STRING - 1);
    free(entry->text);
    entry->text = text_clone(text);
    return OK;
}

enum status code_remove_text(int code)
{
    struct user_code *entry;
    TRY(need_user_code(code, &entry));
    if (!entry->text)
        return fail(ERR_ARG, "error code %d has no string", code);
    free(entry->text);
    entry->text = NULL;
    return OK;
}

static enum status remove_user_code(int code, bool is_class)
{
    struct user_code *entry;
    TRY(need_user_code(code, &entry));
    if ((entry->class == code) != is_class)
        return fail(ERR_ARG, "%d is an error %s", code,
                    is_class ? "code, not a class" : "class, not a code");
    if (entry->text)
        return fail(ERR_ARG, "%d still has a string: call MPI_Remove_error_string first", code);
    entry->class = REMOVED;
    return OK;
}

enum status code_remove(int code)
{
    return remove_user_code(code, false);
}

enum status code_remove_class(int class)
{
    int last_other = MPI_ERR_LASTCODE;
    for (int i = 0; i < user_code_count; i++) {
        int code = FIRST_USER_CODE + i;
        if (code != class && class != REMOVED && user_codes[i].class == class)
            return fail(ERR_ARG, "class %d still has code %d: remove that first", class, code);
        if (code != class && user_codes[i].class == code)
            last_other = code;
    }
    TRY(remove_user_code(class, true));
    code_last_class = last_other;
    return OK;
}
