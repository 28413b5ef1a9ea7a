#include "compare/stored.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "store/pairs.h"
#include "suite/case.h"

enum { MOST_RECENT = 64, RUNS_NAMED = 20 };

typedef struct {
    store_tx *tx;
    const stored_comparison *stored;
    bool head_is_one_run;
} knowledge;

static run_noise noise_of(void *context, const cJSON *result)
{
    const knowledge *known = context;
    cJSON *recent = store_series_recent(known->tx, json_integer(result, "series", 0));
    double values[MOST_RECENT];
    size_t count = 0;
    const cJSON *value;
    cJSON_ArrayForEach (value, recent) {
        if (cJSON_IsNumber(value) && count < MOST_RECENT)
            values[count++] = value->valuedouble;
    }
    cJSON_Delete(recent);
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
static compare_absence why_absent(void *context, const cJSON *result, bool from_head)
{
    const knowledge *known = context;
    const cJSON *run, *runs = from_head ? known->stored->head_runs : known->stored->base_runs;
    const pooled_case *pooled =
        pooled_find(&known->stored->pooled, json_integer(result, "series", 0));
    if (pooled)
        return from_head && !pooled->rules.planned[SIDE_HEAD] ? ABSENT_RETIRED : ABSENT_UNEXPLAINED;
    const char *device = json_string(result, "device");
    bool asked_for = false;
    cJSON_ArrayForEach (run, runs) {
        const cJSON *devices = json_get(run, "devices");
        if (json_integer(run, "partial", 0) ||
            (cJSON_GetArraySize(devices) && !lists(devices, device)) ||
            !case_matches(result, json_string(run, "filter")))
            continue;
        asked_for = true;
        if (from_head && lists(json_get(run, "finished_devices"), device) &&
            (known->head_is_one_run ||
             text_equal(json_string(run, "suite"), json_string(result, "suite"))))
            return ABSENT_RETIRED;
    }
    return asked_for ? ABSENT_UNEXPLAINED : ABSENT_LEFT_OUT;
}

static void apply_acceptances(comparison *compared, const cJSON *acceptances)
{
    for (compare_case *item = compared->cases; item < compared->cases + compared->count; item++) {
        const cJSON *accepted;
        cJSON_ArrayForEach (accepted, acceptances) {
            if (item->change == CHANGE_REGRESSED && !item->accepted &&
                case_matches(item->head, json_string(accepted, "filter")))
                item->accepted = accepted;
        }
    }
}

static cJSON *results_shown(store_tx *tx, const pooled_cases *pooled, int side)
{
    cJSON *results = cJSON_CreateArray();
    for (size_t i = 0; i < pooled->count; i++) {
        cJSON *result = store_brief_result(tx, pooled->cases[i].results[side]);
        if (result)
            json_append(results, result);
    }
    return results;
}

static void account_for_run(comparison *compared, const cJSON *pair)
{
    compared->untouched = (size_t)json_integer(pair, "untouched", 0);
    comparison_settle(compared);
    const char *unbuilt = json_string(pair, "unbuilt_side"), *state = json_string(pair, "state");
    compared->unfinished = text_equal(unbuilt, "head")      ? "the head does not build"
                           : unbuilt                        ? "the base does not build"
                           : text_equal(state, "failed")    ? "the run failed"
                           : text_equal(state, "cancelled") ? "the run was cancelled"
                           : !text_equal(state, "done")     ? "the run has not ended"
                           : json_integer(pair, "cut_short", 0)
                               ? "somebody else was using the device"
                               : NULL;
    const bool has_failed = text_equal(state, "done") && compared->gate == GATE_FAIL;
    if (compared->unfinished && !has_failed)
        compared->gate = text_equal(unbuilt, "head") ? GATE_FAIL : GATE_INCONCLUSIVE;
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
    };
    stored.compared = compare_results(&input);
    apply_acceptances(stored.compared, stored.acceptances);
    if (stored.pair)
        account_for_run(stored.compared, stored.pair);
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
    cJSON_Delete(stored->base);
    cJSON_Delete(stored->head);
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
