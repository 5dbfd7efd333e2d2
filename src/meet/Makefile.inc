libcore_la_SOURCES += \
    src/meet/meet.h src/meet/parts.h \
    src/meet/address.c src/meet/address.h \
    src/meet/door.c src/meet/door.h \
    src/meet/attend.c src/meet/host.c src/meet/lifeline.c src/meet/port.c src/meet/port.h src/meet/start.c
