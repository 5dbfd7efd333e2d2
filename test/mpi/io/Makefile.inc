check_PROGRAMS += test/mpi/io/io
test_mpi_io_io_SOURCES = \
    test/mpi/io/files.c test/mpi/io/files.h \
    test/mpi/io/views.c \
    test/mpi/io/pointers.c \
    test/mpi/io/representations.c \
    test/mpi/io/errors.c
test_mpi_io_io_LDADD = $(MPI_TEST_LIBS)
test_mpi_io_io_LDFLAGS = $(TEST_LINK)
