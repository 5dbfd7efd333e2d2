if HAVE_CHECK
check_PROGRAMS += test/datatype/unit
test_datatype_unit_SOURCES = test/datatype/layouts.c test/datatype/operators.c test/datatype/typemap.h
test_datatype_unit_LDADD = $(UNIT_LIBS)
test_datatype_unit_LDFLAGS = $(TEST_LINK) -Wl,--wrap=gpu_copy,--wrap=device_move
endif
