check_PROGRAMS += test/launcher/rank
test_launcher_rank_SOURCES = test/launcher/rank.c \
    src/boot/boot.c src/boot/claim.c src/boot/client.c src/boot/dossier.c src/boot/hosts.c \
    src/boot/losses.c src/boot/strangers.c
test_launcher_rank_CPPFLAGS = $(AM_CPPFLAGS)
test_launcher_rank_LDADD = libbase.la $(PMIX_LIBS)
test_launcher_rank_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += test/launcher/allreduce
test_launcher_allreduce_SOURCES = test/launcher/allreduce.c
test_launcher_allreduce_LDADD = libmpi_abi.la
test_launcher_allreduce_LDFLAGS = $(TEST_LINK)

if HAVE_CHECK
check_PROGRAMS += test/launcher/topo
test_launcher_topo_SOURCES = test/launcher/topo.c
test_launcher_topo_LDADD = test/libunit.la libtopo.la libbase.la $(HWLOC_LIBS) $(CHECK_LIBS)
test_launcher_topo_LDFLAGS = $(TEST_LINK)
endif
