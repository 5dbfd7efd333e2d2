# In libbase, since mpirun reads records too.
libbase_la_SOURCES += \
    src/record/calls.c src/record/calls.h \
    src/record/record.c src/record/record.h
