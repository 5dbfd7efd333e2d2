if HAVE_CUDA
# NVIDIA's header comes first, if the toolkit has it.
NCCL_USER_FLAGS = $(AM_CPPFLAGS) -idirafter $(srcdir)/include/plait
check_PROGRAMS += test/nccl/scenes
test_nccl_scenes_SOURCES = test/nccl/scenes.c test/nccl/ranks.c test/nccl/ranks.h \
    test/nccl/troubles.c $(GPU_TEST_FILES)
test_nccl_scenes_CPPFLAGS = $(NCCL_USER_FLAGS)
test_nccl_scenes_LDADD = libnccl.la libmpi_abi.la -ldl -lm
test_nccl_scenes_LDFLAGS = $(TEST_LINK)
endif
