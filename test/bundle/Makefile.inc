if HAVE_CUDA
check_PROGRAMS += test/bundle/versus-nccl
test_bundle_versus_nccl_SOURCES = test/bundle/versus-nccl.c
test_bundle_versus_nccl_LDADD = libmpi_abi.la -ldl
test_bundle_versus_nccl_LDFLAGS = $(TEST_LINK)
endif
