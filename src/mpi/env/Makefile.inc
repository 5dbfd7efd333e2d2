libplait_la_SOURCES += \
    src/mpi/env/abi.c \
    src/mpi/env/attributes.c \
    src/mpi/env/errors.c \
    src/mpi/env/info.c \
    src/mpi/env/inquiry.c \
    src/mpi/env/invocation.c src/mpi/env/invocation.h \
    src/mpi/env/lifetime.c src/mpi/env/lifetime.h src/mpi/env/sessions.c \
    src/mpi/env/memory.c
