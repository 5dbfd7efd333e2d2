check_PROGRAMS += test/profile/scenes
test_profile_scenes_SOURCES = test/profile/scenes.c
test_profile_scenes_LDADD = libmpi_abi.la
test_profile_scenes_LDFLAGS = $(TEST_LINK)
