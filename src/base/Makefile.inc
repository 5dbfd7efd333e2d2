libbase_la_SOURCES += \
    src/base/clock.h src/base/compiler.h src/base/list.h src/base/trace.h \
    src/base/callers.c src/base/callers.h \
    src/base/copy.c src/base/copy.h \
    src/base/format.c src/base/format.h \
    src/base/exits.c src/base/exits.h \
    src/base/handle.c src/base/handle.h \
    src/base/lock.c src/base/lock.h \
    src/base/log.c src/base/log.h \
    src/base/memory.c src/base/memory.h \
    src/base/param.c src/base/param.h src/base/params/all.def src/base/params/coll.def \
    src/base/params/core.def src/base/params/gpu.def src/base/params/net.def \
    src/base/params/model.def src/base/tuning.c src/base/tuning.h \
    src/base/shortage.c src/base/shortage.h \
    src/base/socket.c src/base/socket.h \
    src/base/status.c src/base/status.h \
    src/base/strays.c src/base/strays.h \
    src/base/sysfile.c src/base/sysfile.h \
    src/base/text.c src/base/text.h \
    src/base/thread.c src/base/thread.h
