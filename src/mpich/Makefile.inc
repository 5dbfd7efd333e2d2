MPICH_BY_HAND = src/mpich/callbacks.c src/mpich/datatypes.c src/mpich/environment.c \
    src/mpich/removed.c
MPICH_GENERATOR = src/mpich/translate.py src/mpich/constants.tsv
MPICH_GENERATED = src/mpich/constants.h src/mpich/constants.c src/mpich/entries.c \
    src/mpich/fortran.def
BUILT_SOURCES += $(MPICH_GENERATED)
CLEANFILES += $(MPICH_GENERATED) src/mpich/generated.stamp

src/mpich/generated.stamp: src/mpi/generated.stamp $(MPICH_GENERATOR) $(MPICH_BY_HAND)
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/src/mpich/translate.py src/mpi/wrappers.h $(filter %.c,$^)
	@touch $@
$(MPICH_GENERATED): src/mpich/generated.stamp
	@:
$(libmpi_la_OBJECTS) $(libmpifort_la_OBJECTS): | $(MPICH_GENERATED)

# Off the loader's path, where they would hide a real MPICH. src/launcher/abi.c lists them too.
mpichexecdir = $(libdir)/plait/mpich
mpichexec_LTLIBRARIES = libmpi.la libmpich.la libmpifort.la libmpichfort.la

# As for libmpi_abi, libtool is not told of the libraries that these need.
MPICH_LINK = -version-info 12 -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN:$$ORIGIN/../..' -Wl,-z,defs

libmpi_la_SOURCES = $(MPICH_BY_HAND) src/mpich/entry.h \
    src/mpich/arrays.c src/mpich/arrays.h \
    src/mpich/datarep.c src/mpich/datarep.h \
    src/mpich/handles.c src/mpich/handles.h \
    src/mpich/status.c src/mpich/status.h \
    src/mpich/values.c src/mpich/values.h
nodist_libmpi_la_SOURCES = src/mpich/constants.c src/mpich/entries.c
libmpi_la_LIBADD = -ldl
libmpi_la_LDFLAGS = $(MPICH_LINK) -Wl,.libs/libplait.so -Wl,-z,nodelete
EXTRA_libmpi_la_DEPENDENCIES = libplait.la

libmpich_la_SOURCES = src/mpich/debian.c
libmpich_la_LDFLAGS = $(MPICH_LINK) -Wl,--no-as-needed,.libs/libmpi.so
EXTRA_libmpich_la_DEPENDENCIES = libmpi.la

libmpifort_la_SOURCES = src/mpich/fortran.c
libmpifort_la_LDFLAGS = -version-info 12
libmpichfort_la_SOURCES = src/mpich/fortran.c
libmpichfort_la_LDFLAGS = -version-info 12
