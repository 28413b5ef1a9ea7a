#include "fuzz/search.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "fuzz/mutate.h"
#include "fuzz/resize.h"
#include "fuzz/shrink.h"

/* About a second's work for the reference and the plain math. */
static const fuzz_budget gpu_budget = {1e9, 2e11}, host_budget = {8e6, 5e7};

/* For offsets past 2^31. The runner skips what does not fit in memory. */
static const fuzz_budget large_budget = {INFINITY, 2e13};
#define LARGE_ELEMENTS 0x1p31
enum { LAUNCHES_PER_LARGE_INPUT = 40, MAX_LARGE_INPUTS = 4 };

#define MIN_LIMIT_S 10.0
#define MIN_SHRINKING_NS 20000000000

/* A few outputs that nearly cancel can miss a relative tolerance by chance, but not by this much.
 */
#define GROSS_TOLERANCE_USED 100

typedef struct {
    fuzz_report report;
    const cJSON **bases;
    size_t base_count, base_capacity;
    number_params params;
    fuzz_input ordinary; /* has no params until the search of this impl has begun */
    fuzz_judge judge;
    uint64_t random;
    int64_t spent_ns, large_inputs;
    bool done;
} target;

typedef struct {
    prober *on;
    const fuzz_options *options;
    fuzz_budget budget;
    bool on_gpu;
    target *targets;
    size_t count, capacity;
} search;

static void add_case(search *s, const catalog *cat, const cJSON *definition)
{
    const bench_case wanted = case_read(definition);
    if (wanted.script)
        return;
    target *t = s->targets;
    while (t && t < s->targets + s->count &&
           !(text_equal(t->report.operator_name, wanted.operator_name) &&
             text_equal(t->report.impl, wanted.impl)))
        t++;
    if (!t || t == s->targets + s->count) {
        s->targets = alloc_grow(s->targets, s->count, &s->capacity, sizeof *t);
        t = &s->targets[s->count++];
        const cJSON *op = catalog_operator(cat, wanted.operator_name, NULL);
        *t = (target){
            .report = {.operator_name = wanted.operator_name, .impl = wanted.impl, .op = op},
            .params = number_params_of(op),
            .random = s->options->seed};
    }
    t->bases = alloc_grow(t->bases, t->base_count, &t->base_capacity, sizeof(const cJSON *));
    t->bases[t->base_count++] = definition;
}

static probe plan_of(search *s, const fuzz_input *input)
{
    return probe_run(s->on, input, (probe_request){.plan_only = true});
}

static void finish(search *s, target *t)
{
    t->done = true;
    s->options->on_report(s->options->context, &t->report);
}

static input_verdict try_input(search *s, target *t, const fuzz_input *input)
{
    fuzz_report *report = &t->report;
    probe seen;
    input_verdict verdict = judge_input(&t->judge, input, &seen);
    const bool is_error = seen.outcome.status == STATUS_ERROR;
    const bool repeats =
        verdict == INPUT_FAULT && (is_error || judge_fault_repeats(&t->judge, input, &seen));
    if (verdict == INPUT_FAULT && !repeats && seen.outcome.verdict == VERDICT_MISMATCH &&
        seen.tolerance_used < GROSS_TOLERANCE_USED && input != &t->ordinary)
        verdict = INPUT_UNFAIR;
    report->passed += verdict == INPUT_PASSED;
    report->skipped += verdict == INPUT_SKIPPED;
    report->unfair += verdict == INPUT_UNFAIR;
    if (verdict != INPUT_FAULT) {
        probe_free(&seen);
        return verdict;
    }
    report->has_fault = true;
    report->input = fuzz_input_copy(input);
    report->fault = seen;
    const int64_t quarter_ns = s->options->time_ns / 4;
    if (seen.outcome.reason != REASON_TIMEOUT)
        fuzz_shrink(&t->judge, report->op, &report->input, &report->fault,
                    clock_monotonic_ns() +
                        (quarter_ns > MIN_SHRINKING_NS ? quarter_ns : MIN_SHRINKING_NS));
    report->needs_seed =
        !repeats && !judge_fault_repeats(&t->judge, &report->input, &report->fault);
    finish(s, t);
    return verdict;
}

/* Tries the first case that the impl takes, with the suite's own timeouts. */
static void begin(search *s, target *t)
{
    for (size_t i = 0; i < t->base_count && !t->ordinary.params; i++) {
        fuzz_input input = fuzz_input_of(t->bases[i], t->report.op, random_bits(&t->random));
        probe plan = plan_of(s, &input);
        if (plan.outcome.status == STATUS_ERROR || plan.is_planned) {
            if (plan.is_planned)
                resize_within(s->on, &t->params, 0, s->budget, &input, &plan, &t->random);
            t->ordinary = fuzz_input_copy(&input);
        }
        free(t->report.unsupported);
        t->report.unsupported = t->ordinary.params ? NULL : text_dup(plan.message);
        fuzz_input_free(&input);
        probe_free(&plan);
    }
    if (!t->ordinary.params) {
        finish(s, t);
        return;
    }
    const int64_t start_ns = clock_monotonic_ns();
    t->judge =
        (fuzz_judge){.prober = s->on,
                     .ordinary = &t->ordinary,
                     .has_other_impls = cJSON_GetArraySize(json_get(t->report.op, "impls")) > 1};
    try_input(s, t, &t->ordinary);
    t->judge.limit_s = fmax(MIN_LIMIT_S, 3e-9 * (double)(clock_monotonic_ns() - start_ns));
}

