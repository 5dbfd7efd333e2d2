libcore_la_SOURCES += \
    src/btl/btl.h src/btl/self.c \
    src/btl/choice.c src/btl/choice.h \
    src/btl/links.c src/btl/links.h \
    src/btl/shm/bell.h \
    src/btl/shm/distance.c src/btl/shm/distance.h \
    src/btl/shm/pair.c src/btl/shm/pair.h \
    src/btl/shm/handover.c src/btl/shm/handover.h \
    src/btl/shm/remote.c src/btl/shm/remote.h \
    src/btl/shm/ring.h \
    src/btl/shm/segment.c src/btl/shm/segment.h \
    src/btl/shm/shared.c src/btl/shm/shared.h \
    src/btl/shm/shm.c src/btl/shm/shm.h \
    src/btl/shm/single_copy.c src/btl/shm/single_copy.h
