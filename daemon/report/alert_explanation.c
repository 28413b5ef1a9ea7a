#include "report/alert_explanation.h"

#include "base/alloc.h"
#include "base/text.h"
#include "compare/explanation.h"
#include "compare/stored.h"
#include "store/alerts/confirmations.h"
#include "store/runs/pairs.h"
#include "util/strv.h"

static int64_t run_that_found_the_commit(const cJSON *alert)
{
    const cJSON *found = json_get(alert, "investigation"), *runs = json_get(found, "runs");
    const cJSON *last = cJSON_GetArrayItem(runs, cJSON_GetArraySize(runs) - 1);
    return last && json_get(found, "commit") ? (int64_t)last->valuedouble : 0;
}

static cJSON *explain_stored(store_tx *tx, int64_t base, int64_t head)
{
    result_list both = {0};
    store_read_result(tx, base, &both);
    store_read_result(tx, head, &both);
    for (size_t i = 0; i < both.count; i++)
        compare_stored_read_evidence(tx, &both.items[i]);
    cJSON *explanation =
        both.count == SIDES ? explanation_between(&both.items[0], &both.items[1], false) : NULL;
    result_list_free(&both);
    return explanation;
}

static cJSON *explanation_of(store_tx *tx, const cJSON *alert, const cJSON *member)
{
    if (!text_equal(json_string(alert, "kind"), "regression") ||
        !text_equal(json_string(member, "metric"), "time") || json_string(alert, "cause"))
        return NULL;
    const int64_t series = json_integer(member, "series", 0);
    const int64_t runs[] = {run_that_found_the_commit(alert),
                            store_confirming_run(tx, series, json_integer(member, "run", 0))};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        const int64_t base = store_pair_inspected(tx, runs[i], series, SIDE_BASE),
                      head = store_pair_inspected(tx, runs[i], series, SIDE_HEAD);
        if (base && head)
            return explain_stored(tx, base, head);
    }
    return explain_stored(tx, json_integer(member, "last_good_result", 0),
                          json_integer(member, "result", 0));
}

void alert_explain_series(store_tx *tx, const cJSON *alert, cJSON *series)
{
    cJSON *explanation = explanation_of(tx, alert, series);
    if (explanation)
        json_set(series, "explanation", explanation);
}

cJSON *alert_explain(store_tx *tx, cJSON *alert)
{
    cJSON *series;
    cJSON_ArrayForEach (series, json_get(alert, "worst")) {
        alert_explain_series(tx, alert, series);
        if (!json_get(alert, "explanation"))
            json_copy_fields(alert, series, STRV("explanation"));
    }
    return alert;
}
