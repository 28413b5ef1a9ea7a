#include "alert/explain.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "compare/differences.h"
#include "compare/stored.h"

enum { MAX_SERIES = 4000, MAX_DIFFERENCES = 12, MAX_TALLIED = 200 };

cJSON *explain_results(store_tx *tx, int64_t last_good, int64_t first_bad)
{
    result_list base = {0}, head = {0};
    const bench_result *before = store_read_result(tx, last_good, &base),
                       *after = store_read_result(tx, first_bad, &head);
    cJSON *package_lists = cJSON_CreateObject();
    compare_stored_read_packages(tx, package_lists, &base);
    compare_stored_read_packages(tx, package_lists, &head);
    cJSON *differences = differences_between(before, after, package_lists);
    cJSON_Delete(package_lists);
    result_list_free(&base);
    result_list_free(&head);
    return differences;
}

/* Uses the series' level as the value, since that is more reliable than the one result that
 * represents it. */
static void add_result(store_tx *tx, result_list *results, int64_t id, double level)
{
    bench_result *result = store_read_result(tx, id, results);
    if (result && !isnan(level))
        result->value = level;
}

/* One entry for each thing that differs, with the first series' values as its example. */
static void tally(cJSON *counts_by_kind, const cJSON *differences)
{
    const cJSON *difference;
    cJSON *counted = cJSON_CreateObject();
    cJSON_ArrayForEach (difference, differences) {
        const char *what = json_string(difference, "what");
        if (json_get(counted, what))
            continue;
        json_set_bool(counted, what, true);
        cJSON *entry = json_get(counts_by_kind, what);
        if (!entry && cJSON_GetArraySize(counts_by_kind) < MAX_TALLIED)
            entry = json_set(counts_by_kind, what, json_copy(difference));
        if (entry)
            json_set_integer(entry, "series_count", json_integer(entry, "series_count", 0) + 1);
    }
    cJSON_Delete(counted);
}

static cJSON *most_widespread(const comparison *compared)
{
    cJSON *counts_by_kind = cJSON_CreateObject(), *list = cJSON_CreateArray();
    for (size_t i = 0; i < compared->count; i++) {
        cJSON *differences = differences_between(compared->cases[i].base, compared->cases[i].head,
                                                 compared->package_lists);
        tally(counts_by_kind, differences);
        cJSON_Delete(differences);
    }
    for (int i = 0; i < MAX_DIFFERENCES && counts_by_kind->child; i++) {
        cJSON *best = counts_by_kind->child, *entry;
        cJSON_ArrayForEach (entry, counts_by_kind) {
            if (json_integer(entry, "series_count", 0) > json_integer(best, "series_count", 0))
                best = entry;
        }
        json_append(list, cJSON_DetachItemViaPointer(counts_by_kind, best));
    }
    cJSON_Delete(counts_by_kind);
    return list;
}

static void name_cause(cJSON *explanation, const comparison *compared, const series_change *lead)
{
    size_t with_baseline = 0, moved = 0;
    for (size_t i = 0; i < compared->count; i++) {
        with_baseline += compared->cases[i].has_baseline;
        moved += compared->cases[i].moved_with_baseline;
    }
    const bool baselines_moved = moved && 3 * moved >= 2 * with_baseline;
    const bool same_commit = lead->first.commit && lead->first.commit == lead->last_good.commit &&
                             !lead->drift && !isnan(lead->after);
    if (!baselines_moved && !same_commit)
        return;
    json_set_string(explanation, "cause", "environment");
    json_set_format(explanation, "why", "%s: the environment changed rather than the code",
                    baselines_moved ? "the baselines moved by the same amount"
                                    : "the commit is the same before and after");
}

cJSON *explain_group(store_tx *tx, const change_group *group)
{
    /* An accuracy alert's levels are shares of the tolerance, not the series' values, so no
     * baseline's time explains them. */
    const bool of_values = group->lead->kind != ALERT_ACCURACY;
    result_list base = {0}, head = {0};
    for (size_t i = 0; i < group->count && i < MAX_SERIES; i++) {
        const series_change *member = group->members[i];
        add_result(tx, &base, member->last_good_result, of_values ? member->before : NAN);
        add_result(tx, &head, member->result, of_values ? member->after : NAN);
    }
    comparison *compared = compare_results(
        &(compare_input){.base = base, .head = head, .by_series = true, .every_baseline = true});
    compare_stored_read_packages(tx, compared->package_lists, &base);
    compare_stored_read_packages(tx, compared->package_lists, &head);
    cJSON *explanation = cJSON_CreateObject();
    if (group->lead->drift)
        json_set_bool(explanation, "drift", true);
    if (of_values)
        name_cause(explanation, compared, group->lead);
    json_set(explanation, "differences", most_widespread(compared));
    comparison_free(compared);
    result_list_free(&base);
    result_list_free(&head);
    return explanation;
}
