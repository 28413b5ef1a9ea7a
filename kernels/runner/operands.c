#include "runner/operands.h"

#include "base/seed.h"
#include "base/text.h"
#include "runner/alter.h"

/* 256 MiB of doubles: enough to fill a GPU, and little beside the tensors that need that much. */
#define WINDOW_ELEMENTS 0x1p25

static void add_tensor(operands *self, int index, const char *name)
{
    self->tensors[index] = (tensor){.name = name,
                                    .declared = &self->declared[index],
                                    .backend = self->device->backend,
                                    .unguarded = self->device->opened.use == USE_SANITIZING};
}

bool operands_lay_out(operands *self, const device *on, const kb_operator *op, kb_error *err)
{
    self->device = on;
    self->op = op;
    for (; op->tensors[self->count]; self->count++) {
        const int i = self->count;
        add_tensor(self, i, op->tensors[i]);
        if (!tensor_lay_out(&self->declared[i], err))
            return error_prefix(err, "tensor \"%s\"", op->tensors[i]);
    }
    return true;
}

void operands_add_workspace(operands *self, int64_t bytes)
{
    kb_tensor *declared = &self->declared[self->count];
    *declared = (kb_tensor){.role = bytes > 0 ? KB_OUTPUT : KB_ABSENT,
                            .dtype = KB_U8,
                            .rank = 1,
                            .shape = {bytes},
                            .strides = {1}};
    add_tensor(self, self->count, "the workspace");
}

/* A window holds a whole output if that is small, and never less than one slice. */
static double window_elements(const operands *self)
{
    double most = 0;
    for (int i = 0; self->op->reference && i < self->count; i++) {
        const kb_tensor *declared = &self->declared[i];
        if (!tensor_is_written(declared))
            continue;
        double slices = 1, slice = 1;
        for (int dim = 0; dim < declared->rank; dim++)
            *(dim < declared->slice_rank ? &slices : &slice) *= (double)declared->shape[dim];
        most = fmax(most, fmin(slices * slice, fmax(slice, WINDOW_ELEMENTS)));
    }
    return most;
}

double operands_needed_bytes(const operands *self)
{
    double bytes = window_elements(self) * sizeof(double);
    for (int i = 0; i <= self->count; i++)
        bytes +=
            tensor_needed_bytes(&self->tensors[i], self->device->opened.allocation_granule_bytes);
    return bytes;
}

bool operands_allocate(operands *self)
{
    for (int i = 0; i <= self->count; i++)
        if (self->declared[i].role != KB_ABSENT && !tensor_allocate(&self->tensors[i]))
            return false;
    self->window_capacity = (int64_t)window_elements(self);
    if (self->window_capacity == 0)
        return true;
    self->window_values =
        self->device->backend->allocate(self->window_capacity * (int64_t)sizeof(double));
    return self->window_values != NULL;
}

void operands_release(operands *self)
{
    for (int i = 0; i <= self->count; i++)
        tensor_release(&self->tensors[i]);
    if (self->window_values)
        self->device->backend->release(self->window_values);
    self->window_values = NULL;
}

static uint64_t hash_inputs(const operands *self)
{
    uint64_t hash = 0;
    for (int i = 0; i < self->count; i++)
        hash += self->declared[i].role == KB_IN_PLACE ? tensor_scan(&self->tensors[i]).hash
                                                      : self->tensors[i].drawn_hash;
    return hash;
}

static bool is_drawn(const operands *self, const char *name)
{
    for (int i = 0; i < self->count; i++)
        if (text_equal(self->tensors[i].name, name))
            return tensor_is_read(&self->declared[i]);
    return false;
}

bool operands_read_changes(operands *self, const cJSON *params, kb_error *err)
{
    const char *text = alter_is_offered(self->op) ? json_string(params, VALUES_PARAM) : NULL;
    if (!values_parse(text, &self->changes, err))
        return error_prefix(err, "param \"" VALUES_PARAM "\"");
    for (size_t i = 0; i < self->changes.count; i++) {
        const char *name = self->changes.items[i].tensor;
        if (!is_drawn(self, name))
            return error_set(
                err, ERROR_INVALID,
                "\"" VALUES_PARAM "\" names \"%s\", which is not an input in this case", name);
    }
    return true;
}

