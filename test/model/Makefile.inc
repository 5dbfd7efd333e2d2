if HAVE_CHECK
check_PROGRAMS += test/model/unit
test_model_unit_SOURCES = test/model/binding.c test/model/cards.h test/model/device.c test/model/paths.c \
    test/model/tuning.c
test_model_unit_LDADD = $(UNIT_LIBS)
test_model_unit_LDFLAGS = $(TEST_LINK)
endif
