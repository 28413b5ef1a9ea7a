#include "gate/pooled.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "gate/outputs.h"
#include "gate/reading.h"
#include "model/peak_memory.h"
#include "stats/changepoint/detect.h"
#include "store/runs/pairs.h"

/* The attempts of one series in one job. Attempt N is at index N - 1. */
typedef struct {
    pooled_case item;
    paired_attempt attempts[MAX_ATTEMPTS];
    int64_t results[MAX_ATTEMPTS][SIDES];
    attempt_outputs outputs[MAX_ATTEMPTS];
    int last_attempt;
    bool had_trouble; /* a result that is not good */
    bool has_least[SIDES];
    double first_host_ns[SIDES];
    bool cpu_bound; /* in the first result of either side */
    bool is_script; /* the series of a script itself, which has only errors and skips */
} series_attempts;

typedef struct {
    pooled_cases done;
    size_t capacity;
    series_attempts now;
    series_attempts *scripts; /* they are read first, and judged last */
    size_t script_count, script_capacity;
} pooling;

static side_reading reading_of(const store_attempt *row)
{
    const result_outcome outcome = outcome_parse(row->status, row->reason, row->verdict);
    side_reading reading = {.kind = reading_kind_of(outcome),
                            .level = reading_level(row->quantiles, row->value),
                            .throttled = row->throttled,
                            .host_level = row->host_ns};
    if (row->host_ns > 0)
        reading.host_error = row->host_interval_ns / (2 * 1.96 * row->host_ns);
    if (row->value != 0)
        reading.error = fabs(row->interval / (2 * 1.96 * row->value));
    return reading;
}

/* Leaves out the attempts that say nothing of the series. */
static pooled_case judge_series(const series_attempts *series)
{
    paired_attempt attempts[MAX_ATTEMPTS] = {0};
    const int64_t *results[MAX_ATTEMPTS] = {series->results[0]};
    size_t count = 0;
    for (int i = 0; i < series->last_attempt; i++) {
        const side_reading *sides = series->attempts[i].sides;
        if (sides[SIDE_BASE].kind == READING_NONE && sides[SIDE_HEAD].kind == READING_NONE &&
            !series->results[i][SIDE_BASE] && !series->results[i][SIDE_HEAD])
            continue;
        results[count] = series->results[i];
        attempts[count++] = series->attempts[i];
    }
    pooled_case item = series->item;
    item.verdict = attempts_judge(attempts, count, &item.rules);
    for (int side = 0; side < SIDES; side++) {
        item.results[side] = results[item.verdict.shown[side]][side];
        item.levels[side] = attempts[item.verdict.shown[side]].sides[side].level;
    }
    return item;
}

static void add_case(pooling *p, pooled_case item)
{
    p->done.cases = alloc_grow(p->done.cases, p->done.count, &p->capacity, sizeof item);
    p->done.cases[p->done.count++] = item;
}

static bool shares_pair(const pooled_case *item, const pooled_case *script)
{
    const int64_t pair = script->pairs[script->pairs[SIDE_HEAD] ? SIDE_HEAD : SIDE_BASE];
    return item->pairs[SIDE_HEAD] == pair || item->pairs[SIDE_BASE] == pair;
}

/* A case that is absent because its script failed or was cut short shares that outcome. */
static void share_attempts(series_attempts *series, series_attempts *script)
{
    for (int i = 0; i < series->last_attempt; i++) {
        for (int side = 0; side < SIDES; side++) {
            const reading_kind kind = script->attempts[i].sides[side].kind;
            if (!series->results[i][side] &&
                (attempts_is_failure(kind) || kind == READING_CUT_SHORT))
                series->attempts[i].sides[side].kind = kind;
        }
    }
    if (script->last_attempt < series->last_attempt)
        script->last_attempt = series->last_attempt;
}

/* While it is unclear whether the outputs changed, the case gets more attempts. This frees the
 * sketches. */
static void judge_outputs(series_attempts *series, attempt_verdict *verdict)
{
    verdict->outputs = outputs_judge(series->outputs, (size_t)series->last_attempt);
    verdict->settled &= verdict->outputs != OUTPUTS_IN_DOUBT || verdict->head_lost;
    size_t known = 0;
    for (int i = 0; i < series->last_attempt; i++) {
        known += series->outputs[i].sides[SIDE_BASE].is_known;
        for (int side = 0; side < SIDES; side++)
            free(series->outputs[i].sides[side].items);
    }
    if (verdict->outputs != OUTPUTS_ALIKE && known > verdict->used)
        verdict->used = known;
}

static void finish_series(pooling *p)
{
    if (!p->now.last_attempt)
        return;
    if (p->now.is_script) {
        p->scripts = alloc_grow(p->scripts, p->script_count, &p->script_capacity, sizeof p->now);
        p->scripts[p->script_count++] = p->now;
        return;
    }
    for (size_t i = 0; i < p->script_count; i++) {
        if (shares_pair(&p->now.item, &p->scripts[i].item))
            share_attempts(&p->now, &p->scripts[i]);
    }
    pooled_case item = judge_series(&p->now);
    judge_outputs(&p->now, &item.verdict);
    add_case(p, item);
}

/* A script has a result of its own only in attempts in which it failed or was skipped. If the
 * verdict is that it works, it is not listed as a case, and its errors become a note on the cases
 * that it reported. */
