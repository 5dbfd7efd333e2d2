# A unit test links the runtime and Check. An MPI test links the public library, as a user would.
UNIT_LIBS = test/libunit.la libcore.la $(CHECK_LIBS)
MPI_TEST_LIBS = test/libharness.la libmpi_abi.la -lm
TEST_LINK = $(AM_LDFLAGS) -no-install $(NO_LTO)

if HAVE_CHECK
check_LTLIBRARIES += test/libunit.la
test_libunit_la_SOURCES = test/support/unit.c test/support/unit.h test/support/random.h
endif
check_LTLIBRARIES += test/libharness.la
test_libharness_la_SOURCES = test/support/harness.c test/support/harness.h

include test/base/Makefile.inc
include test/gpusim/Makefile.inc
include test/gpu/Makefile.inc
include test/bundle/Makefile.inc
include test/nccl/Makefile.inc
include test/datatype/Makefile.inc
include test/btl/Makefile.inc
include test/launcher/Makefile.inc
include test/sentry/Makefile.inc
include test/crash/Makefile.inc
include test/pml/Makefile.inc
include test/coll/Makefile.inc
include test/profile/Makefile.inc
include test/comm/Makefile.inc
include test/mpi/env/Makefile.inc
include test/mpi/p2p/Makefile.inc
include test/mpi/datatype/Makefile.inc
include test/mpi/coll/Makefile.inc
include test/mpi/comm/Makefile.inc
include test/mpi/tool/Makefile.inc
include test/mpi/io/Makefile.inc
include test/mpi/rma/Makefile.inc
include test/mpich/Makefile.inc
include test/survival/Makefile.inc
include test/faults/Makefile.inc
include test/tools/Makefile.inc

test-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS)

# The tests run an installed copy, kept inside the build folder.
stage: all
	$(MAKE) $(AM_MAKEFLAGS) install prefix='$(abs_builddir)/stage' LIBTOOLFLAGS=--warnings=none >/dev/null

# `make check WORDS=...` runs only some.
check-local: stage
	$(PYTHON) $(srcdir)/test/run.py --build . $(WORDS)

# The unit tests alone, each started by $(EMULATOR) if that is set.
UNITS = $(foreach program,$(check_PROGRAMS), \
    $(if $(filter test/libunit.la,$($(subst /,_,$(program))_LDADD)),$(program)))
check-units: all
	$(MAKE) $(AM_MAKEFLAGS) $(UNITS)
	status=0; for program in $(filter-out test/gpu%,$(UNITS)); do \
	    echo $$program && $(EMULATOR) $$program || status=1; \
	done; exit $$status

clean-local:
	rm -rf stage

.PHONY: test-programs stage check-units
