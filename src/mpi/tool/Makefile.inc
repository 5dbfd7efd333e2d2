libplait_la_SOURCES += \
    src/mpi/tool/categories.c \
    src/mpi/tool/controls.c \
    src/mpi/tool/counters.c src/mpi/tool/counters.h \
    src/mpi/tool/enums.c src/mpi/tool/enums.h \
    src/mpi/tool/events.c src/mpi/tool/events.h \
    src/mpi/tool/gauges.c \
    src/mpi/tool/listeners.c \
    src/mpi/tool/tool.c src/mpi/tool/tool.h \
    src/mpi/tool/watch.c src/mpi/tool/watch.h
