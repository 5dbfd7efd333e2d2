if HAVE_CUDA
GPU_TEST_FILES = test/gpu/device.c test/gpu/device.h test/gpu/model.c test/gpu/model.h

check_PROGRAMS += test/gpu/calls test/gpu/resident
test_gpu_calls_SOURCES = \
    test/gpu/allreduce.c test/gpu/calls.c test/gpu/calls.h test/gpu/collectives.c \
    test/gpu/files.c test/gpu/messages.c test/gpu/staged.c test/gpu/streams.c test/gpu/survival.c \
    test/gpu/windows.c test/survival/survivors.c $(GPU_TEST_FILES)
test_gpu_calls_LDADD = $(MPI_TEST_LIBS) -ldl
test_gpu_calls_LDFLAGS = $(TEST_LINK)
test_gpu_resident_SOURCES = test/gpu/resident.c $(GPU_TEST_FILES)
test_gpu_resident_LDADD = libcore.la
test_gpu_resident_LDFLAGS = $(TEST_LINK)

check_LTLIBRARIES += test/gpu/libgpufabric.la
test_gpu_libgpufabric_la_SOURCES = test/gpu/fabric.c
test_gpu_libgpufabric_la_LIBADD = -ldl
test_gpu_libgpufabric_la_LDFLAGS = $(STAND_IN_LINK) -avoid-version

if HAVE_CHECK
check_PROGRAMS += test/gpu/watch
test_gpu_watch_SOURCES = test/gpu/watch.c test/gpu/device.c test/gpu/device.h
test_gpu_watch_LDADD = $(UNIT_LIBS)
test_gpu_watch_LDFLAGS = $(TEST_LINK)
endif
endif
