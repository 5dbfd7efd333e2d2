check_PROGRAMS += test/survival/losses
test_survival_losses_SOURCES = test/survival/scenes.c test/survival/storm.c \
    test/survival/survivors.c test/survival/survivors.h
test_survival_losses_LDADD = $(MPI_TEST_LIBS)
test_survival_losses_LDFLAGS = $(TEST_LINK)

if HAVE_CHECK
check_PROGRAMS += test/survival/consensus
test_survival_consensus_SOURCES = test/survival/consensus.c
test_survival_consensus_LDADD = test/libunit.la libbase.la $(CHECK_LIBS)
test_survival_consensus_LDFLAGS = $(TEST_LINK)
endif
