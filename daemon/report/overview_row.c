#include "report/overview_row.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "compare/history_run.h"
#include "report/speedup.h"
#include "store/results/series_latest.h"
#include "util/iso_time.h"
#include "util/strmap.h"

enum { TREND_POINTS = 30 };

typedef struct {
    cJSON *json;
    const cJSON **members; /* from store_series_latest() */
    size_t count;
} overview_row;

void overview_set_counts(cJSON *holder, const int64_t counts[LATEST_KINDS])
{
    static const char *const names[LATEST_KINDS] = {"good",      "failed",  "error", "skipped",
                                                    "throttled", "planted", "absent"};
    cJSON *object = json_object_at(holder, "counts");
    for (int kind = 0; kind < LATEST_KINDS; kind++)
        json_set_integer(object, names[kind], counts[kind]);
}

static latest_kind kind_of(const bench_result *latest)
{
    if (json_get(latest->detail, "absent"))
        return LATEST_ABSENT;
    if (result_kind(latest) == OUTCOME_GOOD)
        return latest->throttled ? LATEST_THROTTLED : LATEST_GOOD;
    if (result_kind(latest) == OUTCOME_NONE)
        return LATEST_SKIPPED;
    return latest->planted                             ? LATEST_PLANTED
           : latest->outcome.status == STATUS_MEASURED ? LATEST_FAILED
                                                       : LATEST_ERROR;
}

static int64_t time_of(const cJSON *item)
{
    int64_t time_ms = 0;
    if (json_string(item, "time"))
        iso_time_parse(json_string(item, "time"), &time_ms, &(kb_error){0});
    return time_ms;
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

/* A column for each case and a row for each of its last results. Baselines are left out, since they
 * would halve every change of the impls that are compared with them. */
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
    cJSON *member;
    cJSON_ArrayForEach (member, series_latest)
        results[count++] = result_read(member);
    cJSON *cases = speedup_cases(results, count, NULL), *groups = speedup_groups(cases);
    free(results);
    const cJSON *item = cases->child; /* they are in the same order */
    cJSON_ArrayForEach (member, series_latest) {
        if (!item || json_integer(item, "series", 0) != json_integer(member, "series", 0))
            continue;
        if (isfinite(json_number(item, "speedup", NAN)))
            json_set_number(member, "speedup", json_number(item, "speedup", NAN));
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

static bool is_above_level(const cJSON *member, const bench_result *latest)
{
    double values[TREND_POINTS];
    size_t count = 0;
    const cJSON *value;
    cJSON_ArrayForEach (value, json_get(member, "recent")) {
        if (cJSON_IsNumber(value) && count < TREND_POINTS)
            values[count++] = value->valuedouble;
    }
    return history_is_above_level(latest->value, values, count, latest->key.higher_is_better);
}

static row_facts facts_of(const overview_row *row)
{
    row_facts facts = {.runs = alloc_zeroed(row->count, sizeof *facts.runs)};
    strmap places = {0}; /* of the runs, from 1 */
    for (size_t i = 0; i < row->count; i++) {
        const cJSON *member = row->members[i];
        const bench_result latest = result_read(member);
        const int64_t time_ms = time_of(member);
        facts.time_ms = !i || time_ms > facts.time_ms ? time_ms : facts.time_ms;
        facts.series_alerted += json_get(member, "alert") != NULL;
        facts.counts[kind_of(&latest)]++;
        if (kind_of(&latest) == LATEST_ABSENT)
            continue;
        char key[24];
        snprintf(key, sizeof key, "%" PRId64, latest.run);
        int64_t *place = strmap_at(&places, key);
        if (!*place) {
            facts.runs[facts.run_count++] = (latest_run){latest.run, time_ms, false};
            *place = (int64_t)facts.run_count;
        }
        facts.runs[*place - 1].may_have_stepped |= is_above_level(member, &latest);
    }
    strmap_free(&places);
    return facts;
}

/* Integers between spaces, since every request reads those of every row. */
static char *facts_text(const row_facts *facts)
{
    text_buffer out = {0};
    text_appendf(&out, "%" PRId64 " %" PRId64, facts->time_ms, facts->series_alerted);
    for (int kind = 0; kind < LATEST_KINDS; kind++)
        text_appendf(&out, " %" PRId64, facts->counts[kind]);
    text_appendf(&out, " %zu", facts->run_count);
    for (const latest_run *run = facts->runs; run < facts->runs + facts->run_count; run++)
        text_appendf(&out, " %" PRId64 " %" PRId64 " %d", run->id, run->time_ms,
                     run->may_have_stepped);
    return text_take(&out);
}

static int64_t next_integer(const char **text)
{
    char *end;
    const int64_t integer = strtoll(*text, &end, 10);
    *text = end;
    return integer;
}

row_facts row_facts_parse(const char *text)
{
    row_facts facts = {0};
    if (!text)
        return facts;
    facts.time_ms = next_integer(&text);
    facts.series_alerted = next_integer(&text);
    for (int kind = 0; kind < LATEST_KINDS; kind++)
        facts.counts[kind] = next_integer(&text);
    facts.run_count = (size_t)next_integer(&text);
    facts.runs = alloc_zeroed(facts.run_count + 1, sizeof *facts.runs);
    for (latest_run *run = facts.runs; run < facts.runs + facts.run_count; run++) {
        run->id = next_integer(&text);
        run->time_ms = next_integer(&text);
        run->may_have_stepped = next_integer(&text);
    }
    return facts;
}

char *overview_row_compute(store_tx *tx, kept_row *kept)
{
    static const char *const fields[] = {"project", "operator", "device", "metric", "better", NULL};
    const store_series_filter filter = {
        .project = kept->project, .operator_name = kept->operator_name, .device = kept->device};
    cJSON *series_latest = store_series_latest(tx, &filter, kept->metric);
    char *text = NULL;
    if (series_latest->child) {
        const size_t count = (size_t)cJSON_GetArraySize(series_latest);
        overview_row row = {.json = cJSON_CreateObject(),
                            .members = (const cJSON **)alloc_zeroed(count, sizeof(cJSON *))};
        const cJSON *item;
        cJSON_ArrayForEach (item, series_latest)
            row.members[row.count++] = item;
        json_copy_fields(row.json, series_latest->child, fields);
        cJSON *speedups = overview_add_speedups(series_latest);
        cJSON_ArrayForEach (item, speedups)
            offer_speedup(row.json, item);
        add_trend(&row);
        const row_facts facts = facts_of(&row);
        kept->facts = facts_text(&facts);
        text = json_print(row.json);
        free(facts.runs);
        cJSON_Delete(speedups);
        cJSON_Delete(row.json);
        free((void *)row.members);
    }
    cJSON_Delete(series_latest);
    return text;
}
