libcore_la_SOURCES += \
    src/rma/access.c src/rma/access.h \
    src/rma/area.c src/rma/area.h \
    src/rma/combine.c src/rma/combine.h \
    src/rma/command.h \
    src/rma/epoch.c src/rma/epoch.h \
    src/rma/hints.c src/rma/hints.h \
    src/rma/locks.c src/rma/locks.h \
    src/rma/origin.c src/rma/origin.h \
    src/rma/regions.c src/rma/regions.h \
    src/rma/service.c src/rma/service.h \
    src/rma/shape.c src/rma/shape.h \
    src/rma/window.c src/rma/window.h
