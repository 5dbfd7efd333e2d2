if HAVE_CUDA
NCCL_SOURCES = src/nccl/calls.c src/nccl/comm.c src/nccl/comm.h src/nccl/create.c \
    src/nccl/entry.c src/nccl/entry.h src/nccl/group.c src/nccl/group.h src/nccl/memory.c \
    src/nccl/settings.c src/nccl/settings.h src/nccl/watch.c src/nccl/watch.h
libplait_la_SOURCES += $(NCCL_SOURCES)
nodist_libplait_la_SOURCES += src/nccl/wrappers.c

NCCL_GENERATED = src/nccl/bodies.h src/nccl/wrappers.c src/nccl/face.c
BUILT_SOURCES += $(NCCL_GENERATED)
CLEANFILES += $(NCCL_GENERATED) src/nccl/generated.stamp
src/nccl/generated.stamp: src/nccl/wrap.py include/plait/nccl.h
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/src/nccl/wrap.py
	@touch $@
$(NCCL_GENERATED): src/nccl/generated.stamp
	@:
$(libplait_la_OBJECTS) $(libnccl_la_OBJECTS): | $(NCCL_GENERATED)

# Both in folders of their own, so that they never hide NVIDIA's.
ncclincludedir = $(includedir)/plait
ncclinclude_HEADERS = include/plait/nccl.h
nccldir = $(libdir)/plait/nccl
nccl_LTLIBRARIES = libnccl.la
nodist_libnccl_la_SOURCES = src/nccl/face.c
libnccl_la_LDFLAGS = -version-info 2 -Wl,.libs/libplait.so \
    -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN/../..:$$ORIGIN' -Wl,-z,defs
EXTRA_libnccl_la_DEPENDENCIES = libplait.la
endif
