/* Waiting for, testing and looking at one request, or any, some or all of an array. */
#include "base/clock.h"
#include "mpi/bodies.h"
#include "mpi/p2p/requests.h"
#include "pml/failure.h"
#include "pml/meter.h"
#include "pml/waits.h"

enum manner {
    WAIT, /* until there is something to collect */
    TEST, /* collects what is done */
    LOOK, /* as TEST, but leaves the requests as they are */
};

/* How long MPI_Waitall waits for one request before it looks whether a later one has failed. */
enum { PATIENCE = SECOND };

/* NULL if the request is null or not active. */
static inline struct request *active_request(MPI_Request handle)
{
    struct request *request = handle_find(HANDLE_REQUEST, (uintptr_t)handle);
    return request && request->active ? request : NULL;
}

/* Whether waiting for the request is over. One that a loss hinders is reported, and stays. */
static inline bool is_due(const struct request *request)
{
    return request->done || request_hindered(request) != OK;
}

static inline enum status check_request(MPI_Request handle)
{
    struct request *request;
    return handle == MPI_REQUEST_NULL || handle == REQUEST_COMPLETE
               ? OK
               : mpi_find_request(handle, &request);
}

static inline enum status check_requests(int count, const MPI_Request handles[])
{
    TRY(check_request_array(count, handles));
    for (int i = 0; i < count; i++)
        if (unlikely(check_request(handles[i]) != OK))
            return fail(ERR_REQUEST, "at index %d: %s", i, status_message());
    return OK;
}

static void fill_empty(MPI_Status *status)
{
    mpi_status_fill(status, &OUTCOME_EMPTY);
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
}

/* Reports a request that is due, and returns how it ended. */
static inline enum status collect(MPI_Request *handle, struct request *request, enum manner manner,
                                  MPI_Status *status)
{
    enum status result;
    if (unlikely(!request->done))
        return blame_request(request, request_hindered(request));
    if (unlikely(is_generalized(request))) {
        result = generalized_query(request, status);
    } else {
        mpi_status_fill(status, &request->outcome);
        result = blame_request(request, request_status(request));
    }
    if (manner == LOOK)
        return result;
    METER(collects, request->team, &request->outcome);
    if (request->kind->start) {
        request->active = false;
        return result;
    }
    enum status released = release_request(handle, request);
    return released != OK ? released : result;
}

static inline enum status complete_one(MPI_Request *handle, enum manner manner, int *flag,
                                       MPI_Status *status)
{
    struct request *request = active_request(*handle);
    if (!request) {
        TRY(check_request(*handle));
        *flag = true;
        fill_empty(status);
        return OK;
    }
    for (struct waiter waiter = {.describe = request_describe, .subject = request};
         manner == WAIT && !is_due(request);)
        progress_wait(&waiter);
    if (!request->done) /* a hindered one too may yet get its message */
        progress_test();
    *flag = request->done;
    return is_due(request) ? collect(handle, request, manner, status) : OK;
}

/* The index of the first request that is done; `count` if none is; MPI_UNDEFINED if none can be. */
static int first_done(int count, const MPI_Request handles[])
{
    int otherwise = MPI_UNDEFINED;
    for (int i = 0; i < count; i++) {
        const struct request *request = active_request(handles[i]);
        if (request && is_due(request))
            return i;
        if (request)
            otherwise = count;
    }
    return otherwise;
}

struct request_array {
    int count;
    const MPI_Request *handles;
};

static void describe_any(const void *subject, struct wait *wait)
{
    const struct request_array *array = subject;
    wait->any = true;
    for (int i = 0; i < array->count; i++)
        if (active_request(array->handles[i]))
            wait_for_request(wait, active_request(array->handles[i]));
}

/* As first_done, after as much progress as the manner allows. */
static int await_any(int count, const MPI_Request handles[], enum manner manner)
{
    int found = first_done(count, handles);
    if (manner != WAIT && found == count) {
        progress_test();
        return first_done(count, handles);
    }
    struct request_array array = {count, handles};
    for (struct waiter waiter = {.describe = describe_any, .subject = &array}; found == count;
         found = first_done(count, handles))
        progress_wait(&waiter);
    return found;
}

