/* A schedule in the kernel's form, and the shape of the launch that runs it. Uses no driver. */
#pragma once

#include "coll/cuda/kernel.h"
#include "coll/model.h"

/* A ring of this many ranks still fits KERNEL_MAX_PASSES. */
enum { PROGRAM_MAX_RANKS = 64 };

struct program {
    const struct algorithm *algorithm;
    enum coll_kind kind;
    int root;
    bool in_place;

    int chunks;
    int most_cells; /* of scratch, on any rank */
    bool uses_scratch;
    int neighbours[KERNEL_MAX_LINKS]; /* the rank at the far end of each link */
    struct kernel_work work;          /* with the passes filled in */
};

/* All ranks answer alike. */
bool program_can_run(const struct algorithm *algorithm, enum protocol protocol,
                     const struct problem *problem);

/* The kernel must be able to run it. Rings follow the order of the placement's ranks. */
void program_build(struct program *program, const struct algorithm *algorithm,
                   const struct problem *problem);

/* Adds the same ring in another order, for other blocks to take. False, on all ranks alike, if the
 * kernel may have no room for it. */
bool program_add_ring(struct program *program, const struct problem *problem);

/* A bit for each rank. */
uint64_t program_neighbours(const struct program *program);

/* False if the kernel has no such reduction. */
bool program_reduction(const struct op *op, const struct datatype *type, uint32_t *number,
                       uint32_t *operation);

/* Has the kernel multiply this rank's input as `op` says. `op` may be NULL. */
void program_scale(struct kernel_work *work, const struct op *op);

struct launch_shape {
    unsigned blocks, threads;
};

/* Cuts the data into chunks and slices, alike on all ranks, and says so in `work`, a copy of the
 * program's. `bytes` are those of the vector, or of one block. */
struct launch_shape program_cut(const struct program *program, struct kernel_work *work,
                                size_t bytes, const struct device_plan *plan);

struct end_layout program_layout(void);
size_t program_end_bytes(void);

/* Of two ends that are laid out so. */
struct kernel_link program_link(uint64_t near, uint64_t far);

/* As many as the bulk slots of an end have. */
size_t program_scratch_bytes(void);

/* The kernel, for cuModuleLoadData. */
extern INTERNAL const char kernel_fatbin[];
