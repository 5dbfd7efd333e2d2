libcore_la_SOURCES += \
    src/pml/pml.c src/pml/pml.h src/pml/wire.h \
    src/pml/buffered.c src/pml/buffered.h \
    src/pml/compound.c src/pml/compound.h \
    src/pml/failure.c src/pml/failure.h \
    src/pml/farewell.c src/pml/farewell.h \
    src/pml/helper.c src/pml/helper.h \
    src/pml/match.c src/pml/match.h \
    src/pml/meter.c src/pml/meter.h \
    src/pml/partitioned.c src/pml/partitioned.h \
    src/pml/peer.c src/pml/peer.h \
    src/pml/persistent.c src/pml/persistent.h \
    src/pml/progress.c src/pml/progress.h \
    src/pml/matched.h src/pml/receive.c src/pml/receive.h src/pml/rendezvous.c \
    src/pml/request.c src/pml/request.h \
    src/pml/send.c src/pml/send.h \
    src/pml/team.c src/pml/team.h \
    src/pml/waits.c src/pml/waits.h
libcore_la_SOURCES += src/pml/passage.h src/pml/relay.h
if HAVE_CUDA
libcore_la_SOURCES += src/pml/passage.c src/pml/relay.c
endif
