if HAVE_CHECK
check_PROGRAMS += test/btl/unit
test_btl_unit_SOURCES = test/btl/card.c test/btl/wire.c
test_btl_unit_LDADD = $(UNIT_LIBS)
test_btl_unit_LDFLAGS = $(TEST_LINK)
endif

check_PROGRAMS += test/btl/network test/btl/stranger
test_btl_network_SOURCES = test/btl/network.c
test_btl_network_LDADD = $(MPI_TEST_LIBS)
test_btl_network_LDFLAGS = $(TEST_LINK)
test_btl_stranger_SOURCES = test/btl/stranger.c
test_btl_stranger_LDADD = libcore.la
test_btl_stranger_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += test/btl/confine
test_btl_confine_SOURCES = test/btl/confine.c
