/* steps.h: calls a prepared impl's steps, for the timer and for the checks, and measures what the
 * untimed steps cost. A function that returns false has filled in the outcome. */
#pragma once

#include "runner/kept_samples.h"
#include "runner/spots.h"

typedef enum { STEP_SETUP, STEP_RESET, STEP_COLLECT, UNTIMED_STEPS } untimed_step;

typedef struct {
    const kb_impl *impl;
    kb_call *call;
    operands *memory;
    settings how;
    workload work; /* for the timer */

    spots spots;
    kept_samples kept;
    bool is_sampling; /* samples are counted, and added to `kept` */
    int64_t sample_count;

    double figure_ns;  /* of the samples, once they are taken */
    bool too_fast;     /* no launch can do the operator's work in that time */
    bool copies_count; /* a GPU's plain copies are a cost too, and not free */

    double after_setup_ns;     /* of the first launch after the last set-up whose cost was taken */
    uint64_t after_setup_hash; /* of the outputs of the first launch after the last set-up */
    double *costs_ns; /* unless NULL, gets the highest cost of each untimed_step that is called */
    bool rounded[UNTIMED_STEPS]; /* the CPU rounded a result in a call whose cost was taken */
    kb_status reset_status;
    bool collected, skip_reset;
} steps;

/* `self` must not move afterwards. */
void steps_start(steps *self, const kb_impl *impl, kb_call *call, operands *memory, settings how);

bool steps_draw(steps *self, uint64_t round, outcome *out); /* with the impl's set-up */
bool steps_reset(steps *self, outcome *out);
bool steps_collect(steps *self, outcome *out);          /* at most once for each launch */
bool steps_keep_last_sample(steps *self, outcome *out); /* unless it was kept already */

/* Launches once, and tells whether the CPU rounded any result, as a copy never does. */
bool steps_launch_rounds(steps *self, bool *rounds, outcome *out);

/* The rest need the timer open. */

/* As steps_draw(). Where it can be, the graph that was timed is kept. With `costs_ns` and a set-up,
 * it includes steps_launch_after_setup(). */
bool steps_redraw(steps *self, uint64_t round, outcome *out);

/* Sets up on new inputs, launches once and collects. Only steps_redraw() may follow. */
bool steps_launch_after_setup(steps *self, uint64_t round, outcome *out);

/* From now on a sample spans the untimed steps too, as plain launches. Only steps_sample() may
 * follow. */
bool steps_time_all(steps *self, outcome *out);

/* Launches exactly as a sample does, so that an impl cannot tell when it is being checked. */
bool steps_sample(steps *self, sample *taken, outcome *out);

/* Time that the device computes between the two calls. */
int64_t steps_begin_cost(const steps *self);
double steps_end_cost_ns(const steps *self, int64_t begun, bool with_cpu);