/* Most inputs are far below the budget, as many small ones find more than a few large. */
static fuzz_budget random_budget(const search *s, target *t)
{
    const double share = exp2(-3 * (double)random_below(&t->random, 4));
    return (fuzz_budget){s->budget.bytes * share, s->budget.flops * share};
}

/* As a bit, for resize_within(). */
static uint32_t largest_size(const number_params *params, const fuzz_input *input)
{
    uint32_t bit = 0;
    double largest = 0;
    for (size_t i = 0; i < params->count; i++) {
        const double size = json_number(input->params, params->items[i].name, 0);
        if (params->items[i].type == NUMBER_INT && size > largest) {
            largest = size;
            bit = 1U << i;
        }
    }
    return bit;
}

static void try_nearby(search *s, target *t, fuzz_input *input)
{
    const size_t what = random_below(&t->random, 3); /* params, values, or both */
    uint32_t mutated = 0;
    for (bool more = what != 1 && t->params.count > 0; more; more = random_below(&t->random, 2))
        mutated |= 1U << mutate_param(input, &t->params, &t->random);
    probe plan = plan_of(s, input);
    if (plan.is_planned) {
        /* Accumulated error needs one long dimension, so half of the time the other dimensions
         * shrink first. */
        const uint32_t longest = random_below(&t->random, 2) ? largest_size(&t->params, input) : 0;
        resize_within(s->on, &t->params, mutated | longest, random_budget(s, t), input, &plan,
                      &t->random);
        resize_within(s->on, &t->params, mutated, s->budget, input, &plan, &t->random);
    }
    if (what != 0)
        mutate_values(input, plan.is_fraction, &t->random);
    /* A plan that fails is the operator's way to refuse params, and says nothing of the impl. */
    if (budget_covers(s->budget, &plan))
        try_input(s, t, input);
    else
        t->report.skipped++;
    probe_free(&plan);
}

static void try_large(search *s, target *t, fuzz_input *input)
{
    t->large_inputs++;
    probe plan = plan_of(s, input);
    if (plan.is_planned) {
        resize_within(s->on, &t->params, 0, s->budget, input, &plan, &t->random);
        resize_past(s->on, &t->params, LARGE_ELEMENTS, input, &plan, &t->random);
    }
    if (budget_covers(large_budget, &plan) && plan.largest_elements > LARGE_ELEMENTS)
        t->report.passed_large += try_input(s, t, input) == INPUT_PASSED;
    probe_free(&plan);
}

static void step(search *s, target *t)
{
    if (!t->ordinary.params) {
        begin(s, t);
        return;
    }
    const cJSON *base = t->bases[random_below(&t->random, t->base_count)];
    fuzz_input input = fuzz_input_of(base, t->report.op, random_bits(&t->random));
    if (s->on_gpu && t->large_inputs < MAX_LARGE_INPUTS &&
        t->report.passed >= LAUNCHES_PER_LARGE_INPUT << 2 * t->large_inputs)
        try_large(s, t, &input);
    else
        try_nearby(s, t, &input);
    fuzz_input_free(&input);
}

static target *least_searched(search *s)
{
    target *least = NULL;
    for (size_t i = 0; i < s->count; i++) {
        if (!s->targets[i].done && (!least || s->targets[i].spent_ns < least->spent_ns))
            least = &s->targets[i];
    }
    return least;
}

void fuzz_search(prober *on, const catalog *cat, const cJSON *cases, const fuzz_options *options)
{
    const bool on_gpu = device_is_gpu(case_runner_device(on->runner));
    search s = {.on = on,
                .options = options,
                .budget = on_gpu ? gpu_budget : host_budget,
                .on_gpu = on_gpu};
    for (const cJSON *definition = cases->child; definition; definition = definition->next)
        add_case(&s, cat, definition);
    int64_t deadline_ns = clock_monotonic_ns() + options->time_ns;
    for (target *t; on->status == EXECUTOR_DONE && (t = least_searched(&s));) {
        /* Each impl gets its first case, however short the time. */
        const int64_t start_ns = clock_monotonic_ns();
        const bool had_begun = t->ordinary.params != NULL;
        if (start_ns >= deadline_ns && had_begun)
            break;
        step(&s, t);
        /* Time spent shrinking a failing input extends the deadline, so that other impls keep their
         * time. An impl's first case is not counted against it, since that may include the runner's
         * start. */
        const int64_t took_ns = clock_monotonic_ns() - start_ns;
        deadline_ns += t->report.has_fault ? took_ns : 0;
        t->spent_ns += had_begun ? took_ns : 1; /* after those not yet begun */
    }
    for (size_t i = 0; i < s.count; i++) {
        target *t = &s.targets[i];
        if (!t->done)
            finish(&s, t);
        fuzz_input_free(&t->ordinary);
        fuzz_input_free(&t->report.input);
        probe_free(&t->report.fault);
        free(t->report.unsupported);
        free(t->bases);
    }
    free(s.targets);
}
