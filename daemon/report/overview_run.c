#include "report/overview_run.h"

#include "base/alloc.h"
#include "compare/history_run.h"
#include "report/report.h"

static void describe(void *verdict, const stored_comparison *stored)
{
    static const char *const fields[] = {"gate",          "reasons",       "counts",
                                         "geomean_ratio", "geomean_cases", NULL};
    const comparison *compared = stored->compared;
    cJSON *shown = json_set(verdict, "shown", cJSON_CreateObject());
    cJSON *report = compare_json(compared, &(compare_view){.limit = 1});
    json_copy_fields(shown, report, fields);
    cJSON_Delete(report);
    json_set_integer(shown, "previous_run", stored->base_runs.items[0].id);
    if (stored->base_runs.items[0].commit)
        json_set_string(shown, "previous_commit", stored->base_runs.items[0].commit);
    cJSON *changed = json_set(verdict, "changed", cJSON_CreateArray());
    int64_t planted = 0;
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        planted += item->change == CHANGE_BROKEN && item->head->planted;
        if (item->change != CHANGE_REGRESSED && item->change != CHANGE_IMPROVED)
            continue;
        const double numbers[] = {(double)item->head->series, (double)item->head->id, item->ratio,
                                  item->change == CHANGE_REGRESSED};
        json_append(changed, cJSON_CreateDoubleArray(numbers, COUNT_OF(numbers)));
    }
    if (planted)
        json_set_integer(shown, "planted", planted);
}

cJSON *overview_run_judge(store_tx *tx, int64_t run, const earlier_runs *earlier,
                          bool may_have_stepped)
{
    cJSON *verdict = cJSON_CreateObject();
    compare_history_run(tx, run, earlier, may_have_stepped, describe, verdict);
    return verdict;
}
