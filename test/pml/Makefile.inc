if HAVE_CHECK
check_PROGRAMS += test/pml/unit
test_pml_unit_SOURCES = test/pml/match.c test/pml/ring.c test/pml/roster.c
test_pml_unit_LDADD = $(UNIT_LIBS)
test_pml_unit_LDFLAGS = $(TEST_LINK)
endif

check_PROGRAMS += test/pml/host
test_pml_host_SOURCES = test/pml/host.c
test_pml_host_LDADD = $(MPI_TEST_LIBS)
test_pml_host_LDFLAGS = $(TEST_LINK)
