#include "base/nvml.h"

#include <dlfcn.h>
#include <pthread.h>

#define LIBRARY "libnvidia-ml.so.1"

enum { STATUS_OK = 0, STATUS_BUFFER_TOO_SMALL = 7 };
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2, SENSOR_GPU = 0, MIG_ENABLED = 1 };

/* nvmlProcessInfo_t, as the _v2 and _v3 calls fill it. */
typedef struct {
    unsigned pid;
    unsigned long long used_bytes; /* all ones where unknown */
    unsigned gpu_instance, compute_instance;
} process_entry;

/* Declared here because a toolkit may come without nvml.h. */
static struct {
    int (*init)(void);
    const char *(*error_string)(int);
    int (*driver_version)(char *, unsigned);
    int (*count)(unsigned *);
    int (*by_index)(unsigned, nvml_gpu **);
    int (*by_uuid)(const char *, nvml_gpu **);
    int (*uuid)(nvml_gpu *, char *, unsigned);
    int (*name)(nvml_gpu *, char *, unsigned);
    int (*memory)(nvml_gpu *, unsigned long long[3]);
    int (*processes)(nvml_gpu *, unsigned *, void *);
    int (*clock)(nvml_gpu *, int, unsigned *);
    int (*temperature)(nvml_gpu *, int, unsigned *);
    int (*power)(nvml_gpu *, unsigned *);
    int (*throttle_reasons)(nvml_gpu *, unsigned long long *);
    int (*utilization)(nvml_gpu *, unsigned[2]);
    int (*mig_mode)(nvml_gpu *, unsigned *, unsigned *);
    int (*max_slices)(nvml_gpu *, unsigned *);
    int (*slice_by_index)(nvml_gpu *, unsigned, nvml_gpu **);
    int (*parent_of_slice)(nvml_gpu *, nvml_gpu **);
} api;

static kb_error load_error;

static void *either_symbol(void *library, const char *newer, const char *older)
{
    void *symbol = dlsym(library, newer);
    return symbol ? symbol : dlsym(library, older);
}

static void bind_readings(void *library)
{
    api.driver_version = dlsym(library, "nvmlSystemGetDriverVersion");
    api.count = dlsym(library, "nvmlDeviceGetCount_v2");
    api.by_index = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    api.by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID");
    api.uuid = dlsym(library, "nvmlDeviceGetUUID");
    api.name = dlsym(library, "nvmlDeviceGetName");
    api.memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    api.processes = either_symbol(library, "nvmlDeviceGetComputeRunningProcesses_v3",
                                  "nvmlDeviceGetComputeRunningProcesses_v2");
    api.clock = dlsym(library, "nvmlDeviceGetClockInfo");
    api.temperature = dlsym(library, "nvmlDeviceGetTemperature");
    api.power = dlsym(library, "nvmlDeviceGetPowerUsage");
    api.throttle_reasons = either_symbol(library, "nvmlDeviceGetCurrentClocksEventReasons",
                                         "nvmlDeviceGetCurrentClocksThrottleReasons");
    api.utilization = dlsym(library, "nvmlDeviceGetUtilizationRates");
    api.mig_mode = dlsym(library, "nvmlDeviceGetMigMode");
    api.max_slices = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount");
    api.slice_by_index = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex");
    api.parent_of_slice = dlsym(library, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle");
}

static void load_once(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_set(&load_error, ERROR_UNAVAILABLE, "no NVIDIA driver is installed (%s not found)",
                  LIBRARY);
        return;
    }
    api.init = dlsym(library, "nvmlInit_v2");
    api.error_string = dlsym(library, "nvmlErrorString");
    const int status = api.init ? api.init() : -1;
    if (status == STATUS_OK)
        bind_readings(library);
    else
        error_set(&load_error, ERROR_UNAVAILABLE, "the NVIDIA driver did not start: %s (code %d)",
                  api.error_string ? api.error_string(status) : "unknown error", status);
}

bool nvml_load(kb_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (load_error.kind != ERROR_NONE)
        *err = load_error;
    return load_error.kind == ERROR_NONE;
}

size_t nvml_gpu_count(void)
{
    unsigned count = 0;
    return api.count && api.count(&count) == STATUS_OK ? count : 0;
}

nvml_gpu *nvml_gpu_at(size_t index)
{
    nvml_gpu *gpu = NULL;
    return api.by_index && api.by_index((unsigned)index, &gpu) == STATUS_OK ? gpu : NULL;
}

