# The parts that read what others wrote are apart, so that tests and fuzzers can link them.
LAUNCHER_PARSERS = \
    src/launcher/hostlist.c src/launcher/hostlist.h \
    src/launcher/plan.c src/launcher/plan.h \
    src/launcher/wire.c src/launcher/wire.h \
    src/launcher/words.c src/launcher/words.h

bin_PROGRAMS += mpirun
mpirun_SOURCES = $(LAUNCHER_PARSERS) src/launcher/main.c \
    src/launcher/abi.c src/launcher/abi.h \
    src/launcher/agent.c src/launcher/agent.h \
    src/launcher/console.c src/launcher/console.h \
    src/launcher/control.c src/launcher/control.h \
    src/launcher/crashes.c src/launcher/crashes.h \
    src/launcher/daemon.c src/launcher/daemon.h \
    src/launcher/guardian.c src/launcher/guardian.h \
    src/launcher/inquiry.c src/launcher/inquiry.h \
    src/launcher/link.c src/launcher/link.h \
    src/launcher/loop.c src/launcher/loop.h \
    src/launcher/options.c src/launcher/options.h \
    src/launcher/placement.c src/launcher/placement.h \
    src/launcher/ranks.c src/launcher/ranks.h \
    src/launcher/server.c src/launcher/server.h \
    src/launcher/spawn.c src/launcher/spawn.h \
    src/launcher/streams.c src/launcher/streams.h \
    src/launcher/survival.c src/launcher/survival.h \
    src/launcher/tree.c src/launcher/tree.h \
    src/launcher/writer.c src/launcher/writer.h
$(filter %/abi.o,$(mpirun_OBJECTS)): private AM_CPPFLAGS += -DTO_LIB="\"$(BIN_TO_LIB)\""
mpirun_LDADD = libtopo.la libbase.la $(PMIX_LIBS) $(HWLOC_LIBS) $(EVENT_LIBS)

INSTALL_HOOKS += install-mpiexec
UNINSTALL_HOOKS += uninstall-mpiexec
install-mpiexec:
	ln -sf mpirun '$(DESTDIR)$(bindir)/mpiexec'
uninstall-mpiexec:
	rm -f '$(DESTDIR)$(bindir)/mpiexec'
.PHONY: install-mpiexec uninstall-mpiexec
