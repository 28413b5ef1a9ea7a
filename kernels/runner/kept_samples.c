#include "runner/kept_samples.h"

#define ALIGNMENT 256
#define MAX_FREE_SHARE 0.5 /* the impl may still allocate while it is sampled */

static int64_t aligned(int64_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int64_t bytes_of(const compared_part *part)
{
    return part->count * part->width;
}

static bool is_kept(const tensor *each)
{
    return tensor_is_written(each->declared) && !each->omitted && each->span_bytes > 0;
}

static double affordable_share(const operands *memory)
{
    double bytes = 0;
    for (int i = 0; i < memory->count; i++)
        bytes += is_kept(&memory->tensors[i]) ? 2 * (double)memory->tensors[i].span_bytes : 0;
    return fmin(1, MAX_FREE_SHARE * (double)memory->device->backend->free_bytes() / bytes);
}

static compared_part choose_part(const tensor *output, double share, uint64_t seed)
{
    const kb_tensor *declared = output->declared;
    const int64_t bytes = (int64_t)(share * (double)output->span_bytes);
    const uint64_t places = (uint64_t)(output->span_bytes - bytes) / ALIGNMENT + 1;
    return (compared_part){.now = (char *)declared->data + seed % places * ALIGNMENT,
                           .count = bytes / kb_dtype_bytes(declared->dtype),
                           .dtype = declared->dtype,
                           .width = (int)kb_dtype_bytes(declared->dtype)};
}

void kept_samples_open(kept_samples *self, const operands *memory)
{
    const backend *on = memory->device->backend;
    const double share = affordable_share(memory);
    *self = (kept_samples){.memory = memory};
    sample_comparison *pair = &self->pair;
    int64_t bytes = aligned(sizeof *pair->farthest);
    for (int i = 0; i < memory->count; i++) {
        if (!is_kept(&memory->tensors[i]))
            continue;
        self->outputs[pair->count] = i;
        pair->parts[pair->count] = choose_part(&memory->tensors[i], share, memory->seed);
        bytes += 2 * aligned(bytes_of(&pair->parts[pair->count++]));
    }
    self->buffer = pair->count > 0 ? on->allocate(bytes) : NULL;
    if (!self->buffer)
        return;
    self->buffer_bytes = bytes;
    self->is_whole = share == 1;
    pair->farthest = (farthest_sample *)self->buffer;
    on->fill(&(kb_view){.data = self->buffer, .dtype = KB_U8, .end = sizeof *pair->farthest}, 0);
    char *next = self->buffer + aligned(sizeof *pair->farthest);
    for (compared_part *part = pair->parts; part < pair->parts + pair->count; part++) {
        part->first = next;
        part->farthest = next + aligned(bytes_of(part));
        next += 2 * aligned(bytes_of(part));
    }
}

void kept_samples_close(kept_samples *self)
{
    if (self->buffer)
        self->memory->device->backend->release(self->buffer);
    self->buffer = NULL;
}

static void keep_first(kept_samples *self, const spots *probes)
{
    spots_take(probes, SPOT_A);
    for (int i = 0; i < self->pair.count; i++) {
        compared_part *part = &self->pair.parts[i];
        const kb_tolerance tolerance = self->memory->declared[self->outputs[i]].tolerance;
        part->rtol = fmax(0, tolerance.rtol);
        part->atol = tolerance.rtol >= 0
                         ? tolerance.atol
                         : tolerance.norm * spots_rms(probes, self->outputs[i], SPOT_A);
        self->memory->device->backend->copy(part->first, part->now, bytes_of(part));
    }
}

void kept_samples_add(kept_samples *self, const spots *probes, int64_t sample_number)
{
    if (!self->buffer)
        return;
    self->pair.sample_number = sample_number;
    if (self->added_count++ == 0)
        keep_first(self, probes);
    else
        self->memory->device->backend->keep_farthest(&self->pair);
}

/* A fault of the device is left for the caller's next device_finish(). */
bool kept_samples_differ(kept_samples *self)
{
    if (!self->buffer)
        return false;
    const backend *on = self->memory->device->backend;
    on->copy(&self->farthest, self->pair.farthest, sizeof self->farthest);
    on->finish(&(kb_error){0});
    return self->farthest.score > 0;
}

int64_t kept_samples_worst_element(const kept_samples *self, int output)
{
    const kb_tensor *declared = &self->memory->declared[output];
    for (int i = 0; i < self->pair.count; i++) {
        const uint64_t distance = self->farthest.distances[i];
        if (self->outputs[i] != output || distance == 0)
            continue;
        const int64_t start =
            (self->pair.parts[i].now - (char *)declared->data) / kb_dtype_bytes(declared->dtype);
        return tensor_element_at(declared, start + (int64_t)(distance & DISTANCE_OFFSET_MASK));
    }
    return -1;
}

void kept_samples_put_back(const kept_samples *self, kept_sample which)
{
    const sample_comparison *pair = &self->pair;
    for (const compared_part *part = pair->parts; part < pair->parts + pair->count; part++)
        self->memory->device->backend->copy(
            part->now, which == KEPT_FIRST ? part->first : part->farthest, bytes_of(part));
}
