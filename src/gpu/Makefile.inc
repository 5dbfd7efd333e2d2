libcore_la_SOURCES += src/gpu/memory.h src/gpu/watch.c src/gpu/watch.h
if HAVE_CUDA
libcore_la_SOURCES += \
    src/gpu/context.c src/gpu/context.h \
    src/gpu/driver.c src/gpu/driver.h \
    src/gpu/memory.c
else
libcore_la_SOURCES += src/gpu/absent.c
endif