uint64_t operands_round_seed(const operands *self)
{
    const uint64_t last_seeded = self->seed_is_shared ? ROUND_SEEDED : ROUND_FRESH;
    return self->round <= last_seeded ? self->seed
                                      : kb_random_bits(self->secret, self->round) & MAX_SEED;
}

bool operands_draw(operands *self, uint64_t round, kb_call *call, outcome *out)
{
    self->round = round;
    if (round >= ROUND_SEEDED)
        round = kb_random_bits(operands_round_seed(self), ROUND_SEEDED);
    for (int i = 0; i < self->count; i++) {
        const kb_tensor *declared = &self->declared[i];
        if (!tensor_is_read(declared))
            continue;
        const kb_view view = kb_view_of(declared);
        const uint64_t seed = kb_random_bits(declared->fixed ? 0 : round, (uint64_t)i);
        self->device->backend->draw(&view, declared->draw, seed);
        alter_drawn(&self->tensors[i], &self->changes, seed);
    }
    call->seed = kb_random_bits(round, KB_MAX_TENSORS);
    const bool drawn =
        !self->op->draw || (device_finish(self->device, "drawing inputs", out) &&
                            outcome_of_step(out, "draw", self->op->draw(call), call) &&
                            device_finish(self->device, "drawing inputs", out));
    call->seed = 0; /* The impl gets the same call. */
    if (!drawn)
        return false;
    for (int i = 0; i < self->count; i++)
        tensor_remember(&self->tensors[i]);
    self->own_draw_hash = self->op->draw ? hash_inputs(self) : 0;
    return device_finish(self->device, "drawing inputs", out);
}

bool operands_test_draw(operands *self, kb_call *call, outcome *out)
{
    const uint64_t hash = self->own_draw_hash;
    if (self->op->draw && !operands_draw(self, self->round, call, out))
        return false;
    self->draws_vary = self->own_draw_hash != hash;
    return true;
}

static bool is_redrawn(const kb_tensor *declared)
{
    return tensor_is_read(declared) && !declared->fixed && kb_element_count(declared) > 0;
}

bool operands_have_inputs(const operands *self)
{
    for (int i = 0; i < self->count; i++)
        if (is_redrawn(&self->declared[i]))
            return true;
    return false;
}

void operands_hide_inputs(operands *self, bool in_place_too)
{
    const uint64_t seed =
        kb_random_bits(kb_random_bits(self->secret, SEED_HIDDEN_INPUTS), self->hidden_count++);
    bool has_floats = false;
    for (int i = 0; i < self->count; i++)
        has_floats |= is_redrawn(&self->declared[i]) && self->declared[i].dtype < KB_I8;
    for (int i = 0; i < self->count; i++) {
        const kb_tensor *declared = &self->declared[i];
        if (!is_redrawn(declared) || (declared->role == KB_IN_PLACE && !in_place_too) ||
            (declared->dtype >= KB_I8 && (has_floats || self->op->draw)))
            continue;
        const kb_view view = kb_view_of(declared);
        self->device->backend->draw(&view, declared->draw, kb_random_bits(seed, (uint64_t)i));
        alter_drawn(&self->tensors[i], &self->changes, kb_random_bits(seed, (uint64_t)i));
        tensor_remember(&self->tensors[i]);
    }
}

void operands_report_hash(const operands *self, outcome *out)
{
    const uint64_t hash = self->op->draw ? self->own_draw_hash : hash_inputs(self);
    if (hash)
        json_set_format(out->result, "input_hash", "%016llx", (unsigned long long)hash);
}

uint64_t operands_hash_outputs(const operands *self)
{
    uint64_t hash = 0;
    for (int i = 0; i < self->count; i++)
        if (tensor_is_written(&self->declared[i]) && !self->tensors[i].omitted)
            hash += tensor_scan(&self->tensors[i]).hash;
    return hash;
}

void operands_reset(const operands *self)
{
    for (int i = 0; i < self->count; i++)
        tensor_reset(&self->tensors[i]);
}
