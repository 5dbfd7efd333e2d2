/* The GPUs of a host, real or made up, and what the kernels can do on them. */
#pragma once

#include "coll/model.h"

/* `kind` is nvswitch, mesh, pcie, or here for those that CUDA_VISIBLE_DEVICES lists. */
enum status machine_cards(const char *kind, int count, struct gpu_card cards[MAX_HOST_GPUS]);

/* The kernels' limits, which a build without CUDA explains too. */
enum { KERNEL_RANKS = 64, ALL_PAIRS_RANKS = 17 };

/* The device executor's rule for model_choose_device, as if KERNEL_RANKS were no limit. */
bool machine_has_kernel(const struct algorithm *algorithm, enum protocol protocol,
                        const struct problem *problem);
