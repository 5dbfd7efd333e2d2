/* What the tests of files share. They look at a file's bytes with POSIX calls, and not with MPI. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

/* Of the one file that a test has. */
extern char path[];

/* Collective: makes a new folder in $TEST_FOLDER or $TMPDIR, and sets `path` to a name in it. */
void make_folder(void);

/* Collective: deletes the file, and checks that nothing else is left in the folder. */
void remove_folder(void);

/* Collective: these make and remove the folder too. `hints` is such as "cb_nodes=2 a=b". */
MPI_File open_new(int mode, const char *hints);
void close_and_remove(MPI_File *file);

/* Collective, between barriers. */
void set_contents(const void *data, size_t bytes);
void check_contents(const void *expected, size_t bytes);

MPI_Datatype committed(MPI_Datatype type);
int count_of(const MPI_Status *status, MPI_Datatype type);

/* The ranks take blocks of so many integers in turn. */
void interleave(MPI_File file, int block, const char *datarep);