static void finish_script(pooling *p, series_attempts *script)
{
    for (int i = 0; i < script->last_attempt; i++) {
        for (int side = 0; side < SIDES; side++) {
            if (!script->results[i][side] && script->item.rules.planned[side])
                script->attempts[i].sides[side].kind = READING_GOOD;
        }
    }
    script->item.rules.min_change = DETECT_DEFAULTS.min_change;
    const pooled_case judged = judge_series(script);
    if (!judged.verdict.settled || judged.results[SIDE_BASE] || judged.results[SIDE_HEAD]) {
        add_case(p, judged);
        return;
    }
    for (size_t i = 0; i < p->done.count; i++) {
        attempt_verdict *verdict = &p->done.cases[i].verdict;
        if (!shares_pair(&p->done.cases[i], &judged) || verdict->head_lost ||
            verdict->errors_on_both)
            continue;
        if (!verdict->head_failures)
            verdict->head_failures = judged.verdict.head_failures;
        if (!verdict->base_failures)
            verdict->base_failures = judged.verdict.base_failures;
    }
}

/* The stricter side's setting applies, so that a head cannot pass by raising it. */
static void take_min_change(attempt_rules *rules, const store_attempt *row)
{
    const double min_change = reading_min_change(row->min_change, row->tick, row->value);
    rules->min_change = rules->min_change > 0 ? fmin(rules->min_change, min_change) : min_change;
}

/* Only a gate judges the CPU's time. Other paired runs are about a step in the GPU's time. */
static void take_host_cost(series_attempts *series, int side, const store_attempt *row)
{
    double *first_ns = series->first_host_ns;
    first_ns[side] = row->host_ns;
    series->cpu_bound |= row->cpu_bound;
    if (row->in_gate && series->cpu_bound && first_ns[SIDE_BASE] > 0 && first_ns[SIDE_HEAD] > 0)
        series->item.rules.host_min_change =
            fmax(series->item.rules.min_change, host_min_change(first_ns[SIDE_BASE]));
}

static void take_call(series_attempts *series, int side, const store_attempt *row)
{
    const int at = row->attempt - 1;
    const bool is_good = series->attempts[at].sides[side].kind == READING_GOOD;
    series->had_trouble |= !is_good;
    text_copy(series->item.call, sizeof series->item.call,
              row->call && !series->had_trouble ? row->call : "");
    output_sketches *outputs = &series->outputs[at].sides[side];
    if (is_good && row->call && row->in_gate && !outputs->is_known)
        *outputs = outputs_read(row->outputs);
}

static void add_row(void *context, const store_attempt *row)
{
    pooling *p = context;
    series_attempts *now = &p->now;
    if (row->attempt < 1 || row->attempt > MAX_ATTEMPTS)
        return;
    if (row->series != now->item.series || row->job != now->item.job) {
        finish_series(p);
        const attempt_rules rules = {
            {[SIDE_HEAD] = row->head_planned, [SIDE_BASE] = row->base_planned},
            .cases = (double)row->cases,
            .higher_is_better = row->higher_is_better,
            .is_exact = peak_memory_is_metric(row->metric)};
        *now = (series_attempts){.item = {.series = row->series, .job = row->job, .rules = rules},
                                 .is_script = row->is_script};
    }
    const int side = row->is_base ? SIDE_BASE : SIDE_HEAD, at = row->attempt - 1;
    /* An interrupted attempt is made again, but its failure stands: see store_half_pair_reopen().
     */
    if (attempts_is_failure(now->attempts[at].sides[side].kind))
        return;
    now->last_attempt = row->attempt;
    now->attempts[at].sides[side] = reading_of(row);
    now->results[at][side] = row->result;
    now->item.pairs[side] = row->pair;
    take_call(now, side, row);
    /* Only each side's first result sets the threshold, so later ones cannot change a verdict. */
    if (text_equal(row->status, "measured") && !now->has_least[side]) {
        take_min_change(&now->item.rules, row);
        take_host_cost(now, side, row);
        now->has_least[side] = true;
    }
}

static int by_series_and_job(const void *left, const void *right)
{
    const pooled_case *a = left, *b = right;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return (a->job > b->job) - (a->job < b->job);
}

pooled_cases pooled_of_job(store_tx *tx, int64_t run, int64_t job)
{
    pooling p = {0};
    store_pair_each_attempt(tx, run, job, add_row, &p);
    finish_series(&p);
    for (size_t i = 0; i < p.script_count; i++)
        finish_script(&p, &p.scripts[i]);
    free(p.scripts);
    if (p.done.count)
        qsort(p.done.cases, p.done.count, sizeof *p.done.cases, by_series_and_job);
    return p.done;
}

static int badness(const pooled_case *item)
{
    const attempt_verdict *verdict = &item->verdict;
    if (verdict->direction == (item->rules.higher_is_better ? -1 : 1) || verdict->head_lost ||
        verdict->host_rose)
        return 3;
    if (!verdict->settled || verdict->throttled || verdict->slowdown_possible ||
        verdict->host_rise_possible || verdict->errors_on_both ||
        verdict->outputs == OUTPUTS_CHANGED)
        return 2;
    return verdict->noisy || verdict->head_failures || verdict->base_failures;
}

pooled_cases pooled_of_run(store_tx *tx, int64_t run)
{
    pooled_cases all = pooled_of_job(tx, run, 0);
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (!kept || all.cases[kept - 1].series != all.cases[i].series)
            all.cases[kept++] = all.cases[i];
        else if (badness(&all.cases[i]) > badness(&all.cases[kept - 1]))
            all.cases[kept - 1] = all.cases[i];
    }
    all.count = kept;
    return all;
}
