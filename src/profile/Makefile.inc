libcore_la_SOURCES += \
    src/profile/clocks.c src/profile/clocks.h \
    src/profile/delays.c src/profile/delays.h \
    src/profile/profile.c src/profile/profile.h \
    src/profile/table.c src/profile/table.h \
    src/profile/talk.h \
    src/profile/timeline.c src/profile/timeline.h \
    src/profile/totals.c src/profile/totals.h \
    src/profile/visits.c src/profile/visits.h
