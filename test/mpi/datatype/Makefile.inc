check_PROGRAMS += test/mpi/datatype/datatypes
test_mpi_datatype_datatypes_SOURCES = \
    test/mpi/datatype/decode.c test/mpi/datatype/limits.c test/mpi/datatype/pack.c \
    test/mpi/datatype/reduce.c test/mpi/datatype/sample.c test/mpi/datatype/sample.h \
    test/mpi/datatype/transfer.c test/datatype/typemap.h
test_mpi_datatype_datatypes_LDADD = $(MPI_TEST_LIBS)
test_mpi_datatype_datatypes_LDFLAGS = $(TEST_LINK)
