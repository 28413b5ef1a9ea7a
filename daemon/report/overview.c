#include "report/overview.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "compare/history_run.h"
#include "report/report.h"
#include "report/speedup.h"
#include "report/stale.h"
#include "store/results/series_latest.h"
#include "util/iso_time.h"
#include "util/strmap.h"

enum { TREND_POINTS = 30, MAX_RUNS = 100, DAY_MS = 86400000 };

typedef struct {
    cJSON *json;
    const cJSON **members; /* from store_series_latest() */
    size_t count, capacity;
} overview_row;

typedef struct {
    overview_row *rows;
    strmap by_key;
    strmap by_result; /* the row of each latest result */
} overview_table;

static const char *const ROW_FIELDS[] = {"project", "operator", "device", "metric", "better", NULL};

static char *id_key(const cJSON *object, const char *field)
{
    return text_format("%" PRId64, json_integer(object, field, 0));
}

static char *row_key(const cJSON *item)
{
    const series_key key = series_key_read(item);
    return series_key_text(&key, KEY_PROJECT | KEY_OPERATOR | KEY_DEVICE | KEY_METRIC);
}

static void count_one(cJSON *counts, const char *key)
{
    json_set_integer(counts, key, json_integer(counts, key, 0) + 1);
}

static const char *outcome_of(const cJSON *standing)
{
    const bench_result result = result_read(standing);
    if (json_get(standing, "absent"))
        return "absent";
    if (result_kind(&result) == OUTCOME_GOOD)
        return result.throttled ? "throttled" : "good";
    if (result_kind(&result) == OUTCOME_NONE)
        return "skipped";
    return result.planted                             ? "planted"
           : result.outcome.status == STATUS_MEASURED ? "failed"
                                                      : "error";
}

static void count_outcome(cJSON *holder, const cJSON *standing)
{
    static const char *const kinds[] = {"good",      "failed",  "error", "skipped",
                                        "throttled", "planted", "absent"};
    cJSON *counts = json_object_at(holder, "counts");
    for (size_t i = 0; i < COUNT_OF(kinds) && !json_get(counts, "absent"); i++)
        json_set_integer(counts, kinds[i], 0);
    if (standing)
        count_one(counts, outcome_of(standing));
}

static int64_t time_of(const cJSON *item)
{
    int64_t time_ms = 0;
    if (json_string(item, "time"))
        iso_time_parse(json_string(item, "time"), &time_ms, &(kb_error){0});
    return time_ms;
}

static void keep_newest_time(cJSON *holder, const cJSON *standing)
{
    if (!json_get(holder, "time") || time_of(standing) > time_of(holder))
        json_set_string(holder, "time", json_string(standing, "time"));
}

static void mark_if_stale(cJSON *holder)
{
    if (time_of(holder) && stale_time(time_of(holder)))
        json_set_bool(holder, "stale", true);
}

static void add_standing(overview_table *table, const cJSON *standing)
{
    size_t at = strmap_take(&table->by_key, row_key(standing));
    if (at == STRMAP_NONE) {
        at = table->by_key.count;
        strmap_put(&table->by_key, row_key(standing), at);
        table->rows[at].json = cJSON_CreateObject();
        json_copy_fields(table->rows[at].json, standing, ROW_FIELDS);
    }
    overview_row *row = &table->rows[at];
    row->members = alloc_grow((void *)row->members, row->count, &row->capacity, sizeof(cJSON *));
    row->members[row->count++] = standing;
    strmap_put(&table->by_result, id_key(standing, "result"), at);
    count_outcome(row->json, standing);
    keep_newest_time(row->json, standing);
    if (json_get(standing, "alert"))
        count_one(row->json, "series_alerted");
}

void overview_round(cJSON *numbers)
{
    cJSON *number;
    cJSON_ArrayForEach (number, numbers) {
        char text[32];
        if (!cJSON_IsNumber(number))
            continue;
        snprintf(text, sizeof text, "%.5g", number->valuedouble);
        cJSON_SetNumberHelper(number, strtod(text, NULL));
    }
}

