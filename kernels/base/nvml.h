/* nvml.h: the NVIDIA driver's management library, loaded at run time. It never starts CUDA and
 * only reads. Every reading is optional. Threads may share all of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct nvml_gpu nvml_gpu; /* the driver's handle; valid until the process ends */

typedef struct {
    char uuid[96], model[96];
} nvml_identity;

/* Loads the library once. Where that fails, `err` says why and there are no GPUs. */
bool nvml_load(kb_error *err);

size_t nvml_gpu_count(void);
nvml_gpu *nvml_gpu_at(size_t index); /* NULL for one that this process may not use */
nvml_gpu *nvml_gpu_by_uuid(const char *uuid);

/* A GPU in MIG mode can be used only through its slices. A slice has a UUID, a model, memory and
 * processes of its own. Clocks, temperature, power and throttling are those of its whole GPU. */
bool nvml_is_in_mig_mode(nvml_gpu *gpu);
size_t nvml_max_slices(nvml_gpu *gpu);
nvml_gpu *nvml_slice_at(nvml_gpu *gpu, size_t index); /* NULL where that place has none */
nvml_gpu *nvml_whole_gpu(nvml_gpu *gpu);              /* a slice's parent; else `gpu` itself */

/* Each gives false, or a negative number, where the reading is not available. */
bool nvml_driver_version(char version[80]);
bool nvml_identify(nvml_gpu *gpu, nvml_identity *identity);
bool nvml_memory(nvml_gpu *gpu, int64_t *total_bytes, int64_t *free_bytes);
int nvml_process_count(nvml_gpu *gpu);     /* a count, since a container sees other PIDs */
int64_t nvml_process_bytes(nvml_gpu *gpu); /* the memory that those processes hold */
int nvml_load_percent(nvml_gpu *gpu);      /* the share of the last 1/6 to 1 s that ran kernels */
int nvml_sm_clock_mhz(nvml_gpu *gpu);
int nvml_memory_clock_mhz(nvml_gpu *gpu);
int nvml_temperature_c(nvml_gpu *gpu);
double nvml_power_w(nvml_gpu *gpu);

enum {
    NVML_POWER_CAP = 0x4,
    NVML_HARDWARE_SLOWDOWN = 0x8,
    NVML_SOFTWARE_THERMAL = 0x20,
    NVML_HARDWARE_THERMAL = 0x40,
    NVML_POWER_BRAKE = 0x80,
};

/* Those of the bits above that are set; 0 where unknown. */
unsigned nvml_throttle_reasons(nvml_gpu *gpu);