nvml_gpu *nvml_gpu_by_uuid(const char *uuid)
{
    nvml_gpu *gpu = NULL;
    return api.by_uuid && api.by_uuid(uuid, &gpu) == STATUS_OK ? gpu : NULL;
}

bool nvml_is_in_mig_mode(nvml_gpu *gpu)
{
    unsigned current = 0, pending = 0;
    return gpu && api.mig_mode && api.mig_mode(gpu, &current, &pending) == STATUS_OK &&
           current == MIG_ENABLED;
}

size_t nvml_max_slices(nvml_gpu *gpu)
{
    unsigned count = 0;
    return gpu && api.max_slices && api.max_slices(gpu, &count) == STATUS_OK ? count : 0;
}

nvml_gpu *nvml_slice_at(nvml_gpu *gpu, size_t index)
{
    nvml_gpu *slice = NULL;
    return api.slice_by_index && api.slice_by_index(gpu, (unsigned)index, &slice) == STATUS_OK
               ? slice
               : NULL;
}

nvml_gpu *nvml_whole_gpu(nvml_gpu *gpu)
{
    nvml_gpu *parent = NULL;
    return gpu && api.parent_of_slice && api.parent_of_slice(gpu, &parent) == STATUS_OK ? parent
                                                                                        : gpu;
}

bool nvml_driver_version(char version[80])
{
    return api.driver_version && api.driver_version(version, 80) == STATUS_OK;
}

bool nvml_identify(nvml_gpu *gpu, nvml_identity *identity)
{
    return gpu && api.uuid && api.name &&
           api.uuid(gpu, identity->uuid, sizeof identity->uuid) == STATUS_OK &&
           api.name(gpu, identity->model, sizeof identity->model) == STATUS_OK;
}

bool nvml_memory(nvml_gpu *gpu, int64_t *total_bytes, int64_t *free_bytes)
{
    unsigned long long total_free_used[3];
    if (!gpu || !api.memory || api.memory(gpu, total_free_used) != STATUS_OK)
        return false;
    *total_bytes = (int64_t)total_free_used[0];
    *free_bytes = (int64_t)total_free_used[1];
    return true;
}

int nvml_process_count(nvml_gpu *gpu)
{
    if (!gpu || !api.processes)
        return -1;
    /* With no room for entries the driver answers with how many there are. */
    unsigned count = 0;
    const int status = api.processes(gpu, &count, NULL);
    return status == STATUS_OK || status == STATUS_BUFFER_TOO_SMALL ? (int)count : -1;
}

int64_t nvml_process_bytes(nvml_gpu *gpu)
{
    enum { MAX_PROCESSES = 64 };
    process_entry entries[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (!gpu || !api.processes || api.processes(gpu, &count, entries) != STATUS_OK)
        return -1;
    int64_t bytes = 0;
    for (unsigned i = 0; i < count; i++) {
        if (entries[i].used_bytes == ~0ULL)
            return -1;
        bytes += (int64_t)entries[i].used_bytes;
    }
    return bytes;
}

int nvml_load_percent(nvml_gpu *gpu)
{
    unsigned gpu_and_memory[2];
    return gpu && api.utilization && api.utilization(gpu, gpu_and_memory) == STATUS_OK
               ? (int)gpu_and_memory[0]
               : -1;
}

static int read_selected(int (*read)(nvml_gpu *, int, unsigned *), nvml_gpu *gpu, int selector)
{
    unsigned value = 0;
    return gpu && read && read(gpu, selector, &value) == STATUS_OK ? (int)value : -1;
}

int nvml_sm_clock_mhz(nvml_gpu *gpu)
{
    return read_selected(api.clock, gpu, CLOCK_SM);
}

int nvml_memory_clock_mhz(nvml_gpu *gpu)
{
    return read_selected(api.clock, gpu, CLOCK_MEMORY);
}

int nvml_temperature_c(nvml_gpu *gpu)
{
    return read_selected(api.temperature, gpu, SENSOR_GPU);
}

double nvml_power_w(nvml_gpu *gpu)
{
    unsigned milliwatts = 0;
    return gpu && api.power && api.power(gpu, &milliwatts) == STATUS_OK ? milliwatts / 1e3 : -1;
}

unsigned nvml_throttle_reasons(nvml_gpu *gpu)
{
    unsigned long long reasons = 0;
    if (!gpu || !api.throttle_reasons || api.throttle_reasons(gpu, &reasons) != STATUS_OK)
        return 0;
    return reasons & (NVML_POWER_CAP | NVML_HARDWARE_SLOWDOWN | NVML_SOFTWARE_THERMAL |
                      NVML_HARDWARE_THERMAL | NVML_POWER_BRAKE);
}
