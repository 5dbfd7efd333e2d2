if HAVE_CHECK
check_PROGRAMS += test/sentry/unit
test_sentry_unit_SOURCES = test/sentry/census.c
test_sentry_unit_LDADD = $(UNIT_LIBS)
test_sentry_unit_LDFLAGS = $(TEST_LINK)
endif

check_PROGRAMS += test/sentry/play
test_sentry_play_SOURCES = test/sentry/play.c
test_sentry_play_LDADD = libmpi_abi.la
test_sentry_play_LDFLAGS = $(TEST_LINK)