/* A column for each case and a row for each of its last results. Baselines are left out, since
 * they would halve every change of the impls that are held against them. */
static double *recent_values(const overview_row *row, size_t *depth)
{
    strmap baselines = {0};
    for (size_t i = 0; i < row->count; i++) {
        const char *baseline = json_string(row->members[i], "baseline");
        if (baseline && !text_equal(baseline, json_string(row->members[i], "impl")))
            strmap_put(&baselines, text_dup(baseline), i);
    }
    double *values = alloc_zeroed(TREND_POINTS * row->count, sizeof *values);
    for (size_t i = 0; i < TREND_POINTS * row->count; i++)
        values[i] = NAN;
    for (size_t i = 0; i < row->count; i++) {
        const char *impl = json_string(row->members[i], "impl");
        const cJSON *recent = json_get(row->members[i], "recent"), *value;
        const size_t count = (size_t)cJSON_GetArraySize(recent);
        if ((impl && strmap_get(&baselines, impl) != STRMAP_NONE) || count > TREND_POINTS ||
            json_get(row->members[i], "absent"))
            continue;
        size_t step = TREND_POINTS - count;
        /* Values of an earlier timer are on another scale. */
        const size_t first = step + (size_t)json_integer(row->members[i], "timer_changed_at", 0);
        cJSON_ArrayForEach (value, recent) {
            const bool usable = step >= first && cJSON_IsNumber(value) && value->valuedouble > 0;
            values[step++ * row->count + i] = usable ? value->valuedouble : NAN;
        }
        *depth = TREND_POINTS - first > *depth ? TREND_POINTS - first : *depth;
    }
    strmap_free(&baselines);
    return values;
}

/* The geomean of after / before, over the cases that are good at both. */
static void set_change(cJSON *row, const char *key, const double *before, const double *after,
                       size_t count)
{
    double log_sum = 0;
    int64_t cases = 0;
    for (size_t i = 0; i < count; i++) {
        const double ratio = after[i] / before[i];
        cases += !isnan(ratio);
        log_sum += isnan(ratio) ? 0 : log(ratio);
    }
    if (!cases)
        return;
    json_set_number(json_object_at(row, key), "ratio", exp(log_sum / (double)cases));
    json_set_integer(json_object_at(row, key), "cases", cases);
}

static void add_trend(const overview_row *row)
{
    size_t depth = 0;
    double *values = recent_values(row, &depth), level = NAN;
    const double *first = values + (TREND_POINTS - depth) * row->count;
    const double *last = values + (TREND_POINTS - 1) * row->count;
    speedup_point trend[TREND_POINTS];
    speedup_trend(first, depth, row->count, trend);
    for (size_t i = 0; i < depth; i++)
        level = isnan(trend[i].geomean) ? level : trend[i].geomean;
    cJSON *shown = json_array_at(row->json, "trend");
    bool later = false;
    for (size_t i = depth; i-- > 0; later = later || trend[i].cases) {
        /* A step that shares no case with the later ones cannot be put on their scale. */
        const bool linked = trend[i].common_cases || (trend[i].cases && !later);
        cJSON_InsertItemInArray(
            shown, 0, linked ? cJSON_CreateNumber(trend[i].geomean / level) : cJSON_CreateNull());
        if (!linked && trend[i].cases)
            break;
    }
    overview_round(shown);
    if (depth > 1)
        set_change(row->json, "change", last - row->count, last, row->count);
    if (depth > 2)
        set_change(row->json, "trend_change", first, last, row->count);
    free(values);
}

cJSON *overview_add_speedups(cJSON *series_latest)
{
    bench_result *results =
        alloc_zeroed((size_t)cJSON_GetArraySize(series_latest) + 1, sizeof *results);
    size_t count = 0;
    cJSON *standing;
    cJSON_ArrayForEach (standing, series_latest)
        results[count++] = result_read(standing);
    cJSON *cases = speedup_cases(results, count, NULL), *groups = speedup_groups(cases);
    free(results);
    const cJSON *item = cases->child; /* they are in the same order */
    cJSON_ArrayForEach (standing, series_latest) {
        if (!item || json_integer(item, "series", 0) != json_integer(standing, "series", 0))
            continue;
        if (isfinite(json_number(item, "speedup", NAN)))
            json_set_number(standing, "speedup", json_number(item, "speedup", NAN));
        item = item->next;
    }
    cJSON_Delete(cases);
    return groups;
}

