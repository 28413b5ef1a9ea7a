/* search.h: looks for a failing input of each impl, near a suite's cases. See
 * docs/how-to/fuzzing.md. */
#pragma once

#include "fuzz/judge.h"
#include "suite/catalog.h"

/* One impl of one operator, and what became of it. */
typedef struct {
    const char *operator_name, *impl;
    const cJSON *op;
    int64_t passed, unfair, skipped;
    int64_t passed_large; /* those with a tensor of over 2^31 elements */
    char *unsupported;    /* why none of its cases can run here; or NULL */
    bool has_fault;
    fuzz_input input; /* the fault's, shrunk */
    probe fault;
    bool needs_seed; /* the fault did not show under other seeds */
} fuzz_report;

typedef struct {
    int64_t time_ns;
    uint32_t seed;
    void (*on_report)(void *context, const fuzz_report *report); /* once for each impl */
    void *context;
} fuzz_options;

/* `cases` are one device's, and scripts among them are passed over. A fault is reported at once,
 * and ends the search of its impl. `on->status` says whether the search was cut short. */
void fuzz_search(prober *on, const catalog *cat, const cJSON *cases, const fuzz_options *options);
