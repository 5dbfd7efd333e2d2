/* How a function reports failure: a class for programs, and a message for people. */
#pragma once

#include "base/compiler.h"

/* The values are those of the MPI ABI's error classes, so no layer translates them. A code that a
 * user's callback returned travels in this type too. */
enum status {
    OK = 0,
    ERR_BUFFER = 1,
    ERR_COUNT = 2,
    ERR_TYPE = 3,
    ERR_TAG = 4,
    ERR_COMM = 5,
    ERR_RANK = 6,
    ERR_REQUEST = 7,
    ERR_ROOT = 8,
    ERR_GROUP = 9,
    ERR_OP = 10,
    ERR_TOPOLOGY = 11,
    ERR_DIMS = 12,
    ERR_ARG = 13,
    ERR_TRUNCATE = 15,
    ERR_OTHER = 16,
    ERR_INTERN = 17,
    ERR_PENDING = 18,
    ERR_IN_STATUS = 19,
    ERR_ACCESS = 20,
    ERR_AMODE = 21,
    ERR_ASSERT = 22,
    ERR_BAD_FILE = 23,
    ERR_BASE = 24,
    ERR_CONVERSION = 25,
    ERR_DISP = 26,
    ERR_DUP_DATAREP = 27,
    ERR_FILE_EXISTS = 28,
    ERR_FILE_IN_USE = 29,
    ERR_FILE = 30,
    ERR_INFO_KEY = 31,
    ERR_INFO_NOKEY = 32,
    ERR_INFO_VALUE = 33,
    ERR_INFO = 34,
    ERR_IO = 35,
    ERR_KEYVAL = 36,
    ERR_LOCKTYPE = 37,
    ERR_NAME = 38,
    ERR_NO_MEM = 39,
    ERR_NOT_SAME = 40,
    ERR_NO_SPACE = 41,
    ERR_NO_SUCH_FILE = 42,
    ERR_PORT = 43,
    ERR_QUOTA = 44,
    ERR_READ_ONLY = 45,
    ERR_RMA_ATTACH = 46,
    ERR_RMA_CONFLICT = 47,
    ERR_RMA_RANGE = 48,
    ERR_RMA_SHARED = 49,
    ERR_RMA_SYNC = 50,
    ERR_SERVICE = 51,
    ERR_SIZE = 52,
    ERR_SPAWN = 53,
    ERR_UNSUPPORTED_DATAREP = 54,
    ERR_UNSUPPORTED_OPERATION = 55,
    ERR_WIN = 56,
    ERR_RMA_FLAVOR = 57,
    ERR_VALUE_TOO_LARGE = 59,
    ERR_SESSION = 60,
    ERR_ERRHANDLER = 61,
    ERR_ABI = 62,

    /* Those of ULFM, with MPICH's values. */
    ERR_PROC_FAILED = 101,
    ERR_PROC_FAILED_PENDING = 102,
    ERR_REVOKED = 103,
};

/* Records, for this thread, why a call fails, and yields `code`: `return fail(ERR_RANK, ...)`.
 * The arguments may include status_message(). A macro, so that analysers see the value. */
#define fail(code, ...) (status_record(__VA_ARGS__), (enum status)(code))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                    \
    do {                             \
        enum status tried_ = (call); \
        if (unlikely(tried_ != OK))  \
            return tried_;           \
    } while (0)

void status_record(const char *format, ...) COLD PRINTF(1, 2);

/* What this thread last recorded. */
const char *status_message(void);

/* Ends the process, and with it the job, for a fault that no caller could handle. */
_Noreturn void die(const char *format, ...) COLD PRINTF(1, 2);

/* Makes die() hand its message to `end`, which does not return, instead of printing it. */
void die_through(void (*end)(int exit_code, const char *message));
