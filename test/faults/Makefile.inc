check_PROGRAMS += test/faults/workload
test_faults_workload_SOURCES = test/faults/workload.c
test_faults_workload_LDADD = libmpi_abi.la -ldl
test_faults_workload_LDFLAGS = $(TEST_LINK)
if HAVE_CUDA
test_faults_workload_SOURCES += test/gpu/device.c test/gpu/device.h
endif
