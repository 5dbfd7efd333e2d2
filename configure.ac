AC_INIT([Plait], [0.1.0], [], [plait])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static pic-only])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])
AC_PATH_PROG([PYTHON], [python3])
AS_IF([test -z "$PYTHON"], [AC_MSG_ERROR([python3 is needed to generate the MPI bindings])])

AC_DEFUN([PLAIT_NEED], [PKG_CHECK_MODULES([$1], [$2], [],
  [AC_MSG_ERROR([$2 was not found. On Debian or Ubuntu, run tools/install-deps.])])])
PKG_PROG_PKG_CONFIG
PLAIT_NEED([FABRIC], [libfabric >= 1.17])
PLAIT_NEED([PMIX], [pmix >= 4.2])
PLAIT_NEED([HWLOC], [hwloc >= 2.4])
PLAIT_NEED([EVENT], [libevent_core libevent_pthreads])
PKG_CHECK_MODULES([CHECK], [check], [unit_tests=yes], [unit_tests="no (Check was not found)"])
AM_CONDITIONAL([HAVE_CHECK], [test "$unit_tests" = yes])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR],
  [the CUDA Toolkit; by default, the one whose nvcc is found])], [], [with_cuda=auto])
AS_CASE([$with_cuda],
  [no], [NVCC= cuda="no (--without-cuda)"],
  [auto|yes], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])
               cuda="no (nvcc was not found): device buffers, the kernels and their tests are off"],
  [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])
AS_IF([test -n "$NVCC"],
  [cuda_home=$(dirname "$(dirname "$NVCC")")
   AS_IF([test "$cuda_home" != /usr], [CUDA_CFLAGS="-isystem $cuda_home/include"])
   cuda="yes ($NVCC)"
   AC_DEFINE([HAVE_CUDA], [1], [The CUDA Toolkit was found.])],
  [test "$with_cuda" != auto && test "$with_cuda" != no],
  [AC_MSG_ERROR([--with-cuda was given, but nvcc was not found])])
AC_SUBST([CUDA_CFLAGS])
AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizer], [AS_HELP_STRING([--enable-sanitizer=LIST],
  [build with -fsanitize=LIST, such as address,undefined or thread])], [], [enable_sanitizer=no])
AS_IF([test "$enable_sanitizer" != no],
  [SANITIZE="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZE])

# Objects that also hold machine code work with any archiver and linker.
AC_MSG_CHECKING([whether the compiler optimises at link time])
saved_CFLAGS=$CFLAGS LTO="-flto -ffat-lto-objects"
CFLAGS="$CFLAGS $LTO -Werror"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#ifdef __clang__
#error only GCC flattens across files
#endif]])], [], [LTO=])
CFLAGS=$saved_CFLAGS
AS_IF([test -n "$SANITIZE"], [LTO=])
AC_MSG_RESULT([${LTO:-no}])
AC_SUBST([LTO])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([

  Plait $PACKAGE_VERSION
    prefix      $prefix
    libfabric   $($PKG_CONFIG --modversion libfabric)
    PMIx        $($PKG_CONFIG --modversion pmix)
    hwloc       $($PKG_CONFIG --modversion hwloc)
    CUDA        $cuda
    unit tests  $unit_tests
    sanitizer   $enable_sanitizer
])
