libplait_la_SOURCES += \
    src/mpi/rma/access.c src/mpi/rma/checks.h src/mpi/rma/epochs.c src/mpi/rma/windows.c
