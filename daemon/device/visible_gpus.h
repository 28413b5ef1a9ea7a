/* visible_gpus.h: the GPUs and MIG slices of this machine that CUDA would show to our children. */
#pragma once

#include "base/nvml.h"

/* In the order of CUDA_VISIBLE_DEVICES, which a cluster or a colleague may have set; without it, in
 * the driver's order. The caller frees the array. Where `*count` is 0, `err` says why. */
nvml_identity *visible_gpus(size_t *count, kb_error *err);
