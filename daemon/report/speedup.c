#include "report/speedup.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/result.h"
#include "util/strmap.h"

static char *key_text(const series_key *key)
{
    return series_key_text(key, KEY_SHAPE | KEY_IMPL);
}

static char *shape_text(const series_key *key)
{
    return series_key_text(key, KEY_SHAPE);
}

static double good_value(const bench_result *result)
{
    return result_kind(result) == OUTCOME_GOOD ? result->value : NAN;
}

/* `other` is the result of `baseline`, or NULL. */
static cJSON *case_json(const bench_result *result, const series_key *baseline,
                        const bench_result *other)
{
    static const char *const fields[] = {"series", "project", "operator", "impl",   "params",
                                         "device", "timing",  "metric",   "unit",   "better",
                                         "status", "reason",  "verdict",  "commit", NULL};
    cJSON *item = cJSON_CreateObject();
    json_copy_fields(item, result->detail, fields);
    if (baseline->impl)
        json_set_string(item, "baseline", baseline->impl);
    if (!text_equal(baseline->device, result->key.device))
        json_set_string(item, "baseline_device", baseline->device);
    if (other && other->series)
        json_set_integer(item, "baseline_series", other->series);
    if (other && json_string(other->detail, "commit"))
        json_set_string(item, "baseline_commit", json_string(other->detail, "commit"));
    if (result->throttled || (other && other->throttled))
        json_set_bool(item, "throttled", true);
    json_set_number(item, "value", good_value(result));
    json_set_number(item, "baseline_value", good_value(other));
    json_set_number(item, "speedup", result_speedup(result, other));
    return item;
}

/* Two suites can share a series while only one of them names a baseline. A result of the other
 * takes the impl that serves as the baseline of its shape; `baselines` has those by shape_text().
 */
static const char *suite_baseline(const bench_result *result, const bench_result *results,
                                  const strmap *baselines)
{
    if (result->baseline || !baselines->count)
        return result->baseline;
    const size_t at = strmap_take(baselines, shape_text(&result->key));
    return at == STRMAP_NONE ? NULL : results[at].baseline;
}

/* False where the result has no baseline, or is the baseline. */
static bool find_baseline(const bench_result *result, const speedup_baseline *chosen,
                          const char *own, series_key *baseline)
{
    *baseline = result->key;
    if (chosen && chosen->device) {
        baseline->device = chosen->device;
        return !text_equal(baseline->device, result->key.device);
    }
    baseline->impl = chosen && chosen->impl ? chosen->impl : own;
    return baseline->impl && !text_equal(baseline->impl, result->key.impl);
}

speedup_match *speedup_match_all(const bench_result *results, size_t count,
                                 const speedup_baseline *chosen)
{
    strmap by_name = {0}, baselines = {0};
    for (size_t i = 0; i < count; i++) {
        strmap_put(&by_name, key_text(&results[i].key), i);
        if (results[i].baseline && text_equal(results[i].baseline, results[i].key.impl))
            strmap_put(&baselines, shape_text(&results[i].key), i);
    }
    speedup_match *matches = alloc_zeroed(count + 1, sizeof *matches);
    for (size_t i = 0; i < count; i++) {
        speedup_match *match = &matches[i];
        const char *own = suite_baseline(&results[i], results, &baselines);
        match->has_baseline = find_baseline(&results[i], chosen, own, &match->key);
        const size_t at =
            match->has_baseline ? strmap_take(&by_name, key_text(&match->key)) : STRMAP_NONE;
        match->result = at == STRMAP_NONE ? NULL : &results[at];
    }
    strmap_free(&baselines);
    strmap_free(&by_name);
    return matches;
}

cJSON *speedup_cases(const bench_result *results, size_t count, const speedup_baseline *chosen)
{
    speedup_match *matches = speedup_match_all(results, count, chosen);
    cJSON *cases = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        if (matches[i].has_baseline)
            json_append(cases, case_json(&results[i], &matches[i].key, matches[i].result));
    }
    free(matches);
    return cases;
}

typedef struct {
    cJSON *json;
    double log_sum, least, most;
    size_t cases, left_out, across_commits;
} speedup_group;

static cJSON *finish_group(const speedup_group *group)
{
    json_set_number(group->json, "geomean",
                    group->cases ? exp(group->log_sum / (double)group->cases) : NAN);
    json_set_number(group->json, "min", group->least);
    json_set_number(group->json, "max", group->most);
    json_set_integer(group->json, "cases", (int64_t)group->cases);
    json_set_integer(group->json, "left_out", (int64_t)group->left_out);
    if (group->across_commits)
        json_set_integer(group->json, "across_commits", (int64_t)group->across_commits);
    return group->json;
}

cJSON *speedup_groups(const cJSON *cases)
{
    static const char *const fields[] = {"project",  "operator",        "impl",
                                         "baseline", "device",          "timing",
                                         "metric",   "baseline_device", NULL};
    speedup_group *groups = alloc_zeroed((size_t)cJSON_GetArraySize(cases) + 1, sizeof *groups);
    strmap by_name = {0};
    const cJSON *item;
    cJSON_ArrayForEach (item, cases) {
        cJSON *names = cJSON_CreateObject();
        json_copy_fields(names, item, fields);
        size_t at = strmap_take(&by_name, json_print(names));
        if (at == STRMAP_NONE) {
            at = by_name.count;
            strmap_put(&by_name, json_print(names), at);
            groups[at] = (speedup_group){.json = json_copy(names), .least = NAN, .most = NAN};
        }
        cJSON_Delete(names);
        speedup_group *group = &groups[at];
        const double speedup = json_number(item, "speedup", NAN);
        *(isnan(speedup) ? &group->left_out : &group->cases) += 1;
        group->across_commits +=
            !isnan(speedup) &&
            !text_equal(json_string(item, "commit"), json_string(item, "baseline_commit"));
        group->log_sum += isnan(speedup) ? 0 : log(speedup);
        group->least = fmin(group->least, speedup);
        group->most = fmax(group->most, speedup);
    }
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < by_name.count; i++)
        json_append(list, finish_group(&groups[i]));
    strmap_free(&by_name);
    free(groups);
    return list;
}

/* Each case is compared with the nearest later run that has it, so one that misses a night while it
 * changes is still counted. */
void speedup_trend(const double *values, size_t runs, size_t cases, speedup_point *trend)
{
    double *offsets = alloc_zeroed(cases + 1, sizeof *offsets); /* from the geomean, as logs */
    for (size_t i = 0; i < cases; i++)
        offsets[i] = NAN;
    for (size_t run = runs; run-- > 0;) {
        const double *row = values + run * cases;
        speedup_point point = {0};
        double plain = 0, linked = 0;
        for (size_t i = 0; i < cases; i++) {
            if (isnan(row[i]))
                continue;
            point.cases++;
            plain += log(row[i]);
            if (!isnan(offsets[i])) {
                point.common_cases++;
                linked += log(row[i]) - offsets[i];
            }
        }
        const double level = point.common_cases ? linked / (double)point.common_cases
                             : point.cases      ? plain / (double)point.cases
                                                : NAN;
        for (size_t i = 0; i < cases; i++) {
            if (!isnan(row[i]))
                offsets[i] = log(row[i]) - level;
        }
        point.geomean = exp(level);
        trend[run] = point;
    }
    free(offsets);
}
