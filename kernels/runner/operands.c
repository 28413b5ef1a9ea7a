#include "runner/operands.h"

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

bool operands_draw(operands *self, uint64_t round, kb_call *call, outcome *out)
{
    if (round >= ROUND_FRESH)
        round = kb_random_bits(self->seed, round);
    for (int i = 0; i < self->count; i++) {
        const kb_tensor *declared = &self->declared[i];
        if (!tensor_is_read(declared))
            continue;
        const kb_view view = kb_view_of(declared);
        const uint64_t seed = kb_random_bits(declared->fixed ? 0 : round, (uint64_t)i);
        self->device->backend->draw(&view, declared->draw, seed);
        alter_drawn(self, i, seed);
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
    return device_finish(self->device, "drawing inputs", out);
}

void operands_reset(const operands *self)
{
    for (int i = 0; i < self->count; i++)
        tensor_reset(&self->tensors[i]);
}
