if HAVE_CHECK
check_PROGRAMS += test/coll/unit
test_coll_unit_SOURCES = test/coll/faults.c test/coll/model.c test/coll/proofs.c $(VERIFIER)
test_coll_unit_LDADD = $(UNIT_LIBS)
test_coll_unit_LDFLAGS = $(TEST_LINK)
endif

check_PROGRAMS += test/coll/executor
test_coll_executor_SOURCES = test/coll/executor.c
test_coll_executor_LDADD = $(MPI_TEST_LIBS)
test_coll_executor_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += test/coll/disagree
test_coll_disagree_SOURCES = test/coll/disagree.c
test_coll_disagree_LDADD = libmpi_abi.la -ldl
test_coll_disagree_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += test/coll/leaky
test_coll_leaky_SOURCES = test/coll/leaky.c
test_coll_leaky_LDADD = $(MPI_TEST_LIBS)
test_coll_leaky_LDFLAGS = $(TEST_LINK)
