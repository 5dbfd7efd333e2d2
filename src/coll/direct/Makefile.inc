libcore_la_SOURCES += \
    src/coll/direct/circle.c src/coll/direct/circle.h \
    src/coll/direct/direct.c src/coll/direct/direct.h
