#include "compare/stored.h"

#include <inttypes.h>

#include "base/text.h"
#include "compare/evidence.h"
#include "compare/explanation.h"
#include "store/results/package_lists.h"
#include "store/results/results.h"

enum { MAX_RUNS_NAMED = 20, MAX_EXPLAINED = 500 };

typedef struct {
    store_tx *tx;
    const stored_comparison *stored;
    paired_cases paired;
    bool head_is_one_run;
} knowledge;

static run_noise noise_of(void *context, const bench_result *base, const bench_result *head)
{
    const knowledge *known = context;
    double values[NOISE_MAX_POINTS];
    const size_t count = store_values_before(known->tx, base, head, values, NOISE_MAX_POINTS);
    return significance_noise(values, count);
}

/* Every case of a finished job has a result, so a case without one was not in the job's suite. An
 * import has no jobs, so nothing says why it lacks a case. */
static compare_absence why_absent(void *context, const bench_result *result, bool from_head)
{
    const knowledge *known = context;
    const paired_case *paired = paired_find(&known->paired, result->series);
    if (paired)
        return from_head && !paired->in_head_suite ? ABSENT_RETIRED : ABSENT_UNEXPLAINED;
    const side_runs *runs = from_head ? &known->stored->head_runs : &known->stored->base_runs;
    const char *device = result->key.device;
    bool asked_for = false;
    for (size_t i = 0; i < runs->count; i++) {
        const side_run *run = &runs->items[i];
        if (run->partial || (run->devices.count && !strv_has(&run->devices, device)) ||
            !compare_result_matches(result, run->filter))
            continue;
        asked_for = true;
        if (from_head && strv_has(&run->finished_devices, device) &&
            (known->head_is_one_run ||
             text_equal(run->suite, json_string(result->detail, "suite"))))
            return ABSENT_RETIRED;
    }
    return asked_for ? ABSENT_UNEXPLAINED : ABSENT_LEFT_OUT;
}

static result_list read_side(store_tx *tx, store_side side, const side_runs *runs)
{
    if (runs->count == 1)
        side.run = runs->items[0].id;
    return store_side_results(tx, &side, true);
}

stored_comparison compare_stored_with(store_tx *tx, const store_side *base, const store_side *head,
                                      compare_input input)
{
    stored_comparison stored = {.base_runs = store_side_runs(tx, base)};
    stored.head_runs = store_side_runs(tx, head);
    if (!input.paired.count) {
        input.base = read_side(tx, *base, &stored.base_runs);
        input.head = read_side(tx, *head, &stored.head_runs);
    }
    stored.base = input.base;
    stored.head = input.head;
    knowledge known = {tx, &stored, input.paired, head->run != 0};
    input.by_series = stored.base_runs.count && stored.head_runs.count &&
                      text_equal(stored.base_runs.items->project, stored.head_runs.items->project);
    input.noise = noise_of;
    input.why_absent = why_absent;
    input.context = &known;
    stored.compared = compare_results(&input);
    return stored;
}

stored_comparison compare_stored(store_tx *tx, const store_side *base, const store_side *head,
                                 double min_change)
{
    return compare_stored_with(tx, base, head, (compare_input){.min_change = min_change});
}

void compare_stored_read_packages(store_tx *tx, cJSON *lists, const result_list *results)
{
    for (size_t i = 0; i < results->count; i++)
        store_packages_collect(tx, lists, json_get(results->items[i].detail, "software"));
}

void compare_stored_read_evidence(store_tx *tx, bench_result *result)
{
    store_result_expand(tx, result);
    cJSON *whole = store_result_get(tx, result->id);
    json_copy_fields((cJSON *)result->detail, whole, call_record_fields);
    cJSON_Delete(whole);
}

void compare_stored_read_kernels(store_tx *tx, stored_comparison *stored)
{
    compare_stored_read_packages(tx, stored->compared->package_lists, &stored->base);
    compare_stored_read_packages(tx, stored->compared->package_lists, &stored->head);
    size_t explained = 0;
    for (size_t i = 0; i < stored->compared->count; i++) {
        const compare_case *item = &stored->compared->cases[i];
        /* The casts are sound, since `stored` owns the results. */
        bench_result *base = (bench_result *)(item->base ? item->base : item->counterpart);
        bench_result *head = (bench_result *)(item->head ? item->head : item->counterpart);
        if (!base || !head)
            continue;
        const bool wanted =
            item->paired || item->change == CHANGE_IMPROVED || explanation_base_of(item);
        if (wanted && result_has_kernels(base) && result_has_kernels(head) &&
            explained++ < MAX_EXPLAINED) {
            compare_stored_read_evidence(tx, base);
            compare_stored_read_evidence(tx, head);
        } else if (base->brief.kernels != head->brief.kernels) {
            store_result_expand(tx, base);
            store_result_expand(tx, head);
        }
    }
}

void stored_comparison_free(stored_comparison *stored)
{
    comparison_free(stored->compared);
    result_list_free(&stored->base);
    result_list_free(&stored->head);
    side_runs_free(stored->base_runs);
    side_runs_free(stored->head_runs);
}

static void describe_side(cJSON *side, const side_runs *runs)
{
    const side_run *newest = &runs->items[0];
    char brief[13];
    text_copy(brief, sizeof brief, newest->commit ? newest->commit : "");
    if (runs->count == 1)
        json_set_format(side, "label", "%s%srun %" PRId64, brief, newest->commit ? ", " : "",
                        newest->id);
    else
        json_set_string(side, "label", brief);
    json_set_string(side, "project", newest->project);
    if (newest->commit)
        json_set_string(side, "commit", newest->commit);
    cJSON *ids = json_array_at(side, "runs");
    for (size_t i = 0; i < runs->count && i < MAX_RUNS_NAMED; i++)
        json_append(ids, cJSON_CreateNumber((double)runs->items[i].id));
}

void compare_stored_describe(const stored_comparison *stored, cJSON *report)
{
    describe_side(json_object_at(report, "base"), &stored->base_runs);
    describe_side(json_object_at(report, "head"), &stored->head_runs);
    cJSON *notes = json_array_at(report, "notes");
    const char *commit = stored->base_runs.items[0].commit;
    const size_t *counts = stored->compared->counts;
    if (commit && text_equal(commit, stored->head_runs.items[0].commit) &&
        !text_ends_with(commit, "-dirty") && counts[CHANGE_REGRESSED] + counts[CHANGE_IMPROVED])
        json_append_string(notes, "both sides are one commit: the machine changed, not the code");
}
