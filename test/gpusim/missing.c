/* Every entry point of cuda.h that no other file defines says so when it is called. */
#include <stdio.h>

#include "base/compiler.h"

enum { CUDA_ERROR_NOT_SUPPORTED = 801 }; /* cuda.h's prototypes would clash with these */

static int lack(const char *name)
{
    fprintf(stderr, "gpusim: the simulator lacks %s\n", name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define RESULT(result)
#define FUNCTION(name)                           \
    EXPORT __attribute__((weak)) int name(void); \
    int name(void)                               \
    {                                            \
        return lack(#name);                      \
    }
#include "test/gpusim/names.def"
