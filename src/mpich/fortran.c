/* Stands in for MPICH's library of Fortran bindings, which many C programs are linked to. They
 * load, and a program that does call MPI from Fortran is told why it cannot. */
#include <stdio.h>
#include <stdlib.h>

#include "base/compiler.h"

static void refuse(void)
{
    fputs("plait: the program calls MPI from Fortran, for which Plait has no bindings. Run it with "
          "the MPI that it was built for.\n",
          stderr);
    exit(EXIT_FAILURE);
}

#define ALIAS(name) EXPORT void name(void) __attribute__((alias("refuse")));
#define FORTRAN(name) ALIAS(name##_) ALIAS(p##name##_) ALIAS(name##_f08_) ALIAS(name##_f08ts_)
#include "mpich/fortran.def"
