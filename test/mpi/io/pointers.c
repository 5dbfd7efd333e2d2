/* The individual pointer and the shared one. */
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mpi/io/files.h"

enum { RECORDS = 50 };

static MPI_Offset position(MPI_File file, bool shared)
{
    MPI_Offset offset;
    CHECK_OK((shared ? MPI_File_get_position_shared : MPI_File_get_position)(file, &offset));
    return offset;
}

TEST(the_individual_pointer_moves_when_a_call_starts)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Request request;
    MPI_Status status;
    int values[] = {1, 2, 3, 4, 5}, back[5];
    interleave(file, 2, "native");
    CHECK_OK(MPI_File_iwrite(file, values, 3, MPI_INT, &request));
    CHECK_EQUAL(position(file, false), 3);
    CHECK_OK(MPI_File_write_all_begin(file, values + 3, 1, MPI_INT));
    CHECK_EQUAL(position(file, false), 4);
    CHECK_OK(MPI_File_write_all_end(file, values + 3, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_EQUAL(count_of(&status, MPI_INT), 3);
    CHECK_OK(MPI_File_seek(file, -3, MPI_SEEK_CUR));
    CHECK_OK(MPI_File_read(file, back, 5, MPI_INT, &status));
    CHECK(count_of(&status, MPI_INT) == 3 && !memcmp(back, values + 1, 3 * sizeof *back));
    CHECK_EQUAL(position(file, true), 0);
    interleave(file, 1, "native");
    CHECK_EQUAL(position(file, false), 0);
    close_and_remove(&file);
}

TEST(append_mode_starts_both_pointers_at_the_end)
{
    MPI_File file;
    make_folder();
    set_contents("abc", 3);
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL,
                           &file));
    CHECK(position(file, false) == 3 && position(file, true) == 3);
    CHECK_OK(MPI_File_write_at_all(file, 0, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    check_contents("xbc", 3);
    close_and_remove(&file);
}

struct writer {
    MPI_File file;
    int number;
};

static void *write_records(void *argument)
{
    const struct writer *writer = argument;
    for (int i = 0; i < RECORDS; i++)
        CHECK_OK(MPI_File_write_shared(writer->file, (int[]){writer->number, i}, 2, MPI_INT,
                                       MPI_STATUS_IGNORE));
    return NULL;
}

/* Each writer's records are all there, in their order. */
static void check_records(MPI_File file, int writers)
{
    int *seen = calloc(writers, sizeof *seen), record[2];
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_EQUAL(position(file, true), sizeof record * RECORDS * writers);
    for (int i = 0; i < RECORDS * writers; i++) {
        CHECK_OK(MPI_File_read(file, record, 2, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(record[0] >= 0 && record[0] < writers && record[1] == seen[record[0]]++);
    }
    free(seen);
}

TEST(the_shared_pointer_needs_no_call_by_rank_0)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    struct stat facts;
    write_records(&(struct writer){file, world_rank});
    while (world_rank == 0 && stat(path, &facts) == 0 && facts.st_size < 8L * RECORDS * world_size)
        usleep(1000);
    check_records(file, world_size);
    close_and_remove(&file);
}

TEST_ON_REQUEST(threads_share_a_file)
{
    enum { THREADS = 3 };
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    pthread_t threads[THREADS];
    struct writer writers[THREADS];
    CHECK_OK(MPI_File_set_atomicity(file, 1));
    for (int i = 0; i < THREADS; i++) {
        writers[i] = (struct writer){file, world_rank * THREADS + i};
        CHECK(pthread_create(&threads[i], NULL, write_records, &writers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    check_records(file, world_size * THREADS);
    close_and_remove(&file);
}

TEST(ordered_calls_go_by_rank)
{
    MPI_File file = open_new(MPI_MODE_RDWR, "");
    MPI_Status status;
    char mine[64], back[64], all[2 * 64 * 64];
    int total = 0;
    memset(mine, 'a' + world_rank, sizeof mine);
    for (int rank = 0; rank < 2 * world_size; total += rank++ % world_size)
        memset(all + total, 'a' + rank % world_size, rank % world_size);
    CHECK_OK(MPI_File_write_ordered(file, mine, world_rank, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_write_ordered_begin(file, mine, world_rank, MPI_CHAR));
    CHECK_OK(MPI_File_write_ordered_end(file, mine, MPI_STATUS_IGNORE));
    check_contents(all, total);
    CHECK_OK(MPI_File_seek_shared(file, -total / 2, MPI_SEEK_END));
    CHECK_OK(MPI_File_read_ordered(file, back, world_rank, MPI_CHAR, &status));
    CHECK(count_of(&status, MPI_CHAR) == world_rank && !memcmp(back, mine, world_rank));
    CHECK_EQUAL(position(file, true), total);
    close_and_remove(&file);
}

TEST(a_sequential_view_starts_at_the_shared_pointer)
{
    MPI_File file = open_new(MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, "");
    CHECK_ERROR(MPI_File_write(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE),
                MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    CHECK_OK(MPI_File_write_shared(file, "abc", world_rank == world_size - 1 ? 3 : 0, MPI_CHAR,
                                   MPI_STATUS_IGNORE));
    CHECK_OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "external32",
                               MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_ordered(file, &(int){7}, world_rank == 0, MPI_INT, MPI_STATUS_IGNORE));
    check_contents("abc\0\0\0\7", 7);
    close_and_remove(&file);
}
