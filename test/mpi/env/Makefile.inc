check_PROGRAMS += test/mpi/env/env
test_mpi_env_env_SOURCES = \
    test/mpi/env/abi.c test/mpi/env/attributes.c test/mpi/env/errors.c test/mpi/env/info.c \
    test/mpi/env/inquiry.c test/mpi/env/threads.c
test_mpi_env_env_LDADD = $(MPI_TEST_LIBS)
test_mpi_env_env_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += test/mpi/env/scenes
test_mpi_env_scenes_SOURCES = test/mpi/env/scenes.c
test_mpi_env_scenes_LDADD = libmpi_abi.la
test_mpi_env_scenes_LDFLAGS = $(TEST_LINK)
