/* A stand-in for libnvidia-ml.so.1. Every call reads the file that KBENCH_FAKE_NVML names, so a
 * test can change it at any time. A line is one GPU:
 *     UUID TOTAL_BYTES FREE_BYTES PROCESSES THROTTLE_BITS LOAD_PERCENT PROCESS_BYTES MODEL
 * A line whose UUID starts with MIG- is a slice of the GPU above it.
 * Without the file, the driver does not start. A handle is its GPU's line number.
 * While PROCESSES is 99, a call that counts the GPU's processes hangs. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    OK = 0,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    TOO_SMALL = 7,
    NO_DRIVER = 9,
    GPU_LOST = 15
};
enum { HANGING_PROCESSES = 99, MAX_SLICES = 7 };

typedef struct {
    char uuid[96], model[96];
    unsigned long long total_bytes, free_bytes, processes, throttle_bits, load_percent,
        process_bytes;
} fake_gpu;

typedef struct {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
} process_info;

static int read_gpu(uintptr_t handle, fake_gpu *gpu)
{
    *gpu = (fake_gpu){0};
    const char *path = getenv("KBENCH_FAKE_NVML");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return NO_DRIVER;
    char line[512] = "";
    while (handle > 0 && fgets(line, sizeof line, file))
        handle--;
    fclose(file);
    char *at = strchr(line, ' ');
    if (handle > 0 || !at)
        return GPU_LOST;
    snprintf(gpu->uuid, sizeof gpu->uuid, "%.*s", (int)(at - line), line);
    gpu->total_bytes = strtoull(at, &at, 10);
    gpu->free_bytes = strtoull(at, &at, 10);
    gpu->processes = strtoull(at, &at, 10);
    gpu->throttle_bits = strtoull(at, &at, 10);
    gpu->load_percent = strtoull(at, &at, 10);
    gpu->process_bytes = strtoull(at, &at, 10);
    snprintf(gpu->model, sizeof gpu->model, "%.*s", (int)strcspn(at + 1, "\n"), at + 1);
    return OK;
}

int nvmlInit_v2(void)
{
    return read_gpu(1, &(fake_gpu){0}) == NO_DRIVER ? NO_DRIVER : OK;
}

const char *nvmlErrorString(int status)
{
    return status == NO_DRIVER ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *version, unsigned capacity)
{
    snprintf(version, capacity, "999.0");
    return OK;
}

static bool is_slice(uintptr_t handle)
{
    fake_gpu gpu;
    return read_gpu(handle, &gpu) == OK && strncmp(gpu.uuid, "MIG-", 4) == 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 0;
    for (uintptr_t handle = 1; read_gpu(handle, &(fake_gpu){0}) == OK; handle++)
        *count += !is_slice(handle);
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *handle)
{
    *handle = 1;
    while (is_slice(*handle) || index-- > 0)
        ++*handle;
    return read_gpu(*handle, &(fake_gpu){0});
}

int nvmlDeviceGetMigMode(uintptr_t handle, unsigned *current, unsigned *pending)
{
    *current = *pending = 1;
    return is_slice(handle + 1) ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMaxMigDeviceCount(uintptr_t handle, unsigned *count)
{
    *count = is_slice(handle + 1) ? MAX_SLICES : 0;
    return OK;
}

/* Slices have the odd places, since a real GPU's can have gaps. */
int nvmlDeviceGetMigDeviceHandleByIndex(uintptr_t handle, unsigned index, uintptr_t *slice)
{
    for (*slice = handle + 1; is_slice(*slice); ++*slice) {
        if (index == 2 * (*slice - handle) - 1)
            return OK;
    }
    return NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(uintptr_t slice, uintptr_t *handle)
{
    for (*handle = slice; is_slice(*handle);)
        --*handle;
    return *handle == slice ? INVALID_ARGUMENT : OK;
}

int nvmlDeviceGetUtilizationRates(uintptr_t handle, unsigned gpu_and_memory[2])
{
    fake_gpu gpu;
    const int status = read_gpu(handle, &gpu);
    gpu_and_memory[0] = gpu_and_memory[1] = (unsigned)gpu.load_percent;
    return is_slice(handle) || is_slice(handle + 1) ? NOT_SUPPORTED : status;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, uintptr_t *handle)
{
    fake_gpu gpu;
    for (*handle = 1; read_gpu(*handle, &gpu) == OK; ++*handle) {
        if (strcmp(gpu.uuid, uuid) == 0)
            return OK;
    }
    return NOT_FOUND;
}

int nvmlDeviceGetUUID(uintptr_t handle, char *uuid, unsigned capacity)
{
    fake_gpu gpu;
    const int status = read_gpu(handle, &gpu);
    snprintf(uuid, capacity, "%s", gpu.uuid);
    return status;
}

int nvmlDeviceGetName(uintptr_t handle, char *model, unsigned capacity)
{
    fake_gpu gpu;
    const int status = read_gpu(handle, &gpu);
    snprintf(model, capacity, "%s", gpu.model);
    return status;
}

int nvmlDeviceGetMemoryInfo(uintptr_t handle, unsigned long long total_free_used[3])
{
    fake_gpu gpu;
    const int status = read_gpu(handle, &gpu);
    total_free_used[0] = gpu.total_bytes;
    total_free_used[1] = gpu.free_bytes;
    total_free_used[2] = gpu.total_bytes - gpu.free_bytes;
    return status;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t handle, unsigned *count,
                                            process_info *entries)
{
    fake_gpu gpu;
    int status;
    while ((status = read_gpu(handle, &gpu)) == OK && gpu.processes == HANGING_PROCESSES)
        usleep(10000);
    if (entries && *count >= gpu.processes) {
        *count = (unsigned)gpu.processes;
        for (unsigned i = 0; i < *count; i++)
            entries[i] = (process_info){.pid = i + 1, .used_bytes = gpu.process_bytes};
        return status;
    }
    *count = (unsigned)gpu.processes;
    return status == OK && *count > 0 ? TOO_SMALL : status;
}

int nvmlDeviceGetCurrentClocksEventReasons(uintptr_t handle, unsigned long long *bits)
{
    fake_gpu gpu;
    const int status = read_gpu(handle, &gpu);
    *bits = gpu.throttle_bits;
    return is_slice(handle) ? INVALID_ARGUMENT : status;
}
