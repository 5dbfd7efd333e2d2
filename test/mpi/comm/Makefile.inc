check_PROGRAMS += test/mpi/comm/communicators
test_mpi_comm_communicators_SOURCES = \
    test/mpi/comm/members.c test/mpi/comm/members.h \
    test/mpi/comm/constructors.c test/mpi/comm/dims.c test/mpi/comm/groups.c \
    test/mpi/comm/hardware.c test/mpi/comm/lifetime.c test/mpi/comm/topologies.c
test_mpi_comm_communicators_LDADD = $(MPI_TEST_LIBS)
test_mpi_comm_communicators_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += test/mpi/comm/processes
test_mpi_comm_processes_SOURCES = test/mpi/comm/processes.c
test_mpi_comm_processes_LDADD = libmpi_abi.la
test_mpi_comm_processes_LDFLAGS = $(TEST_LINK)
