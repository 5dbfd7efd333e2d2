libplait_la_SOURCES += \
    src/mpi/io/access.c \
    src/mpi/io/datarep.c \
    src/mpi/io/file.c \
    src/mpi/io/stored.c src/mpi/io/stored.h