/* The impl with the most cases, and of those the best: one that has lost its slow shapes must
 * not take the lead by that. */
static void offer_speedup(cJSON *row, const cJSON *group)
{
    static const char *const fields[] = {"impl", "baseline", "geomean", "cases", "left_out", NULL};
    const cJSON *held = json_get(row, "speedup");
    const int64_t more = json_integer(group, "cases", 0) + json_integer(group, "left_out", 0) -
                         json_integer(held, "cases", 0) - json_integer(held, "left_out", 0);
    const bool better = json_number(group, "geomean", 0) > json_number(held, "geomean", 0);
    if (json_integer(group, "cases", 0) && (more > 0 || (more == 0 && better)))
        json_copy_fields(json_set(row, "speedup", cJSON_CreateObject()), group, fields);
}

static void tally_changes(const overview_table *table, const comparison *compared, cJSON *run)
{
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        if (item->change == CHANGE_BROKEN && item->head->planted)
            count_one(run, "planted");
        if (item->change != CHANGE_REGRESSED && item->change != CHANGE_IMPROVED)
            continue;
        const size_t at = strmap_take(&table->by_result, text_format("%" PRId64, item->head->id));
        if (at == STRMAP_NONE)
            continue;
        cJSON *row = table->rows[at].json;
        count_one(row, compare_change_names[item->change]);
        const double worst = json_number(json_get(row, "worst"), "ratio", 1);
        if (item->change == CHANGE_IMPROVED || fabs(log(item->ratio)) <= fabs(log(worst)))
            continue;
        cJSON *named = json_set(row, "worst", cJSON_CreateObject());
        json_set_integer(named, "series", item->head->series);
        json_set_number(named, "ratio", item->ratio);
    }
}

/* A run of the last day, which the overview judges. */
typedef struct {
    int64_t id;
    cJSON *json; /* NULL if it is not judged */
    earlier_runs earlier;
    bool may_have_stepped;
} recent_run;

typedef struct {
    recent_run *items;
    size_t count, capacity;
} recent_runs;

static void judge_run(store_tx *tx, const overview_table *table, const recent_run *run)
{
    static const char *const fields[] = {"gate",          "reasons",       "counts",
                                         "geomean_ratio", "geomean_cases", NULL};
    stored_comparison stored =
        compare_history_run(tx, run->id, &run->earlier, run->may_have_stepped);
    if (store_ok(tx)) {
        cJSON *report = compare_json(stored.compared, &(compare_view){.limit = 1});
        json_copy_fields(run->json, report, fields);
        cJSON_Delete(report);
        json_set_integer(run->json, "previous_run", stored.base_runs.items[0].id);
        if (stored.base_runs.items[0].commit)
            json_set_string(run->json, "previous_commit", stored.base_runs.items[0].commit);
        tally_changes(table, stored.compared, run->json);
    }
    stored_comparison_free(&stored);
}

static bool is_above_level(const cJSON *standing, const bench_result *latest)
{
    double values[TREND_POINTS];
    size_t count = 0;
    const cJSON *value;
    cJSON_ArrayForEach (value, json_get(standing, "recent")) {
        if (cJSON_IsNumber(value) && count < TREND_POINTS)
            values[count++] = value->valuedouble;
    }
    return history_is_above_level(latest->value, values, count, latest->key.higher_is_better);
}

