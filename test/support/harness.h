/* MPI tests. A program is any number of files of TEST(name) { CHECK... }; every rank runs each
 * test, with a barrier after it. Errors return, on MPI_COMM_WORLD and MPI_COMM_SELF.
 *
 * usage: PROGRAM [--threads] [NAME...]
 *
 * --threads asks for MPI_THREAD_MULTIPLE. A TEST_ON_REQUEST runs only when it is named. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

extern int world_rank, world_size;

/* A test sets this to do without the barrier from then on. */
extern bool ranks_may_die;

void test_register(const char *name, void (*run)(void), bool on_request);
_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void test_check_class(const char *file, int line, const char *call, int code, int expected);

#define TEST_DEFINE(name, on_request)                              \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        test_register(#name, name, on_request);                    \
    }                                                              \
    static void name(void)

#define TEST(name) TEST_DEFINE(name, false)
#define TEST_ON_REQUEST(name) TEST_DEFINE(name, true)

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))

#define CHECK_EQUAL(actual, expected)                                               \
    do {                                                                            \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected); \
        if (actual_ != expected_)                                                   \
            FAIL("%s is %lld, not %lld", #actual, actual_, expected_);              \
    } while (0)

/* An MPI call succeeds, or fails with this error class. */
#define CHECK_OK(call) test_check_class(__FILE__, __LINE__, #call, (call), MPI_SUCCESS)
#define CHECK_ERROR(call, class) test_check_class(__FILE__, __LINE__, #call, (call), (class))
