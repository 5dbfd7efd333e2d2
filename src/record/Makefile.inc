# In libbase, since mpirun reads records too.
libbase_la_SOURCES += \
    src/record/backtrace.c src/record/backtrace.h \
    src/record/calls.c src/record/calls.h \
    src/record/census.c src/record/census.h src/record/scan.c \
    src/record/crash.c src/record/crash.h \
    src/record/desk.c src/record/desk.h \
    src/record/record.c src/record/record.h \
    src/record/summary.c src/record/summary.h \
    src/record/verdict.c src/record/verdict.h
