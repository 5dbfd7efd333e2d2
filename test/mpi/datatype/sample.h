/* Random datatypes from all of MPI's constructors, each with its type map from the standard's
 * definitions. */
#pragma once

#include "datatype/typemap.h"
#include "support/harness.h"

struct sample {
    MPI_Datatype type; /* derived, and not committed */
    struct typemap map;
};

/* Every rank that starts from the same seed gets the same samples. */
struct sample sample_new(uint64_t *seed, int depth);
void sample_free(struct sample *sample);

/* Fails the test unless `type` has the bounds of `map`, and packs as it says. */
void check_against_map(MPI_Datatype type, const struct typemap *map);
