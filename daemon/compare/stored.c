#include "compare/stored.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "store/runs/pairs.h"
#include "suite/case.h"

enum { RUNS_NAMED = 20 };

typedef struct {
    store_tx *tx;
    const stored_comparison *stored;
    bool head_is_one_run;
} knowledge;

static run_noise noise_of(void *context, const bench_result *base, const bench_result *head)
{
    const knowledge *known = context;
    double values[NOISE_MAX_POINTS];
    const size_t count = store_values_before(known->tx, base, head, values, NOISE_MAX_POINTS);
    return significance_noise(values, count);
}

static bool lists(const cJSON *list, const char *text)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        if (text_equal(cJSON_GetStringValue(item), text))
            return true;
    }
    return false;
}

/* Every case of a finished job has a result, so one without was not in its suite. An import has
 * no jobs, and does not say why a case is absent. */
static compare_absence why_absent(void *context, const bench_result *result, bool from_head)
{
    const knowledge *known = context;
    const cJSON *run, *runs = from_head ? known->stored->head_runs : known->stored->base_runs;
    const pooled_case *pooled = pooled_find(&known->stored->pooled, result->series);
    if (pooled)
        return from_head && !pooled->rules.planned[SIDE_HEAD] ? ABSENT_RETIRED : ABSENT_UNEXPLAINED;
    const char *device = result->key.device;
    bool asked_for = false;
    cJSON_ArrayForEach (run, runs) {
        const cJSON *devices = json_get(run, "devices");
        if (json_integer(run, "partial", 0) ||
            (cJSON_GetArraySize(devices) && !lists(devices, device)) ||
            !case_matches(result->detail, json_string(run, "filter")))
            continue;
        asked_for = true;
        if (from_head && lists(json_get(run, "finished_devices"), device) &&
            (known->head_is_one_run ||
             text_equal(json_string(run, "suite"), json_string(result->detail, "suite"))))
            return ABSENT_RETIRED;
    }
    return asked_for ? ABSENT_UNEXPLAINED : ABSENT_LEFT_OUT;
}

static result_list results_shown(store_tx *tx, const pooled_cases *pooled, int side)
{
    result_list results = {0};
    for (size_t i = 0; i < pooled->count; i++)
        store_read_result(tx, pooled->cases[i].results[side], &results);
    return results;
}

static gate_progress progress_of(const cJSON *pair)
{
    return pair ? gate_progress_of(run_state_parse(json_string(pair, "state")),
                                   run_side_parse(json_string(pair, "unbuilt_side")),
                                   json_integer(pair, "cut_short", 0))
                : PROGRESS_COMPLETE;
}

stored_comparison compare_stored(store_tx *tx, const store_side *base, const store_side *head,
                                 double min_change)
{
    stored_comparison stored = {.base_runs = store_side_runs(tx, base)};
    stored.head_runs = store_side_runs(tx, head);
    if (base->base_of_pair) {
        stored.pair = store_pair_get(tx, base->run);
        stored.pooled = pooled_of_run(tx, base->run);
        stored.acceptances = store_pair_acceptances(tx, base->run);
    }
    const bool pooled = stored.pooled.count > 0;
    if (pooled && min_change > 0)
        store_fail(tx, ERROR_INVALID,
                   "min_change: a paired run was measured until it was sure of its suite's, so it "
                   "cannot take another");
    stored.base =
        pooled ? results_shown(tx, &stored.pooled, SIDE_BASE) : store_side_results(tx, base);
    stored.head =
        pooled ? results_shown(tx, &stored.pooled, SIDE_HEAD) : store_side_results(tx, head);
    knowledge known = {tx, &stored, head->run != 0};
    const char *project = json_string(cJSON_GetArrayItem(stored.base_runs, 0), "project");
    const compare_input input = {
        .base = stored.base,
        .head = stored.head,
        .by_series =
            text_equal(project, json_string(cJSON_GetArrayItem(stored.head_runs, 0), "project")),
        .min_change = min_change,
        .noise = noise_of,
        .why_absent = why_absent,
        .context = &known,
        .pooled = &stored.pooled,
        .acceptances = stored.acceptances,
        .progress = progress_of(stored.pair),
        .untouched = (size_t)json_integer(stored.pair, "untouched", 0),
    };
    stored.compared = compare_results(&input);
    return stored;
}

stored_comparison compare_paired_run(store_tx *tx, int64_t run)
{
    return compare_stored(tx, &(store_side){.run = run, .base_of_pair = true},
                          &(store_side){.run = run}, 0);
}

void stored_comparison_free(stored_comparison *stored)
{
    comparison_free(stored->compared);
    free(stored->pooled.cases);
    cJSON_Delete(stored->acceptances);
    cJSON_Delete(stored->pair);
    result_list_free(&stored->base);
    result_list_free(&stored->head);
    cJSON_Delete(stored->base_runs);
    cJSON_Delete(stored->head_runs);
}

static void describe_side(cJSON *side, const cJSON *runs)
{
    const cJSON *newest = cJSON_GetArrayItem(runs, 0), *run;
    const char *commit = json_string(newest, "commit");
    const int64_t id = json_integer(newest, "id", 0);
    char brief[13];
    text_copy(brief, sizeof brief, commit ? commit : "");
    if (cJSON_GetArraySize(runs) == 1)
        json_set_format(side, "label", "%s%srun %" PRId64, brief, commit ? ", " : "", id);
    else
        json_set_string(side, "label", brief);
    json_set_string(side, "project", json_string(newest, "project"));
    if (commit)
        json_set_string(side, "commit", commit);
    cJSON *ids = json_array_at(side, "runs");
    cJSON_ArrayForEach (run, runs) {
        if (cJSON_GetArraySize(ids) < RUNS_NAMED)
            json_append(ids, json_copy(json_get(run, "id")));
    }
}

static void add_notes(const stored_comparison *stored, cJSON *report)
{
    cJSON *notes = json_array_at(report, "notes");
    const char *commit = json_string(json_get(report, "base"), "commit");
    const size_t *counts = stored->compared->counts;
    if (commit && text_equal(commit, json_string(json_get(report, "head"), "commit")) &&
        !text_ends_with(commit, "-dirty") && counts[CHANGE_REGRESSED] + counts[CHANGE_IMPROVED])
        json_append_string(notes, "both sides are one commit: the machine changed, not the code");
    if (stored->pair && !stored->pooled.count && stored->compared->good_pairs)
        json_append_string(notes, "this paired run was imported, so only its last attempts are "
                                  "compared, and its own verdict may have been another");
}

void compare_stored_describe(const stored_comparison *stored, cJSON *report)
{
    if (json_string(stored->pair, "message"))
        json_set_string(report, "message", json_string(stored->pair, "message"));
    describe_side(json_object_at(report, "base"), stored->base_runs);
    describe_side(json_object_at(report, "head"), stored->head_runs);
    add_notes(stored, report);
}