static enum status complete_any(int count, MPI_Request handles[], enum manner manner, int *index,
                                int *flag, MPI_Status *status)
{
    TRY(check_requests(count, handles));
    int found = await_any(count, handles, manner);
    *flag = found != count;
    *index = found == count ? MPI_UNDEFINED : found;
    if (found == MPI_UNDEFINED)
        fill_empty(status);
    if (found == MPI_UNDEFINED || found == count)
        return OK;
    struct request *request = active_request(handles[found]);
    *flag = request->done;
    return collect(&handles[found], request, manner, status);
}

/* The statuses of a call that completes several requests, and its first failure. */
struct report {
    MPI_Status *statuses;
    int filled;
    int failed_index, failed_code;
};

/* Adds the next status. That of a request that is not done says so. */
static inline void report_on(struct report *report, MPI_Request handles[], int index,
                             enum manner manner)
{
    MPI_Status *status = report->statuses ? &report->statuses[report->filled] : MPI_STATUS_IGNORE;
    report->filled++;
    struct request *request = active_request(handles[index]);
    int code = MPI_ERR_PENDING;
    if (request && is_due(request)) {
        code = mpi_error_code(collect(&handles[index], request, manner, status));
    } else if (!request) {
        fill_empty(status);
        code = mpi_error_code(check_request(handles[index])); /* stale, if it stood here twice */
    }
    if (status)
        status->MPI_ERROR = code;
    if (unlikely(code != MPI_SUCCESS) && code != MPI_ERR_PENDING && !report->failed_code) {
        report->failed_index = index;
        report->failed_code = code;
    }
}

static enum status report_status(const struct report *report)
{
    if (likely(!report->failed_code))
        return OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    code_text(report->failed_code, text);
    mpi_blame_code(report->failed_code);
    return fail(ERR_IN_STATUS, "the request at index %d failed: %s", report->failed_index, text);
}

static enum status complete_some(int count, MPI_Request handles[], enum manner manner,
                                 int *completed, int indices[], MPI_Status statuses[])
{
    TRY(check_requests(count, handles));
    TRY(mpi_check_array(indices, count, "array_of_indices"));
    int first = await_any(count, handles, manner);
    if (first == MPI_UNDEFINED) {
        *completed = MPI_UNDEFINED;
        return OK;
    }
    struct report report = {.statuses = statuses};
    for (int i = first; i < count; i++) {
        const struct request *request = active_request(handles[i]);
        if (request && is_due(request)) {
            indices[report.filled] = i;
            report_on(&report, handles, i, manner);
        }
    }
    *completed = report.filled;
    return report_status(&report);
}

/* The index of the first request from `index` on that is not done, or `count`. */
static int first_pending(int index, int count, const MPI_Request handles[])
{
    for (; index < count; index++) {
        const struct request *request = active_request(handles[index]);
        if (request && !request->done)
            break;
    }
    return index;
}

static bool any_is_hindered(int count, const MPI_Request handles[])
{
    for (int i = 0; unlikely(failures.count) && i < count; i++) {
        const struct request *request = active_request(handles[i]);
        if (request && request_hindered(request) != OK)
            return true;
    }
    return false;
}

static enum status test_all(int count, MPI_Request handles[], enum manner manner, int *flag,
                            MPI_Status statuses[])
{
    TRY(check_requests(count, handles));
    int pending = first_pending(0, count, handles);
    if (pending < count)
        progress_test();
    *flag = first_pending(pending, count, handles) == count;
    struct report report = {.statuses = statuses};
    bool hindered = !*flag && any_is_hindered(count, handles);
    for (int i = 0; (*flag || hindered) && i < count; i++)
        report_on(&report, handles, i, manner);
    return report_status(&report);
}

static bool any_has_failed(int count, const MPI_Request handles[])
{
    for (int i = 0; i < count; i++) {
        const struct request *request = active_request(handles[i]);
        if (request && request->done && request->outcome.status != OK)
            return true;
    }
    return any_is_hindered(count, handles);
}

struct waitall {
    struct request_array array;
    const struct report *report;
};

static void describe_all(const void *subject, struct wait *wait)
{
    const struct waitall *all = subject;
    wait->unsure = all->report->failed_code || any_has_failed(all->array.count, all->array.handles);
    for (int i = 0; i < all->array.count; i++)
        if (active_request(all->array.handles[i]))
            wait_for_request(wait, active_request(all->array.handles[i]));
}

