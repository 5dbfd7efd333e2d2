noinst_LTLIBRARIES += libtopo.la
libtopo_la_SOURCES = src/topo/binding.c src/topo/binding.h src/topo/cpus.c src/topo/cpus.h \
    src/topo/survey.c src/topo/survey.h
libcore_la_LIBADD += libtopo.la
# NVML needs no toolkit, and mpirun asks it too.
libtopo_la_SOURCES += \
    src/gpu/nvml.c src/gpu/nvml.h \
    src/topo/devices.c src/topo/devices.h \
    src/topo/paths.c src/topo/paths.h
