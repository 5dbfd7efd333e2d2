KERNEL_FILES = src/coll/cuda/kernel.cu src/coll/cuda/kernel.h \
    src/coll/cuda/arithmetic.cuh src/coll/cuda/ragged.cuh src/coll/cuda/signals.cuh \
    src/coll/cuda/transfer.cuh
libcore_la_SOURCES += src/coll/cuda/queue.h

if HAVE_CUDA
libcore_la_SOURCES += \
    src/coll/cuda/ballot.c src/coll/cuda/ballot.h \
    src/coll/cuda/executor.c \
    src/coll/cuda/program.c src/coll/cuda/program.h \
    src/coll/cuda/connect.c src/coll/cuda/flight.c src/coll/cuda/station.h \
    src/coll/cuda/intent.c src/coll/cuda/intent.h \
    src/coll/cuda/streams/claims.c \
    src/coll/cuda/streams/courier.c src/coll/cuda/streams/errand.c src/coll/cuda/streams/parts.h \
    src/coll/cuda/streams/queue.c src/coll/cuda/streams/submit.c src/coll/cuda/streams/trip.c \
    src/coll/cuda/link.c src/coll/cuda/link.h \
    src/coll/cuda/proxy.c src/coll/cuda/proxy.h \
    src/coll/cuda/survey.c src/coll/cuda/survey.h
CLEANFILES += src/coll/cuda/kernel.fatbin

src/coll/cuda/kernel.fatbin: $(KERNEL_FILES)
	$(MAKE_FATBIN)
$(addprefix src/coll/cuda/,program.lo): src/coll/cuda/kernel.fatbin
endif
