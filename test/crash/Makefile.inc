check_PROGRAMS += test/crash/crasher
test_crash_crasher_SOURCES = test/crash/crasher.c
test_crash_crasher_CFLAGS = $(AM_CFLAGS) -g
test_crash_crasher_LDADD = libmpi_abi.la
test_crash_crasher_LDFLAGS = $(TEST_LINK)
