# The programs find the rest of the installation from their own folder, so that it can be moved.
BIN_TO_INCLUDE = $$(realpath -ms --relative-to='$(bindir)' '$(includedir)')
BIN_TO_LIB = $$(realpath -ms --relative-to='$(bindir)' '$(libdir)')

bin_PROGRAMS += mpicc
mpicc_SOURCES = src/tools/mpicc.c src/launcher/words.c
mpicc_LDADD = libbase.la
mpicc_CPPFLAGS = $(AM_CPPFLAGS) \
    -DBUILD_CC='"$(CC)"' -DBUILD_CXX='"$(CXX)"' -DBUILD_SANITIZE='"$(SANITIZE)"' \
    -DTO_INCLUDE="\"$(BIN_TO_INCLUDE)\"" -DTO_LIB="\"$(BIN_TO_LIB)\""

INSTALL_HOOKS += install-mpicxx
UNINSTALL_HOOKS += uninstall-mpicxx
install-mpicxx:
	ln -sf mpicc '$(DESTDIR)$(bindir)/mpicxx'
	ln -sf mpicc '$(DESTDIR)$(bindir)/mpic++'
uninstall-mpicxx:
	rm -f '$(DESTDIR)$(bindir)/mpicxx' '$(DESTDIR)$(bindir)/mpic++'

# The library is named by its file, lest libtool write the prefix into the program.
bin_PROGRAMS += plait
plait_SOURCES = src/tools/plait.c src/tools/plait.h \
    src/tools/bench.c src/tools/explain.c src/tools/info.c src/tools/topo.c src/tools/tune.c \
    src/tools/status.c src/tools/with_nccl.c src/tools/allocation.c src/tools/allocation.h \
    src/tools/chart.c src/tools/chart.h src/tools/device.h \
    src/tools/machines.c src/tools/machines.h \
    src/tools/options.c src/tools/options.h \
    src/tools/output.c src/tools/output.h \
    src/tools/report.c src/tools/report.h src/tools/timing.h \
    src/tools/trial.c src/tools/trial.h
plait_SOURCES += src/tools/doctor/doctor.c src/tools/doctor/parts.h src/tools/doctor/child.c \
    src/tools/doctor/gpus.c src/tools/doctor/network.c src/tools/doctor/notes.c \
    src/tools/doctor/report.c src/tools/doctor/settings.c src/tools/doctor/traffic.c
if HAVE_CUDA
plait_SOURCES += src/tools/doctor/peers.c
endif
plait_CPPFLAGS = $(AM_CPPFLAGS) -DTO_LIB="\"$(BIN_TO_LIB)\"" -DBUILD_SANITIZE='"$(SANITIZE)"'
# From libcore it takes a copy of the model and the topology, and the doctor one of the start-up.
plait_LDADD = libcore.la .libs/libmpi_abi.so -ldl
plait_DEPENDENCIES = libcore.la libmpi_abi.la
plait_LDFLAGS = $(AM_LDFLAGS) $(NO_LTO) \
    -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN'/"$(BIN_TO_LIB)"
