libplait_la_SOURCES += \
    src/mpi/comm/checks.h \
    src/mpi/comm/comm.c src/mpi/comm/create.c src/mpi/comm/group.c \
    src/mpi/comm/graph.c src/mpi/comm/grid.c src/mpi/comm/processes.c src/mpi/comm/recovery.c \
    src/mpi/comm/predefined.c src/mpi/comm/predefined.h
