check_PROGRAMS += test/mpi/coll/collectives
test_mpi_coll_collectives_SOURCES = \
    test/mpi/coll/arena.c test/mpi/coll/arena.h \
    test/mpi/coll/words.c test/mpi/coll/words.h \
    test/mpi/coll/trial.c test/mpi/coll/trial.h test/mpi/coll/call.c \
    test/mpi/coll/bits.c test/mpi/coll/corners.c test/mpi/coll/errors.c \
    test/mpi/coll/operators.c test/mpi/coll/properties.c
test_mpi_coll_collectives_LDADD = $(MPI_TEST_LIBS)
test_mpi_coll_collectives_LDFLAGS = $(TEST_LINK)
