/* benchmark.h: one entry of a suite's `benchmarks`, checked. Private to this folder. */
#pragma once

#include "suite/catalog.h"
#include "suite/python_script.h"
#include "suite/target.h"
#include "util/jsonc.h"

typedef struct {
    const char *name;
    const cJSON *described;
    bool named;   /* by the suite, so that a device which lacks it gets a skip */
    bool implied; /* here only because it is the baseline */
} benchmark_impl;

typedef struct {
    const cJSON *node, *op; /* a script has no `op` */
    benchmark_impl *impls;  /* the caller frees it, even where reading failed */
    size_t impl_count;
    python_scripts scripts; /* of a `script`; the caller frees them too */
} benchmark;

struct suite {
    jsonc *doc;
    const catalog *cat;
    char *name;
    benchmark *benchmarks;
    size_t count;
    cJSON *operators, *device_names;
};

bool benchmark_read(benchmark *bench, const jsonc *doc, const cJSON *node, const catalog *cat,
                    kb_error *err);

/* These two visit every case, so check the number of cases first. */
bool benchmark_check_rules_match(const benchmark *bench, const jsonc *doc, kb_error *err);
bool suite_check_duplicates(const struct suite *s, const suite_target *target, kb_error *err);
