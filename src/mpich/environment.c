/* Starting and failing, the ABI's variables, and strings for which MPICH has less room. */
#include <dlfcn.h>
#include <stdio.h>

#include "mpich/entry.h"

/* MPICH's programs read these constants at run time, so they can be ours. */
EXPORT int *const mpich_unweighted __asm__("MPI_UNWEIGHTED") = MPI_UNWEIGHTED;
EXPORT int *const mpich_weights_empty __asm__("MPI_WEIGHTS_EMPTY") = MPI_WEIGHTS_EMPTY;
EXPORT void *const mpich_all_handles __asm__("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;

int mpich_raise(const char *call, int class, const char *message)
{
    return mpich_error_out(plait_raise(call, class, message));
}

void mpich_die(const char *message)
{
    fprintf(stderr, "plait: %s\n", message);
    plait_MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *mpich_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        mpich_die("out of memory for translating MPICH's handles");
    return memory;
}

static bool is_loaded(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        dlclose(library);
    return library;
}

/* Being preloaded, we also get the calls of a program that was built for another ABI. */
static int check_program(const char *call)
{
    if (is_loaded("libmpi_abi.so.1"))
        return mpich_raise(call, MPI_ERR_ABI,
                           "the program is built for the standard ABI, not for MPICH's. Run it "
                           "without --abi mpich");
    if (is_loaded("libmpi.so.40"))
        return mpich_raise(call, MPI_ERR_ABI,
                           "the program is built for Open MPI, not for MPICH. Build it again with "
                           "Plait's mpicc");
    return MPICH_SUCCESS;
}

ENTRY(int, MPI_Init, int *argc, char ***argv)
{
    int code = check_program("MPI_Init");
    return code ? code : mpich_error_out(plait_MPI_Init(argc, argv));
}

ENTRY(int, MPI_Init_thread, int *argc, char ***argv, int required, int *provided)
{
    int code = check_program("MPI_Init_thread");
    if (code)
        return code;
    code =
        plait_MPI_Init_thread(argc, argv, mpich_value_in(&mpich_threads_set, required), provided);
    if (code == MPI_SUCCESS)
        *provided = mpich_value_out(&mpich_threads_set, *provided);
    return mpich_error_out(code);
}

/* The standard's answer for a library with another ABI. mpi4py chooses its module by it. */
ENTRY(int, MPI_Abi_get_version, int *major, int *minor)
{
    int code = plait_MPI_Abi_get_version(major, minor);
    if (code == MPI_SUCCESS)
        *major = *minor = -1;
    return mpich_error_out(code);
}

ENTRY(int, MPI_Get_processor_name, char *name, int *length)
{
    char whole[MPI_MAX_PROCESSOR_NAME];
    int code = plait_MPI_Get_processor_name(name ? whole : NULL, length);
    if (code == MPI_SUCCESS)
        *length =
            snprintf(name, MPICH_MAX_PROCESSOR_NAME, "%.*s", MPICH_MAX_PROCESSOR_NAME - 1, whole);
    return mpich_error_out(code);
}

int mpich_port_out(const char *call, char *theirs, const char *ours)
{
    size_t length = strlen(ours);
    if (length >= MPICH_MAX_PORT_NAME)
        return plait_raise(call, MPI_ERR_PORT,
                           "the port's name is longer than MPICH's MPI_MAX_PORT_NAME allows");
    memcpy(theirs, ours, length + 1);
    return MPI_SUCCESS;
}

/* MPICH's questions about GPUs. */
ENTRY(int, MPIX_Query_hip_support, void)
{
    return false;
}

ENTRY(int, MPIX_Query_ze_support, void)
{
    return false;
}

ENTRY(int, MPIX_GPU_query_support, int maker, int *is_supported)
{
    enum { CUDA = 0 };
    if (!is_supported)
        return mpich_raise("MPIX_GPU_query_support", MPI_ERR_ARG, "`is_supported` is NULL");
    *is_supported = maker == CUDA && plait_MPIX_Query_cuda_support();
    return MPICH_SUCCESS;
}

/* MPICH's library of C++ bindings imports these, and is linked to most C++ programs. */
MISSING(MPII_Errhandler_set_cxx)
MISSING(MPII_Keyval_set_proxy)
MISSING(MPII_Op_set_cxx)
MISSING(MPIX_Comm_create_errhandler_x)
MISSING(MPIX_File_create_errhandler_x)
MISSING(MPIX_Op_create_x)
MISSING(MPIX_Win_create_errhandler_x)
