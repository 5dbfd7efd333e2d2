libplait_la_SOURCES += \
    src/mpi/arguments.c src/mpi/arguments.h \
    src/mpi/enqueue.c src/mpi/enqueue.h \
    src/mpi/faces.c src/mpi/faces.h \
    src/mpi/handles.c src/mpi/handles.h \
    src/mpi/leaks.c src/mpi/leaks.h \
    src/mpi/raise.c src/mpi/raise.h \
    src/mpi/codes.c src/mpi/codes.h \
    src/mpi/outcome.h
libcore_la_SOURCES += \
    src/comm/attribute.c src/comm/attribute.h \
    src/comm/errhandler.c src/comm/errhandler.h \
    src/comm/info.c src/comm/info.h

include src/mpi/env/Makefile.inc
include src/mpi/p2p/Makefile.inc
include src/mpi/coll/Makefile.inc
include src/mpi/comm/Makefile.inc
include src/mpi/datatype/Makefile.inc
include src/mpi/tool/Makefile.inc
include src/mpi/io/Makefile.inc
include src/mpi/rma/Makefile.inc

MPI_GENERATOR = src/mpi/generate.py src/mpi/signatures.py src/mpi/functions.tsv \
    src/mpi/extensions.tsv include/mpi.h.in include/mpi-ext.h.in
MPI_GENERATED = include/mpi.h include/mpi-ext.h src/mpi/bodies.h src/mpi/wrappers.h \
    src/mpi/wrappers.c src/mpi/abi.c
EXTRA_DIST += $(MPI_GENERATOR)
BUILT_SOURCES += $(MPI_GENERATED)
CLEANFILES += $(MPI_GENERATED) src/mpi/generated.stamp
nodist_include_HEADERS += include/mpi.h include/mpi-ext.h
nodist_libplait_la_SOURCES += src/mpi/wrappers.c

src/mpi/generated.stamp: $(MPI_GENERATOR) $(filter src/mpi/%.c,$(libplait_la_SOURCES)) Makefile
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/src/mpi/generate.py --plait-version $(VERSION) \
	    $(if $(NVCC),--cuda) $(filter %.c,$^)
	@touch $@
$(MPI_GENERATED): src/mpi/generated.stamp
	@:
$(libplait_la_OBJECTS) $(libmpi_abi_la_OBJECTS): | $(MPI_GENERATED)

# The face finds libplait beside itself, built or installed. Libtool is not told of that library,
# since it would write the prefix into the face, and link it again at each installation.
lib_LTLIBRARIES += libmpi_abi.la
nodist_libmpi_abi_la_SOURCES = src/mpi/abi.c
libmpi_abi_la_LDFLAGS = -version-info 1 -Wl,.libs/libplait.so \
    -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN' -Wl,-z,defs
EXTRA_libmpi_abi_la_DEPENDENCIES = libplait.la
