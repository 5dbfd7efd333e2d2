check_PROGRAMS += test/mpi/p2p/p2p
test_mpi_p2p_p2p_SOURCES = \
    test/mpi/p2p/ring.c test/mpi/p2p/ring.h \
    test/mpi/p2p/transfers.c \
    test/mpi/p2p/matching.c \
    test/mpi/p2p/completion.c \
    test/mpi/p2p/lifetimes.c \
    test/mpi/p2p/generalized.c \
    test/mpi/p2p/buffered.c \
    test/mpi/p2p/partitioned.c \
    test/mpi/p2p/errors.c \
    test/mpi/p2p/alloc_mem.c \
    test/mpi/p2p/flood.c \
    test/mpi/p2p/huge.c \
    test/mpi/p2p/threads.c
test_mpi_p2p_p2p_LDADD = $(MPI_TEST_LIBS)
test_mpi_p2p_p2p_LDFLAGS = $(TEST_LINK)
