check_PROGRAMS += test/mpi/rma/windows
test_mpi_rma_windows_SOURCES = \
    test/mpi/rma/kinds.c test/mpi/rma/kinds.h \
    test/mpi/rma/atomics.c test/mpi/rma/epochs.c test/mpi/rma/errors.c test/mpi/rma/losses.c \
    test/mpi/rma/objects.c test/mpi/rma/transfers.c
test_mpi_rma_windows_LDADD = $(MPI_TEST_LIBS)
test_mpi_rma_windows_LDFLAGS = $(TEST_LINK)
