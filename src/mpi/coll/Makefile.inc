libplait_la_SOURCES += \
    src/mpi/coll/call.c src/mpi/coll/call.h \
    src/mpi/coll/move.c src/mpi/coll/neighbor.c src/mpi/coll/reduce.c
