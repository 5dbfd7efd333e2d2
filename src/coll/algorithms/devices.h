/* Algorithms made for GPUs, where all pairs have a fast link and each rank has a rail nearby. */
#pragma once

#include "coll/builder.h"
#include "coll/model.h"

void allreduce_one_shot(struct builder *b);
double allreduce_one_shot_cost(const struct model *m);

void allreduce_two_shot(struct builder *b);
double allreduce_two_shot_cost(const struct model *m);

void allreduce_hierarchical(struct builder *b);
double allreduce_hierarchical_cost(const struct model *m);

void allgather_one_shot(struct builder *b);
void alltoall_one_shot(struct builder *b);
