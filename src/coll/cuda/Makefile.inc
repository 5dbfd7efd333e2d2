KERNEL_FILES = src/coll/cuda/kernel.cu src/coll/cuda/kernel.h \
    src/coll/cuda/arithmetic.cuh src/coll/cuda/signals.cuh src/coll/cuda/transfer.cuh
EXTRA_DIST += $(KERNEL_FILES)

if HAVE_CUDA
libcore_la_SOURCES += \
    src/coll/cuda/ballot.c src/coll/cuda/ballot.h \
    src/coll/cuda/executor.c \
    src/coll/cuda/program.c src/coll/cuda/program.h \
    src/coll/cuda/connect.c src/coll/cuda/launch.c src/coll/cuda/station.h \
    src/coll/cuda/link.c src/coll/cuda/link.h \
    src/coll/cuda/proxy.c src/coll/cuda/proxy.h \
    src/coll/cuda/survey.c src/coll/cuda/survey.h
CLEANFILES += src/coll/cuda/kernel.fatbin

# All machine code is made from one PTX text, which ships too: newer GPUs compile it, and the
# simulator runs it. No contraction, as on the host.
src/coll/cuda/kernel.fatbin: $(KERNEL_FILES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	code=$$($(NVCC) --list-gpu-code | grep -Ex 'sm_(80|90|100)' | tr '\n' ,) && \
	$(NVCC) -std=c++17 -I$(srcdir)/src -fmad=false --no-compress -Xptxas -warn-spills \
	    $(if $(WERROR),-Werror all-warnings) -arch=compute_80 -code=$${code}compute_80 \
	    -fatbin -o $@ $(srcdir)/src/coll/cuda/kernel.cu

$(addprefix src/coll/cuda/,program.lo): src/coll/cuda/kernel.fatbin
endif
