libcore_la_SOURCES += \
    src/datatype/buffer.c src/datatype/buffer.h src/datatype/walk.c \
    src/datatype/construct.c src/datatype/construct.h \
    src/datatype/datatype.c src/datatype/datatype.h src/datatype/element.h \
    src/datatype/external.c src/datatype/external.h \
    src/datatype/kernel.h src/datatype/kernel_template.h src/datatype/kernel_scalar.c \
    src/datatype/kernel_portable.c src/datatype/kernel_avx2.c src/datatype/kernel_avx512.c \
    src/datatype/layout.c src/datatype/layout.h \
    src/datatype/op.c src/datatype/op.h \
    src/datatype/predefined.c src/datatype/predefined.def
libcore_la_SOURCES += src/datatype/device.h
if HAVE_CUDA
libcore_la_SOURCES += src/datatype/device.c
endif
