#include "support/harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TESTS = 512 };

int world_rank, world_size;
bool ranks_may_die;

static struct test {
    const char *name;
    void (*run)(void);
    bool on_request;
} tests[MAX_TESTS];
static int test_count;
static const char *running = "start-up";

void test_register(const char *name, void (*run)(void), bool on_request)
{
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count++] = (struct test){name, run, on_request};
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: %s failed on rank %d of %d: %s\n", file, line, running, world_rank,
            world_size, text);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void test_check_class(const char *file, int line, const char *call, int code, int expected)
{
    int class = code, length;
    if (code != MPI_SUCCESS)
        MPI_Error_class(code, &class);
    if (class == expected)
        return;
    char text[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, text, &length);
    test_fail(file, line, "%s gave class %d (%s), not %d", call, class, text, expected);
}

static void run(const struct test *test)
{
    running = test->name;
    if (world_rank == 0) {
        printf("%s\n", test->name); /* so that a hang shows where it is */
        fflush(stdout);
    }
    test->run();
    if (!ranks_may_die)
        CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
}

static const struct test *find(const char *name)
{
    for (int i = 0; i < test_count; i++)
        if (!strcmp(tests[i].name, name))
            return &tests[i];
    FAIL("there is no test named %s", name);
}

int main(int argc, char **argv)
{
    bool threads = argc > 1 && !strcmp(argv[1], "--threads");
    int wanted = threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    CHECK(provided >= wanted);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

    for (int i = 1 + threads; i < argc; i++)
        run(find(argv[i]));
    for (int i = 0; argc == 1 + threads && i < test_count; i++)
        if (!tests[i].on_request)
            run(&tests[i]);
    return MPI_Finalize();
}
