/* Threads that use the same tables at once. */
#include <pthread.h>
#include <stdatomic.h>

#include "support/harness.h"

enum { THREADS = 4, ROUNDS = 300 };

static atomic_int deletions, errors;
static int shared_key;

static int count_deletion(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)value, (void)state;
    int size;
    deletions++;
    return MPI_Comm_size(comm, &size);
}

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    CHECK_ERROR(*code, MPI_ERR_ARG);
    errors++;
}

static void *churn(void *argument)
{
    MPI_Comm comm = argument;
    int is_main;
    CHECK_OK(MPI_Is_thread_main(&is_main));
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Errhandler handler;
        MPI_Info info;
        CHECK_OK(MPI_Comm_create_errhandler(count_error, &handler));
        CHECK_OK(MPI_Comm_set_errhandler(comm, handler));
        CHECK_OK(MPI_Errhandler_free(&handler));
        CHECK_ERROR(MPI_Comm_rank(comm, NULL), MPI_ERR_ARG);
        CHECK_OK(MPI_Info_dup(MPI_INFO_ENV, &info));
        CHECK_OK(MPI_Comm_set_attr(comm, shared_key, info));
        CHECK_OK(MPI_Info_free(&info));
    }
    return NULL;
}

TEST_ON_REQUEST(threads_share_handlers_keys_and_infos)
{
    int level, is_main;
    CHECK_OK(MPI_Query_thread(&level));
    CHECK_OK(MPI_Is_thread_main(&is_main));
    CHECK(level == MPI_THREAD_MULTIPLE && is_main);

    MPI_Comm comm;
    pthread_t threads[THREADS];
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &shared_key, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, comm) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Comm_free_keyval(&shared_key));
    CHECK_EQUAL(errors, THREADS * ROUNDS);
    CHECK_EQUAL(deletions, THREADS * ROUNDS); /* each value, just once */
}
