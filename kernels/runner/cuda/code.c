#include "runner/cuda/code.h"

#include <nettle/base64.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "runner/cuda/gpu.h"
#include "runner/cuda/tracing.h"

/* In base64, this is half of what a reply may hold. */
#define MAX_EXPORTED_BYTES ((size_t)6 << 20)

typedef struct {
    const char *name; /* equal names are the same pointer */
    code_hash hash;
    int32_t stack_bytes;
} hashed_kernel;

typedef struct {
    uint32_t id;
    byte_span cubin; /* a copy */
    hashed_kernel *kernels;
    size_t kernel_count, kernel_capacity;
} module;

/* An impl may launch from threads of its own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    module *modules;
    size_t module_count, module_capacity;
    size_t *launches; /* the module of each */
    size_t launch_count, launch_capacity;
} seen;

static void note_launch(uint32_t module_id, byte_span cubin)
{
    pthread_mutex_lock(&lock);
    size_t at = 0;
    while (at < seen.module_count && seen.modules[at].id != module_id)
        at++;
    if (at == seen.module_count) {
        seen.modules = alloc_grow(seen.modules, at, &seen.module_capacity, sizeof(module));
        cubin.data = memcpy(alloc_resize(NULL, cubin.size, 1), cubin.data, cubin.size);
        seen.modules[seen.module_count++] = (module){.id = module_id, .cubin = cubin};
    }
    seen.launches = alloc_grow(seen.launches, seen.launch_count, &seen.launch_capacity, sizeof at);
    seen.launches[seen.launch_count++] = at;
    pthread_mutex_unlock(&lock);
}

bool code_watch(const workload *work, outcome *out)
{
    for (size_t i = 0; i < seen.module_count; i++) {
        free((void *)seen.modules[i].cubin.data);
        free(seen.modules[i].kernels);
    }
    seen.module_count = seen.launch_count = 0;
    tracing_report_cubins(note_launch);
    const bool launched = work->launch(work->context, out);
    tracing_report_cubins(NULL);
    return launched;
}

static hashed_kernel hash_in(module *within, const char *name)
{
    for (size_t i = 0; i < within->kernel_count; i++)
        if (within->kernels[i].name == name)
            return within->kernels[i];
    const hashed_kernel kernel = {name, cubin_kernel_hash(within->cubin, name),
                                  cubin_kernel_stack_bytes(within->cubin, name)};
    within->kernels =
        alloc_grow(within->kernels, within->kernel_count, &within->kernel_capacity, sizeof kernel);
    within->kernels[within->kernel_count++] = kernel;
    return kernel;
}

/* Empty unless all of the modules that have such a kernel agree. */
static hashed_kernel hash_by_name(const char *name)
{
    hashed_kernel found = {0};
    for (size_t i = 0; i < seen.module_count; i++) {
        const hashed_kernel kernel = hash_in(&seen.modules[i], name);
        if (*kernel.hash.text && *found.hash.text && strcmp(kernel.hash.text, found.hash.text) != 0)
            return (hashed_kernel){0};
        if (*kernel.hash.text)
            found = kernel;
    }
    return found;
}

/* The local memory that CUPTI reports is 0 even where a kernel spills. */
static void identify(activity *launch, hashed_kernel kernel)
{
    launch->code_hash = kernel.hash;
    if (kernel.stack_bytes)
        launch->local_bytes = kernel.stack_bytes;
}

/* From the last launch back, since a first call may begin by tuning. */
static bool identify_in_order(activity *launches, size_t count)
{
    size_t left = seen.launch_count;
    for (size_t i = count; i-- > 0;) {
        if (launches[i].kind != ACTIVITY_KERNEL)
            continue;
        if (left == 0)
            return false;
        identify(&launches[i], hash_in(&seen.modules[seen.launches[--left]], launches[i].name));
        if (!*launches[i].code_hash.text)
            return false;
    }
    return true;
}

void code_identify(activity *launches, size_t count)
{
    if (identify_in_order(launches, count))
        return;
    for (size_t i = 0; i < count; i++)
        if (launches[i].kind == ACTIVITY_KERNEL)
            identify(&launches[i], hash_by_name(launches[i].name));
}

static void export_kernel(cJSON *to, byte_span code)
{
    const int capability = gpu.facts->compute_capability;
    char *text = alloc_zeroed(BASE64_ENCODE_RAW_LENGTH(code.size) + 1, 1);
    base64_encode_raw(text, code.size, code.data);
    json_set_format(to, "arch", "SM%d%s", capability, capability >= 90 ? "a" : "");
    json_set_string(to, "base64", text);
    free(text);
}

void code_export(const activity *launches, size_t count, cJSON *by_hash)
{
    size_t bytes = 0;
    for (const activity *launch = launches; launch < launches + count; launch++) {
        for (size_t i = 0; launch->kind == ACTIVITY_KERNEL && i < seen.module_count; i++) {
            const code_hash hash = hash_in(&seen.modules[i], launch->name).hash;
            if (!*hash.text || json_get(by_hash, hash.text))
                continue;
            const byte_span code = cubin_kernel_code(seen.modules[i].cubin, launch->name);
            cJSON *entry = json_object_at(by_hash, hash.text);
            if ((bytes += code.size) <= MAX_EXPORTED_BYTES)
                export_kernel(entry, code);
        }
    }
}
