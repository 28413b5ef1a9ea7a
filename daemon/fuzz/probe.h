/* probe.h: asks a runner about one input: its plan, or the verdict on one launch. */
#pragma once

#include "exec/case_runner.h"
#include "fuzz/input.h"
#include "model/result.h"

typedef struct {
    case_runner *runner;
    executor_status status; /* after any other than EXECUTOR_DONE, every probe is a skip */
    kb_error err;           /* for EXECUTOR_NO_DEVICE */
} prober;

typedef struct {
    bool plan_only;
    bool perturb;     /* see kernels/runner/fuzzing.h */
    const char *impl; /* NULL for the input's own */
    double limit_s;   /* 0 for the case's own timeouts */
} probe_request;

/* Pointers are borrowed from `detail`. Release one with probe_free(), which accepts {0}. */
typedef struct {
    result_outcome outcome;
    const char *message;
    double tolerance_used; /* infinite where the runner gave none */
    bool has_reference, reference_fits;
    bool plain_math_passed; /* on the same input; set by the judge of a failure */
    bool is_planned;        /* a plan was asked for, and the impl takes these params. Then: */
    double bytes, flops, largest_elements;
    const cJSON *is_fraction;
    cJSON *detail;
} probe;

probe probe_run(prober *self, const fuzz_input *input, probe_request request);
void probe_free(probe *done);

bool probe_has_passed(const probe *done); /* it ran, and no check failed */
bool probe_has_failed(const probe *done); /* an error, or a verdict that is a failure */

/* A value that the runner did not give is NaN. */
typedef struct {
    bool exists, passed;
    double distance; /* from the reference; `norm_error` is this over the reference's norm */
    double max_abs_error, norm_error;
} output_errors;

output_errors probe_output_errors(const probe *done, int index);
