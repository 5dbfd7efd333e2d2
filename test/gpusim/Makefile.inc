# The stand-ins are never installed; -rpath only makes libtool build a shared library.
if HAVE_CUDA
STAND_IN_LINK = $(AM_LDFLAGS) -rpath /nowhere -Wl,-z,nodelete -Wl,-Bsymbolic
noinst_LTLIBRARIES += test/gpusim/libcuda.la test/gpusim/libcudart.la test/gpusim/libnvidia-ml.la
test_gpusim_libcuda_la_SOURCES = \
    test/gpusim/hardware.h test/gpusim/sim.h test/gpusim/stream.h test/gpusim/versions.h \
    test/gpusim/capture.c test/gpusim/context.c test/gpusim/copy.c test/gpusim/event.c \
    test/gpusim/graph.c test/gpusim/hardware.c test/gpusim/ipc.c test/gpusim/lookup.c \
    test/gpusim/machine.c test/gpusim/memory.c test/gpusim/missing.c test/gpusim/module.c \
    test/gpusim/nic.c test/gpusim/nic.h \
    test/gpusim/pointer.c test/gpusim/stream.c test/gpusim/traffic.c test/gpusim/value.c \
    test/gpusim/ptx/instruction.h test/gpusim/ptx/parser.h test/gpusim/ptx/ptx.h \
    test/gpusim/ptx/thread.h \
    test/gpusim/ptx/access.c test/gpusim/ptx/decode.c test/gpusim/ptx/execute.c \
    test/gpusim/ptx/grid.c test/gpusim/ptx/held.c test/gpusim/ptx/lexer.c \
    test/gpusim/ptx/parse.c test/gpusim/ptx/races.c \
    test/gpusim/ptx/real.c test/gpusim/ptx/registers.c
test_gpusim_libcuda_la_LIBADD = -lm
test_gpusim_libcuda_la_LDFLAGS = $(STAND_IN_LINK) -version-number 1
# The interpreter checks a kernel's accesses itself, and under ASan would take most of a test's time.
$(addprefix test/gpusim/ptx/,access.lo execute.lo grid.lo held.lo real.lo): \
    private CFLAGS += $(if $(findstring =address,$(SANITIZE)),-O2 -fno-sanitize=all)
test_gpusim_libnvidia_ml_la_SOURCES = test/gpusim/nvml.c test/gpusim/hardware.c
test_gpusim_libnvidia_ml_la_LDFLAGS = $(STAND_IN_LINK) -version-number 1

# The real one's symbols have its name as their version, and its name has the toolkit's.
test_gpusim_libcudart_la_SOURCES = test/gpusim/runtime.c
test_gpusim_libcudart_la_LIBADD = test/gpusim/libcuda.la
test_gpusim_libcudart_la_LDFLAGS = $(STAND_IN_LINK) -Wl,--default-symver \
    -version-number $$($(NVCC) --version | sed -En 's/.*release ([0-9]+).*/\1/p')

# Every entry point and error that this toolkit's cuda.h has.
CLEANFILES += test/gpusim/names.def
test/gpusim/names.def:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '#include <cuda.h>' | \
	$(CC) $(CUDA_CFLAGS) -D__CUDA_API_VERSION_INTERNAL -E -P - >$@.i && \
	sed -En -e 's/.*CUresult +(cu[A-Za-z0-9_]+) *\(.*/FUNCTION(\1)/p' \
	    -e 's/^ *(CUDA_(SUCCESS|ERROR_[A-Z0-9_]+)) *=.*/RESULT(\1)/p' $@.i | sort -u >$@ && rm $@.i

$(addprefix test/gpusim/,lookup.lo missing.lo): test/gpusim/names.def

# Linked as any program for the driver is, and without a path to the simulator.
if HAVE_CHECK
check_PROGRAMS += test/gpusim/checks/checks
test_gpusim_checks_checks_SOURCES = \
    test/gpusim/checks/checks.h test/gpusim/checks/driver.c test/gpusim/checks/graphs.c \
    test/gpusim/checks/kernels.c
test_gpusim_checks_checks_LDADD = test/libunit.la libbase.la $(CHECK_LIBS)
test_gpusim_checks_checks_LDFLAGS = $(TEST_LINK) \
    -Wl,--push-state,--no-as-needed,test/gpusim/.libs/libcuda.so,--pop-state
EXTRA_test_gpusim_checks_checks_DEPENDENCIES = test/gpusim/libcuda.la
endif
endif
