/* The patterns on files. The ranks take blocks of the case's size in turn, 4 MiB each in all. A
 * round opens the file, sets the view, makes its collective calls and closes the file. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"

enum { DOUBLES = (4 << 20) / sizeof(double), REWRITES = 4 };

static double mine[DOUBLES];

static void require(bool right, const char *what)
{
    if (right)
        return;
    fprintf(stderr, "bench: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Beside the program, in the folder that compare-mpis removes. */
static const char *path(void)
{
    static char name[4096];
    if (!*name) {
        ssize_t length = readlink("/proc/self/exe", name, sizeof name - 8);
        require(length > 0, "cannot find the program");
        memcpy(name + length, ".data", 6);
    }
    return name;
}

/* Each double holds its own index in the file. */
static double value_at(const struct trial *trial, long i)
{
    long block = trial->bytes / (long)sizeof(double);
    long index = (i / block * trial->ranks + trial->rank) * block + i % block;
    return (double)index;
}

static void check_file(const struct trial *trial)
{
    MPI_Barrier(MPI_COMM_WORLD);
    FILE *file = fopen(path(), "r");
    require(file, "there is no file");
    double value;
    for (long i = 0; trial->rank == 0 && i < (long)DOUBLES * trial->ranks; i++)
        require(fread(&value, sizeof value, 1, file) == 1 && value == (double)i,
                "the file is wrong");
    fclose(file);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void access_file(const struct trial *trial, bool writing, int calls)
{
    MPI_File file;
    MPI_Datatype blocks;
    int length = trial->bytes / (int)sizeof(double);
    int mode = writing ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY;
    require(length > 0 && DOUBLES % length == 0, "a block must be a power of two, 8 B to 4 MiB");
    require(MPI_File_open(MPI_COMM_WORLD, path(), mode, MPI_INFO_NULL, &file) == MPI_SUCCESS,
            "cannot open the file");
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_Type_vector(DOUBLES / length, length, length * trial->ranks, MPI_DOUBLE, &blocks);
    MPI_Type_commit(&blocks);
    MPI_File_set_view(file, (MPI_Offset)trial->rank * trial->bytes, MPI_DOUBLE, blocks, "native",
                      MPI_INFO_NULL);
    for (int call = 0; call < calls; call++)
        if (writing)
            MPI_File_write_at_all(file, 0, mine, DOUBLES, MPI_DOUBLE, MPI_STATUS_IGNORE);
        else
            MPI_File_read_at_all(file, 0, mine, DOUBLES, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&blocks);
}

static int write_new(const struct trial *trial)
{
    for (long i = 0; trial->exhaustive && i < DOUBLES; i++)
        mine[i] = value_at(trial, i);
    if (trial->rank == 0)
        unlink(path());
    MPI_Barrier(MPI_COMM_WORLD);
    access_file(trial, true, 1);
    if (trial->exhaustive)
        check_file(trial);
    return 1;
}

static int rewrite(const struct trial *trial)
{
    if (trial->exhaustive)
        return write_new(trial);
    access_file(trial, true, REWRITES);
    return REWRITES;
}

static int read_back(const struct trial *trial)
{
    if (trial->exhaustive) {
        write_new(trial);
        memset(mine, 0, sizeof mine);
    }
    access_file(trial, false, 1);
    for (long i = 0; trial->exhaustive && i < DOUBLES; i++)
        require(mine[i] == value_at(trial, i), "wrong data were read");
    return 1;
}

const struct pattern *file_pattern_find(const char *name)
{
    static const struct pattern patterns[] = {
        {"write_new", write_new, ONE_BLOCK, true},
        {"rewrite", rewrite, ONE_BLOCK, true},
        {"read", read_back, ONE_BLOCK, true},
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (!strcmp(patterns[i].name, name))
            return &patterns[i];
    return NULL;
}
