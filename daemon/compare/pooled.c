#include "compare/pooled.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "detect/detect.h"
#include "model/result.h"
#include "store/pairs.h"

/* The attempts of one series in one job, as they are read. */
typedef struct {
    pooled_cases done;
    size_t capacity;
    pooled_case now;
    paired_attempt attempts[ATTEMPTS_MOST];
    int64_t results[ATTEMPTS_MOST][SIDES];
    size_t count;
    int number; /* of the last of them */
} pooling;

static reading_kind kind_of(const store_attempt *row)
{
    if (text_equal(row->reason, "busy") || text_equal(row->reason, "cancelled"))
        return READING_CUT_SHORT;
    const outcome_kind outcome =
        outcome_kind_of(outcome_parse(row->status, row->reason, row->verdict));
    if (outcome == OUTCOME_BAD)
        return text_equal(row->status, "measured") ? READING_WRONG : READING_ERROR;
    return outcome == OUTCOME_GOOD ? READING_GOOD : READING_NONE;
}

static side_reading reading_of(const store_attempt *row)
{
    side_reading reading = {kind_of(row), row->value, 0, row->throttled};
    if (row->value != 0)
        reading.error = fabs(row->interval / (2 * 1.96 * row->value));
    double quantiles[ATTEMPT_QUANTILES];
    size_t count = 0;
    const cJSON *quantile;
    cJSON_ArrayForEach (quantile, row->quantiles) {
        if (count < ATTEMPT_QUANTILES && cJSON_IsNumber(quantile))
            quantiles[count++] = quantile->valuedouble;
    }
    if (count == ATTEMPT_QUANTILES)
        reading.level = attempts_level(quantiles);
    return reading;
}

static void finish_series(pooling *p)
{
    if (!p->count)
        return;
    pooled_case *item = &p->now;
    item->verdict = attempts_judge(p->attempts, p->count, &item->rules);
    for (int side = 0; side < SIDES; side++) {
        item->results[side] = p->results[item->verdict.shown[side]][side];
        item->levels[side] = p->attempts[item->verdict.shown[side]].sides[side].level;
    }
    p->done.cases = alloc_grow(p->done.cases, p->done.count, &p->capacity, sizeof *item);
    p->done.cases[p->done.count++] = *item;
    p->count = 0;
}

/* The stricter side's counts, so that a change cannot excuse itself. */
static void take_least_change(attempt_rules *rules, const store_attempt *row)
{
    const double wanted = row->min_change > 0 ? row->min_change : DETECT_DEFAULTS.min_change;
    const double least = fmax(wanted, row->value > 0 ? 2 * row->tick / row->value : 0);
    rules->least = rules->least > 0 ? fmin(rules->least, least) : least;
}

static void add_row(void *context, const store_attempt *row)
{
    pooling *p = context;
    if (row->series != p->now.series || row->job != p->now.job) {
        finish_series(p);
        p->now = (pooled_case){
            .series = row->series,
            .job = row->job,
            .higher_is_better = row->higher_is_better,
            .rules = {{[SIDE_HEAD] = row->head_planned, [SIDE_BASE] = row->base_planned},
                      .cases = (double)row->cases}};
    }
    if (!p->count || row->attempt != p->number) {
        if (p->count == ATTEMPTS_MOST)
            return;
        p->number = row->attempt;
        p->attempts[p->count] = (paired_attempt){0};
        p->results[p->count][SIDE_BASE] = p->results[p->count][SIDE_HEAD] = 0;
        p->count++;
    }
    const int side = row->is_base ? SIDE_BASE : SIDE_HEAD;
    p->attempts[p->count - 1].sides[side] = reading_of(row);
    p->results[p->count - 1][side] = row->result;
    p->now.pairs[side] = row->pair;
    /* Later attempts must not move the bar under a verdict that has been reached. */
    if (text_equal(row->status, "measured") && (p->count == 1 || p->now.rules.least == 0))
        take_least_change(&p->now.rules, row);
}

pooled_cases pooled_of_job(store_tx *tx, int64_t run, int64_t job)
{
    pooling p = {0};
    store_pair_each_attempt(tx, run, job, add_row, &p);
    finish_series(&p);
    return p.done;
}

static int badness(const pooled_case *item)
{
    const attempt_verdict *verdict = &item->verdict;
    if (verdict->direction == (item->higher_is_better ? -1 : 1) || verdict->head_lost)
        return 2;
    return !verdict->settled || verdict->throttled || verdict->noisy;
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

static int by_series(const void *wanted, const void *item)
{
    const int64_t a = *(const int64_t *)wanted, b = ((const pooled_case *)item)->series;
    return (a > b) - (a < b);
}

const pooled_case *pooled_find(const pooled_cases *pooled, int64_t series)
{
    return pooled->count
               ? bsearch(&series, pooled->cases, pooled->count, sizeof *pooled->cases, by_series)
               : NULL;
}
