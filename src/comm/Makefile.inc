libcore_la_SOURCES += \
    src/comm/agree.c src/comm/agree.h \
    src/comm/comm.c src/comm/comm.h \
    src/comm/create.h src/comm/dup.c src/comm/introduce.c src/comm/introduce.h src/comm/names.c src/comm/names.h \
    src/comm/children.c src/comm/children.h src/comm/spawn.c src/comm/spawn.h src/comm/join.c src/comm/split.c src/comm/subgroup.c \
    src/comm/consensus.c src/comm/consensus.h src/comm/recovery.c src/comm/recovery.h \
    src/comm/dims.c src/comm/dims.h \
    src/comm/group.c src/comm/group.h src/comm/pairs.h \
    src/comm/hardware.c src/comm/hardware.h \
    src/comm/hints.c src/comm/hints.h \
    src/comm/topology.c src/comm/topology.h src/comm/graph.c src/comm/grid.c

src/comm/children.lo: private AM_CPPFLAGS += \
    -DLIB_TO_BIN="\"$$(realpath -ms --relative-to='$(libdir)' '$(bindir)')\""
