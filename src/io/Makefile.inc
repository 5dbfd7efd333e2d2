libcore_la_SOURCES += \
    src/io/access.c src/io/access.h \
    src/io/accord.c src/io/accord.h \
    src/io/collective.c src/io/collective.h \
    src/io/datarep.c src/io/datarep.h \
    src/io/file.c src/io/file.h \
    src/io/hints.c src/io/hints.h \
    src/io/pointer.c src/io/pointer.h \
    src/io/rounds.c src/io/rounds.h \
    src/io/storage.c src/io/storage.h \
    src/io/view.c src/io/view.h \
    src/io/window.c src/io/window.h
