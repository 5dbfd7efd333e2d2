libplait_la_SOURCES += \
    src/mpi/datatype/array.c \
    src/mpi/datatype/construct.c \
    src/mpi/datatype/datatype.c \
    src/mpi/datatype/op.c \
    src/mpi/datatype/pack.c \
    src/mpi/datatype/predefined.c src/mpi/datatype/predefined.h \
    src/mpi/datatype/recipe.c src/mpi/datatype/recipe.h
