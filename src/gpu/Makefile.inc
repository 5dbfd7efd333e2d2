libcore_la_SOURCES += src/gpu/memory.h src/gpu/probe.c src/gpu/probe.h src/gpu/watch.c src/gpu/watch.h
if HAVE_CUDA
libcore_la_SOURCES += \
    src/gpu/context.c src/gpu/context.h \
    src/gpu/driver.c src/gpu/driver.h \
    src/gpu/ipc.c src/gpu/ipc.h \
    src/gpu/kit.c src/gpu/kit.h src/gpu/pack.h \
    src/gpu/memory.c \
    src/gpu/pinned.c src/gpu/pinned.h
CLEANFILES += src/gpu/pack.fatbin

# All machine code is made from one PTX text, which ships too: newer GPUs compile it, and the
# simulator runs it. No contraction, as on the host.
MAKE_FATBIN = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
    code=$$($(NVCC) --list-gpu-code | grep -Ex 'sm_(80|90|100)' | tr '\n' ,) && \
    $(NVCC) -std=c++17 -I$(srcdir)/src -fmad=false --no-compress -Xptxas -warn-spills \
    $(if $(WERROR),-Werror all-warnings) -arch=compute_80 -code=$${code}compute_80 -fatbin -o $@ $<

src/gpu/pack.fatbin: src/gpu/pack.cu src/gpu/pack.h
	$(MAKE_FATBIN)
$(addprefix src/gpu/,kit.lo): src/gpu/pack.fatbin
else
libcore_la_SOURCES += src/gpu/absent.c
endif
