check_PROGRAMS += test/mpi/tool/tool
test_mpi_tool_tool_SOURCES = test/mpi/tool/events.c test/mpi/tool/variables.c
test_mpi_tool_tool_LDADD = $(MPI_TEST_LIBS)
test_mpi_tool_tool_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += test/mpi/tool/lifetime
test_mpi_tool_lifetime_SOURCES = test/mpi/tool/lifetime.c
test_mpi_tool_lifetime_LDADD = libmpi_abi.la
test_mpi_tool_lifetime_LDFLAGS = $(TEST_LINK)