/* A failure may be why another request never ends, and must not hide behind it. So this gives up,
 * and returns false, if the wait is long and some request has failed. */
static bool wait_unless_in_vain(const struct request *request, int count,
                                const MPI_Request handles[], const struct report *report)
{
    int64_t deadline = 0;
    struct waitall all = {{count, handles}, report};
    for (struct waiter waiter = {.describe = describe_all, .subject = &all}; !is_due(request);) {
        progress_wait(&waiter);
        if (likely(!waiter.armed))
            continue;
        int64_t now = clock_now();
        if (deadline && now < deadline)
            continue;
        if (deadline && (report->failed_code || any_has_failed(count, handles)))
            return false;
        deadline = now + PATIENCE;
    }
    return true;
}

static inline bool has_nothing_to_report(const struct request *request)
{
    return request->done && request->outcome.status == OK && !request->kind->start &&
           !is_generalized(request);
}

enum status mpi_waitall(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses)
{
    TRY(check_requests(count, array_of_requests));
    struct report report = {.statuses = array_of_statuses};
    bool waiting = true;
    for (int i = 0; i < count; i++) {
        MPI_Request *handle = &array_of_requests[i];
        if (*handle == REQUEST_COMPLETE && !report.statuses) {
            *handle = MPI_REQUEST_NULL;
            continue;
        }
        struct request *request = active_request(*handle);
        if (request && !request->done && waiting)
            waiting = wait_unless_in_vain(request, count, array_of_requests, &report);
        if (!report.statuses && request && has_nothing_to_report(request) && likely(!meter))
            release_request(handle, request);
        else
            report_on(&report, array_of_requests, i, WAIT);
    }
    return report_status(&report);
}

enum status mpi_testall(int count, MPI_Request array_of_requests[], int *flag,
                        MPI_Status *array_of_statuses)
{
    return test_all(count, array_of_requests, TEST, flag, array_of_statuses);
}

enum status mpi_request_get_status_all(int count, const MPI_Request array_of_requests[], int *flag,
                                       MPI_Status *array_of_statuses)
{
    return test_all(count, (MPI_Request *)array_of_requests, LOOK, flag, array_of_statuses);
}

enum status mpi_wait(MPI_Request *request, MPI_Status *status)
{
    int flag;
    return complete_one(request, WAIT, &flag, status);
}

enum status mpi_test(MPI_Request *request, int *flag, MPI_Status *status)
{
    return complete_one(request, TEST, flag, status);
}

enum status mpi_request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    return complete_one(&request, LOOK, flag, status);
}

enum status mpi_waitany(int count, MPI_Request array_of_requests[], int *indx, MPI_Status *status)
{
    int flag;
    return complete_any(count, array_of_requests, WAIT, indx, &flag, status);
}

enum status mpi_testany(int count, MPI_Request array_of_requests[], int *indx, int *flag,
                        MPI_Status *status)
{
    return complete_any(count, array_of_requests, TEST, indx, flag, status);
}

enum status mpi_request_get_status_any(int count, const MPI_Request array_of_requests[], int *indx,
                                       int *flag, MPI_Status *status)
{
    return complete_any(count, (MPI_Request *)array_of_requests, LOOK, indx, flag, status);
}

enum status mpi_waitsome(int incount, MPI_Request array_of_requests[], int *outcount,
                         int array_of_indices[], MPI_Status *array_of_statuses)
{
    return complete_some(incount, array_of_requests, WAIT, outcount, array_of_indices,
                         array_of_statuses);
}

enum status mpi_testsome(int incount, MPI_Request array_of_requests[], int *outcount,
                         int array_of_indices[], MPI_Status *array_of_statuses)
{
    return complete_some(incount, array_of_requests, TEST, outcount, array_of_indices,
                         array_of_statuses);
}

enum status mpi_request_get_status_some(int incount, const MPI_Request array_of_requests[],
                                        int *outcount, int array_of_indices[],
                                        MPI_Status *array_of_statuses)
{
    return complete_some(incount, (MPI_Request *)array_of_requests, LOOK, outcount,
                         array_of_indices, array_of_statuses);
}
