/* result.h: what happened to one case (docs/reference/results.md), and the one rule for whether
 * that is good. Everything here is pure. */
#pragma once

#include "model/series_key.h"
#include "util/strmap.h"

typedef enum { STATUS_NONE, STATUS_MEASURED, STATUS_SKIPPED, STATUS_ERROR } result_status;

typedef enum {
    VERDICT_NONE,
    VERDICT_PASS,
    VERDICT_UNCHECKED,
    VERDICT_OUT_OF_BOUNDS,
    VERDICT_INPUT_MODIFIED,
    VERDICT_UNWRITTEN,
    VERDICT_NONFINITE,
    VERDICT_MISMATCH,
    VERDICT_NONDETERMINISTIC,
    VERDICT_MEMOIZED,
    VERDICT_OTHER, /* a word that this release does not know, which counts as a failure */
} result_verdict;

typedef enum {
    REASON_NONE,
    REASON_MEMORY,
    REASON_SHARED_MEMORY,
    REASON_UNSUPPORTED,
    REASON_BUSY,
    REASON_CANCELLED,
    REASON_MACHINE,
    REASON_CRASH,
    REASON_TIMEOUT,
    REASON_EXCEPTION,
    REASON_CUDA_ERROR,
    REASON_BUILD,
    REASON_TIMER,
    REASON_OTHER, /* an import may give any word */
} result_reason;

/* The flags that code decides on. The detail has the names of the others. */
typedef enum {
    FLAG_THROTTLED,
    FLAG_TOO_FAST,
    FLAG_UNTIMED_SETUP,
    FLAG_PARTIAL_OUTPUTS,
    FLAG_OWN_TOLERANCE,
    FLAG_GRAPH_FALLBACK,
    FLAG_UNGUARDED_OUTPUTS,
    FLAG_CPU_BOUND,
    FLAG_UNTRACED_WORK,
    FLAG_OTHER,
    FLAG_KINDS,
} result_flag;

extern const char *const result_flag_names[FLAG_KINDS];

typedef struct {
    result_status status;
    result_reason reason;
    result_verdict verdict;
} result_outcome;

result_outcome outcome_parse(const char *status, const char *reason, const char *verdict);
result_outcome outcome_read(const cJSON *result); /* far cheaper than result_read() */

typedef enum {
    OUTCOME_GOOD, /* measured, and its answer was correct or had no reference */
    OUTCOME_BAD,  /* an error, or a wrong answer */
    OUTCOME_NONE, /* skipped or absent */
} outcome_kind;

outcome_kind outcome_kind_of(result_outcome outcome);

/* Whether the case never had its turn, so that the outcome says nothing about the code. */
bool outcome_is_cut_short(result_outcome outcome);

bool verdict_has_failed(result_verdict verdict);

const char *verdict_name(result_verdict verdict); /* NULL for VERDICT_NONE and VERDICT_OTHER */

const char *reason_name(result_reason reason); /* NULL for REASON_NONE and REASON_OTHER */

/* The CPU's cost of one call. Each is NaN where the result does not give it. */
typedef struct {
    double ns, ci_low_ns, ci_high_ns;
} host_cost;

/* The store reads results in bulk as brief ones, which take a tenth of the memory. Their `detail`
 * is shared, so it has only what many results have in common: no id, series, operator, impl,
 * params, values or kernels, and of `accuracy` and `conditions` only the tolerances and clocks. */
typedef struct {
    int64_t kernels;       /* the store's id for them, or 0 */
    double tolerance_used; /* or NaN */
} result_brief;

typedef struct {
    int64_t id, series, run; /* 0 unless it comes from a service */
    series_key key;
    const char *device_id; /* which GPU of its model, or NULL */
    result_outcome outcome;
    const char *message;           /* why it was not measured, or NULL */
    double value, ci_low, ci_high; /* in the key's unit; NaN where there is none */
    host_cost host;
    double tick;          /* the timer's resolution in that unit, or 0 */
    double min_change;    /* the suite's setting as a share, or 0 for the default */
    const char *baseline; /* the impl that its speed-up is measured against, or NULL */
    unsigned flags;       /* a bit for each result_flag */
    bool throttled;       /* measured on a slowed GPU. A steady power cap does not count */
    bool from_script;     /* a script of the suite reported it */
    bool planted;         /* it is meant to fail, as in `selftest` */
    const cJSON *detail;  /* the whole result, which the fields above borrow from */
    result_brief brief;   /* only where result_is_brief() */
} bench_result;

bench_result result_read(const cJSON *json);

bool result_is_brief(const bench_result *result);

/* A brief result with a detail of its own, which has everything but its kernels. */
bench_result result_expand(const bench_result *brief);

bool result_has_kernels(const bench_result *result); /* even if it is brief */

unsigned result_flags_read(const cJSON *list); /* a result's `flags`, as a bit for each */

void result_add_flag(cJSON *result, const char *code, const char *message);
void result_remove_flag(cJSON *result, const char *code);

bool result_has_flag(const bench_result *result, result_flag flag);

/* Whether it has a flag that a reader should heed. Every Python impl that returns its outputs has
 * `unguarded_outputs`, so that one is no warning. */
bool result_has_warning(const bench_result *result);

outcome_kind result_kind(const bench_result *result); /* NULL is an absent result */

/* The standard error that the 95% interval stands for, as a share of the value; or NaN. */
double result_relative_error(const bench_result *result);

/* A parsed copy of a field of the detail, which may have been left as raw JSON; or NULL. */
cJSON *result_copy_detail(const bench_result *result, const char *key);

/* Results, and all that they point to. Start from {0}. Adding one may move the others. */
typedef struct result_list {
    bench_result *items;
    size_t count, capacity;
    struct result_list *shared; /* owns the details of brief results; or NULL */
    strmap names;               /* their operators and impls */
} result_list;

bench_result *result_list_add(result_list *list, cJSON *json); /* takes `json` */
void result_free(bench_result *result); /* one that no list holds any longer */
void result_list_free(result_list *list);

/* Whether their `software.timer` differs. A time can then move although the code did not. */
bool result_timers_differ(const bench_result *a, const bench_result *b);

/* The smallest rise from this `host_ns` that counts, as a share. */
double host_min_change(double base_ns);

/* The size of a change, as the logarithm of a ratio; infinite if it reaches or crosses zero. */
double value_distance(double before, double after);

/* The logarithm of how many times worse `after` is; NaN unless both are above zero. */
double value_worsening(double before, double after, bool higher_is_better);

/* How many times better a result is than its baseline, which may be NULL. NaN unless both are good
 * and neither was throttled. */
double result_speedup(const bench_result *result, const bench_result *baseline);
