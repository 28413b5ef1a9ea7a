#include "runner/device.h"

#include <fenv.h>
#include <float.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "base/text.h"
#include "base/version.h"

static const backend *const backends[] = {
    &host_backend,
#ifdef KB_WITH_CUDA
    &cuda_backend,
#endif
};

uint32_t device_kinds_built(void)
{
    uint32_t kinds = 0;
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        kinds |= backends[i]->kind;
    return kinds;
}

bool device_open(device *self, const char *kind, const char *uuid, int64_t memory_limit_bytes,
                 device_use use, kb_error *err)
{
    cJSON_Delete(self->software);
    *self = (device){.memory_limit_bytes = memory_limit_bytes, .software = cJSON_CreateObject()};
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (text_equal(backends[i]->kind_name, kind))
            self->backend = backends[i];
    if (!self->backend && text_equal(kind, "cuda"))
        return error_set(
            err, ERROR_UNAVAILABLE,
            "kbenchd was built without the CUDA Toolkit: put nvcc on PATH and run make");
    if (!self->backend)
        return error_set(err, ERROR_INVALID, "unknown device kind \"%s\"", kind ? kind : "");
    json_set_string(self->software, "kbenchd", KBENCHD_VERSION);
    self->opened.use = use;
    self->opened.facts = (kb_device){
        .size = sizeof(kb_device), .kind = self->backend->kind, .model = self->opened.model};
    return self->backend->open(uuid, &self->opened, self->software, err);
}

static int64_t within_limit(const device *self, int64_t bytes)
{
    const int64_t limit = self->memory_limit_bytes;
    return limit > 0 && limit < bytes ? limit : bytes;
}

int64_t device_free_bytes(const device *self)
{
    return within_limit(self, self->backend->free_bytes());
}

bool device_calibrate(device *self, cJSON *limits, kb_error *err)
{
    self->calibrated = true;
    return !self->backend->calibrate ||
           self->backend->calibrate(limits, device_free_bytes(self), err);
}

void device_warm_up(device *self)
{
    if (self->calibrated || self->opened.use != USE_TIMING)
        return;
    cJSON *limits = cJSON_CreateObject();
    device_calibrate(self, limits, &(kb_error){0}); /* A fault of the GPU will show in the case. */
    cJSON_Delete(limits);
}

cJSON *device_describe(const device *self)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "kind", self->backend->kind_name);
    if (self->opened.uuid[0])
        json_set_string(json, "uuid", self->opened.uuid);
    json_set_string(json, "model", self->opened.model);
    json_set_integer(json, "total_bytes", within_limit(self, self->opened.total_bytes));
    json_set_integer(json, "free_bytes", device_free_bytes(self));
    return json;
}

cJSON *device_state(const device *self)
{
    cJSON *state = cJSON_CreateObject();
    volatile float smallest_normal = FLT_MIN;
    json_set_bool(state, "flushes_denormals", smallest_normal / 2 == 0);
    json_set_integer(state, "rounding", fegetround());
    json_set_integer(state, "cpus", machine_cpu_count());
    if (self->backend->read_state)
        self->backend->read_state(state);
    return state;
}

bool device_finish(const device *self, const char *during, outcome *out)
{
    kb_error err;
    return self->backend->finish(&err) ||
           outcome_error(out, "cuda_error", "while %s: %s", during, err.message);
}
