# One Makefile for the whole tree. Each folder adds to the lists below in its Makefile.inc.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -Isrc -Iinclude -I$(srcdir)/include -I$(srcdir)/test \
    $(FABRIC_CFLAGS) $(PMIX_CFLAGS:-I%=-isystem %) $(HWLOC_CFLAGS) $(EVENT_CFLAGS) $(CUDA_CFLAGS)
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
# No contraction: a fused multiply-add would make a reduction's bits depend on the processor.
AM_CFLAGS = -std=c17 -pthread -fvisibility=hidden -fno-plt -ffp-contract=off $(WARNINGS) $(SANITIZE)
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
include_HEADERS =
nodist_include_HEADERS =
BUILT_SOURCES =
CLEANFILES =
# No file needs to be listed here: see dist-hook in share/Makefile.inc.
EXTRA_DIST =
INSTALL_HOOKS =
UNINSTALL_HOOKS =

# libbase is what the launcher shares with the ranks. libcore is the runtime below the MPI entry
# points; unit tests link it directly.
noinst_LTLIBRARIES = libbase.la libcore.la
libbase_la_SOURCES =
libcore_la_SOURCES =
nodist_libcore_la_SOURCES =
libcore_la_LIBADD = libbase.la $(PMIX_LIBS) $(HWLOC_LIBS) -ldl -lm

# The runtime as installed. It exports only names that begin with plait_.
lib_LTLIBRARIES = libplait.la
libplait_la_SOURCES =
nodist_libplait_la_SOURCES =
libplait_la_LIBADD = libcore.la
# It is never unloaded, since it handles signals.
libplait_la_LDFLAGS = $(AM_LDFLAGS) $(if $(LTO),-flto=auto) -avoid-version -Wl,-z,defs,-z,nodelete

# The files on the path of a short message are optimised together: see HOT in src/mpi/generate.py.
HOT_OBJECTS = $(addsuffix .lo,$(addprefix src/,mpi/wrappers mpi/p2p/send mpi/p2p/receive \
    mpi/p2p/completion mpi/coll/move mpi/coll/reduce coll/coll coll/direct/direct coll/direct/circle \
    pml/send pml/receive pml/request pml/progress pml/pml btl/shm/shm mpi/rma/access mpi/rma/epochs))
$(HOT_OBJECTS): private AM_CFLAGS += $(LTO)
NO_LTO = $(if $(LTO),-Xcompiler -fno-lto)

include src/base/Makefile.inc
include src/record/Makefile.inc
include src/gpu/Makefile.inc
include src/topo/Makefile.inc
include src/boot/Makefile.inc
include src/datatype/Makefile.inc
include src/btl/Makefile.inc
include src/btl/ofi/Makefile.inc
include src/launcher/Makefile.inc
include src/sentry/Makefile.inc
include src/pml/Makefile.inc
include src/coll/Makefile.inc
include src/coll/direct/Makefile.inc
include src/coll/cuda/Makefile.inc
include src/meet/Makefile.inc
include src/profile/Makefile.inc
include src/comm/Makefile.inc
include src/io/Makefile.inc
include src/rma/Makefile.inc
include src/mpi/Makefile.inc
include src/nccl/Makefile.inc
include src/mpich/Makefile.inc
include src/tools/Makefile.inc
include share/Makefile.inc
include examples/Makefile.inc
include test/Makefile.inc

install-exec-hook: $(INSTALL_HOOKS)
uninstall-hook: $(UNINSTALL_HOOKS)
