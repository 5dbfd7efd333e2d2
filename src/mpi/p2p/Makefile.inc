libplait_la_SOURCES += \
    src/mpi/p2p/buffers.c \
    src/mpi/p2p/completion.c \
    src/mpi/p2p/generalized.c src/mpi/p2p/generalized.h \
    src/mpi/p2p/lifetime.c src/mpi/p2p/lifetime.h \
    src/mpi/p2p/message.h \
    src/mpi/p2p/partitions.c \
    src/mpi/p2p/probe.c \
    src/mpi/p2p/receive.c \
    src/mpi/p2p/requests.c src/mpi/p2p/requests.h \
    src/mpi/p2p/send.c \
    src/mpi/p2p/status.c
