/* Whole lives of a process, most of which end badly. test_lifetime.py judges what they print. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int intercepted;

/* A profiler. It must see the program's calls, and none of the library's own. */
int MPI_Barrier(MPI_Comm comm)
{
    intercepted++;
    return PMPI_Barrier(comm);
}

static void profile(void)
{
    MPI_Comm comm;
    MPI_Init(NULL, NULL);
    MPI_Pcontrol(1, "ignored");
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Barrier(comm);
    PMPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    printf("intercepted %d\n", intercepted);
}

/* Uses what the standard allows at any time. */
static void print_phase(const char *when)
{
    int initialized, finalized, version, subversion, class, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Info info;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    MPI_Get_version(&version, &subversion);
    MPI_Add_error_class(&class);
    MPI_Add_error_string(class, when);
    MPI_Error_string(class, text, &length);
    MPI_Info_create_env(0, NULL, &info);
    MPI_Info_free(&info);
    printf("%s %d %d\n", text, initialized, finalized);
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    print_phase(value);
    return MPI_Barrier(MPI_COMM_WORLD);
}

static void attach(MPI_Comm comm, char *value)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(comm, key, value);
    MPI_Comm_free_keyval(&key);
}

static void phases(void)
{
    print_phase("before");
    MPI_Init(NULL, NULL);
    attach(MPI_COMM_SELF, "older");
    attach(MPI_COMM_SELF, "newer");
    attach(MPI_COMM_WORLD, "world");
    MPI_Finalize();
    print_phase("after");
}

static void before_init(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void after_finalize(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Finalize();
    MPI_Barrier(MPI_COMM_WORLD);
}

static void init_twice(void)
{
    MPI_Init(NULL, NULL);
    MPI_Init(NULL, NULL);
}

static void init_again(void)
{
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    MPI_Init(NULL, NULL);
}

static void bad_thread_level(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, 3, &provided);
}

static void all_fail(void)
{
    MPI_Init(NULL, NULL);
    MPI_Send(NULL, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void last_rank_aborts(void)
{
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1) {
        printf("last words\n");
        MPI_Abort(MPI_COMM_WORLD, 42);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void own_error(void)
{
    int class;
    MPI_Init(NULL, NULL);
    MPI_Add_error_class(&class);
    MPI_Add_error_string(class, "the mesh is torn");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, class);
}

static void no_communicator(void)
{
    int size;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPI_Type_size(MPI_DATATYPE_NULL, &size) != MPI_SUCCESS)
        printf("returned\n");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Group_size(MPI_GROUP_NULL, &size);
}

#define SCENE(name) \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(profile),          SCENE(phases),         SCENE(before_init),
                  SCENE(after_finalize),   SCENE(init_twice),     SCENE(init_again),
                  SCENE(bad_thread_level), SCENE(all_fail),       SCENE(last_rank_aborts),
                  SCENE(own_error),        SCENE(no_communicator)};
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (!strcmp(argv[1], scenes[i].name)) {
            scenes[i].play();
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: scenes NAME\n");
    return EXIT_FAILURE;
}