static recent_runs find_recent_runs(store_tx *tx, const cJSON *series_latest, int64_t since_ms)
{
    recent_runs runs = {0};
    strmap places = {0};
    const cJSON *standing;
    cJSON_ArrayForEach (standing, series_latest) {
        if (json_get(standing, "absent") || time_of(standing) <= since_ms)
            continue;
        const bench_result latest = result_read(standing);
        size_t at = strmap_take(&places, id_key(standing, "run"));
        if (at == STRMAP_NONE) {
            runs.items = alloc_grow(runs.items, runs.count, &runs.capacity, sizeof *runs.items);
            at = runs.count++;
            runs.items[at] = (recent_run){latest.run, .json = store_whole_run(tx, latest.run)};
            strmap_put(&places, id_key(standing, "run"), at);
        }
        recent_run *run = &runs.items[at];
        /* A new series knows of no earlier run, so the next one is asked too. */
        if (run->json && !run->earlier.previous)
            run->earlier = store_earlier_runs(tx, run->id, latest.series);
        run->may_have_stepped |= is_above_level(standing, &latest);
    }
    strmap_free(&places);
    return runs;
}

/* Takes the runs. */
static void add_runs(store_tx *tx, const overview_table *table, recent_runs runs, cJSON *body)
{
    cJSON *judged = json_array_at(body, "runs");
    size_t count = 0;
    for (size_t i = 0; i < runs.count; i++) {
        if (runs.items[i].earlier.previous && ++count <= MAX_RUNS) {
            judge_run(tx, table, &runs.items[i]);
            json_append(judged, runs.items[i].json);
        } else {
            cJSON_Delete(runs.items[i].json);
        }
    }
    json_set_integer(body, "runs_left_out", count > MAX_RUNS ? (int64_t)(count - MAX_RUNS) : 0);
    free(runs.items);
}

static int urgency(const cJSON *row)
{
    const cJSON *counts = json_get(row, "counts");
    if (json_integer(counts, "failed", 0) || json_integer(counts, "error", 0))
        return 3;
    if (json_get(row, "regressed"))
        return 2;
    return json_get(row, "series_alerted") || json_integer(counts, "absent", 0) ||
           json_integer(counts, "throttled", 0);
}

static int most_urgent_first(const void *left, const void *right)
{
    const cJSON *a = ((const overview_row *)left)->json, *b = ((const overview_row *)right)->json;
    int order = urgency(b) - urgency(a);
    for (const char *const *field = ROW_FIELDS; *field && !order; field++) {
        const char *ours = json_string(a, *field), *theirs = json_string(b, *field);
        order = strverscmp(ours ? ours : "", theirs ? theirs : "");
    }
    return order;
}

cJSON *overview_read(store_tx *tx, const char *project)
{
    cJSON *series_latest =
        store_series_latest(tx, &(store_series_filter){.project = project}, NULL);
    cJSON *body = cJSON_CreateObject(), *speedups = overview_add_speedups(series_latest);
    overview_table table = {
        .rows = alloc_zeroed((size_t)cJSON_GetArraySize(series_latest) + 1, sizeof *table.rows)};
    const cJSON *item;
    count_outcome(body, NULL);
    cJSON_ArrayForEach (item, series_latest) {
        add_standing(&table, item);
        count_outcome(body, item);
        keep_newest_time(body, item);
    }
    cJSON_ArrayForEach (item, speedups)
        offer_speedup(table.rows[strmap_take(&table.by_key, row_key(item))].json, item);
    const recent_runs runs = find_recent_runs(tx, series_latest, time_of(body) - DAY_MS);
    for (size_t i = 0; i < table.by_key.count; i++) {
        add_trend(&table.rows[i]);
        mark_if_stale(table.rows[i].json);
        free((void *)table.rows[i].members);
    }
    /* Judging a run takes as much memory again, so these go first. */
    cJSON_Delete(speedups);
    cJSON_Delete(series_latest);
    add_runs(tx, &table, runs, body);
    json_set(body, "open_alerts", store_open_alert_counts(tx, project));
    json_set(body, "stale_suites", stale_suites(tx, project));
    mark_if_stale(body);

    qsort(table.rows, table.by_key.count, sizeof *table.rows, most_urgent_first);
    cJSON *items = json_array_at(body, "items");
    for (size_t i = 0; i < table.by_key.count; i++)
        json_append(items, table.rows[i].json);
    strmap_free(&table.by_key);
    strmap_free(&table.by_result);
    free(table.rows);
    return body;
}
