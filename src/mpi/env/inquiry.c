/* Questions about the library, the host and the time. */
#include "base/clock.h"
#include "boot/boot.h"
#include "comm/hardware.h"
#include "mpi/bodies.h"

enum status mpi_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return OK;
}

enum status mpi_get_library_version(char *version, int *resultlen)
{
    *resultlen = mpi_give_text(version, MPI_MAX_LIBRARY_VERSION_STRING, "Plait " PLAIT_VERSION);
    return OK;
}

enum status mpi_get_processor_name(char *name, int *resultlen)
{
    *resultlen = mpi_give_text(name, MPI_MAX_PROCESSOR_NAME, job.host);
    return OK;
}

enum status mpi_get_hw_resource_info(MPI_Info *hw_info)
{
    struct info *info = info_new();
    enum status status = hardware_describe(info);
    if (status == OK)
        *hw_info = mpi_info_handle(info);
    else
        info_free(info);
    return status;
}

double mpi_wtime(void)
{
    return (double)clock_now() / SECOND;
}

double mpi_wtick(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec / SECOND;
}

/* It exists for profilers to intercept; the standard has the library ignore it. */
enum status mpi_pcontrol(int level)
{
    (void)level;
    return OK;
}
