CLEANFILES += test/mpich/include/mpi.h

test/mpich/include/mpi.h: test/mpich/header.py src/mpich/constants.tsv src/mpi/generated.stamp
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PYTHON) -B $(filter-out %.stamp,$^) include/mpi.h >$@
$(test_mpich_translation_OBJECTS): test/mpich/include/mpi.h

check_PROGRAMS += test/mpich/translation
test_mpich_translation_SOURCES = test/support/harness.c test/mpich/messages.c test/mpich/objects.c \
    test/mpich/callbacks.c test/mpich/storage.c test/mpich/processes.c
test_mpich_translation_CPPFLAGS = -Itest/mpich/include $(AM_CPPFLAGS)
test_mpich_translation_LDADD = libmpi.la
test_mpich_translation_LDFLAGS = $(TEST_LINK)
