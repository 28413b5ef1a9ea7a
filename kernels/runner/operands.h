/* operands.h: all the memory of one case: its tensors, the impl's workspace, and room for a window
 * of the reference. Start from zero, and do not move it. */
#pragma once

#include "runner/device.h"
#include "runner/tensor.h"

typedef struct {
    const device *device;
    const kb_operator *op;
    kb_tensor declared[KB_MAX_TENSORS + 1]; /* the operator's, then the workspace */
    tensor tensors[KB_MAX_TENSORS + 1];
    int count; /* the operator's */
    value_changes changes;
    double *window_values;
    int64_t window_capacity;
    uint64_t seed;          /* the request's, or else a new one */
    bool seed_is_shared;    /* it is the request's, so other cases may have had it */
    uint64_t secret;        /* new in each case, and never shown */
    uint64_t round;         /* the last that was drawn */
    uint64_t own_draw_hash; /* of all its inputs, where the operator has a `draw` */
    uint64_t hidden_count;  /* calls of operands_hide_inputs() */
    bool draws_vary;        /* that `draw` has given one round two different inputs */
} operands;

/* Checks what the operator's plan put in `declared`. */
bool operands_lay_out(operands *self, const device *on, const kb_operator *op, kb_error *err);
void operands_add_workspace(operands *self, int64_t bytes);
double operands_needed_bytes(const operands *self);

/* Reads `values` from the params into `changes`. Each change must name an input tensor. */
bool operands_read_changes(operands *self, const cJSON *params, kb_error *err);

bool operands_allocate(operands *self);
void operands_release(operands *self);

/* Rounds differ from each other. The first two are the same in every run, so that a kernel whose
 * time depends on its data has a steady series. ROUND_SEEDED follows from `seed`, so that two
 * results can be compared on it. No other case, attempt or side of a gate has had those from
 * ROUND_FRESH on: they follow from `secret`, except that the first is ROUND_SEEDED again where the
 * seed is not shared. */
enum { ROUND_PREPARE, ROUND_TIMED, ROUND_SEEDED, ROUND_FRESH };

/* The seed whose ROUND_SEEDED has the inputs and slices of the last round drawn, unless that is one
 * of the first two. */
uint64_t operands_round_seed(const operands *self);

bool operands_draw(operands *self, uint64_t round, kb_call *call, outcome *out);

/* Sets `draws_vary`: a `draw` may use a generator that the round does not seed. */
bool operands_test_draw(operands *self, kb_call *call, outcome *out);

/* What else follows from a seed, as kb_random_bits(seed, N). No round has one of these numbers. */
enum { SEED_SPOTS = 1000, SEED_KEPT_SAMPLES, SEED_HIDDEN_INPUTS, SEED_SKETCH, SEED_SLICES };

bool operands_have_inputs(const operands *self); /* that differ from round to round */

/* Overwrites those with values that the impl has never seen, until the next draw. It spares
 * integers that may be offsets. */
void operands_hide_inputs(operands *self, bool in_place_too);

/* Adds `input_hash`, of the inputs as they were last drawn, if there are any. */
void operands_report_hash(const operands *self, outcome *out);

uint64_t operands_hash_outputs(const operands *self);

void operands_reset(const operands *self);
