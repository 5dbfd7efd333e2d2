if HAVE_CHECK
check_PROGRAMS += test/base/unit
test_base_unit_SOURCES = test/base/copy.c test/base/handle.c test/base/param.c \
    test/base/shortage.c test/base/text.c
test_base_unit_LDADD = test/libunit.la libbase.la $(CHECK_LIBS)
test_base_unit_LDFLAGS = $(TEST_LINK)
endif
