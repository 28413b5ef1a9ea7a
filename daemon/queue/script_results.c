#include "queue/script_results.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "exec/result.h"
#include "store/results/series.h"
#include "store/runs/pairs.h"
#include "store/runs/projects.h"
#include "store/runs/run_log.h"
#include "suite/case.h"
#include "suite/catalog.h"
#include "util/strmap.h"

typedef struct {
    store_tx *tx;
    const store_job *job;
    const store_case *pending;
    const char *name;
    strmap seen; /* series */
} storing;

static bool is_first_of_its_series(storing *s, const cJSON *definition)
{
    const char *metric = json_string(definition, "metric");
    char *identity = json_print(json_get(definition, "identity"));
    char *key = text_format("%s %s %s", identity, case_timing(definition, "").text,
                            metric ? metric : "time");
    free(identity);
    const bool first = strmap_get(&s->seen, key) == STRMAP_NONE;
    strmap_put(&s->seen, key, 0);
    return first;
}

static cJSON *definition_of(const storing *s, const cJSON *result)
{
    static const char *const keys[] = {"operator", "impl", "params", "timing",
                                       "metric",   "unit", "better"};
    cJSON *definition = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_get(result, keys[i]))
            json_set(definition, keys[i], json_copy(json_get(result, keys[i])));
    }
    json_set(definition, "identity",
             catalog_identity(NULL, json_string(result, "operator"), json_string(result, "impl"),
                              json_get(result, "params")));
    json_set_string(json_object_at(definition, "script"), "name", s->name);
    json_set_bool(definition, "reported", true);
    return definition;
}

static void add_finished(const storing *s, cJSON *definition, const cJSON *result)
{
    if (s->pending->definition.pair)
        json_set_integer(definition, "pair", s->pending->definition.pair);
    store_case_add_finished(s->tx, s->job, s->pending, definition, result);
}

static bool is_the_scripts_own(const cJSON *result)
{
    return text_equal(json_string(result, "timing"), CASE_SCRIPT_TIMING);
}

static cJSON *absent_result(const cJSON *definition, const device_info *dev, const cJSON *failure)
{
    const bench_case absent = case_read(definition);
    if (!failure)
        return result_unmeasured(&absent, dev, REASON_UNSUPPORTED,
                                 "the script reported this last time, but not now");
    const bench_result failed = result_read(failure);
    const bool by_machine = failed.outcome.reason == REASON_MACHINE;
    cJSON *result = result_unmeasured(&absent, dev, by_machine ? REASON_MACHINE : REASON_EXCEPTION,
                                      failed.message);
    json_copy_fields(result, failure, STRV("reason")); /* which may be the script's own word */
    return result;
}

/* Stores a result for each case that the script reported before but not now. Gives their number. */
static int store_absent(storing *s, const device_info *dev, const cJSON *failure)
{
    cJSON *earlier = store_earlier_cases(s->tx, s->job, s->name), *definition;
    const int64_t pair = s->pending->definition.pair;
    if (failure && pair)
        store_pair_add_reported(s->tx, s->job, pair, earlier);
    int count = 0;
    cJSON_ArrayForEach (definition, earlier) {
        if (!is_first_of_its_series(s, definition))
            continue;
        cJSON *result = absent_result(definition, dev, failure);
        case_annotate(definition, result);
        case_annotate(s->pending->definition.detail, result);
        /* One that a working script leaves out is missed once, and then retired. */
        json_set_bool(definition, "reported", failure != NULL);
        add_finished(s, definition, result);
        cJSON_Delete(result);
        count++;
    }
    cJSON_Delete(earlier);
    return count;
}

bool script_results_store(store_tx *tx, const store_job *job, const store_case *pending,
                          const device_info *dev, const cJSON *results)
{
    if (!store_case_remove(tx, job, pending))
        return false;
    storing s = {tx, job, pending, pending->definition.operator_name, {0}};
    const cJSON *failure = NULL, *result;
    cJSON *refusal = NULL;
    int count = 0;
    cJSON_ArrayForEach (result, results) {
        if (is_the_scripts_own(result)) {
            failure = result;
            continue;
        }
        cJSON *definition = definition_of(&s, result);
        kb_error err;
        if (store_series_check_unit(tx, job->run, json_get(definition, "identity"), result, &err)) {
            is_first_of_its_series(&s, definition);
            add_finished(&s, definition, result);
            count++;
        } else if (!refusal) {
            refusal = result_unmeasured(&pending->definition, dev, REASON_EXCEPTION, err.message);
        }
        cJSON_Delete(definition);
    }
    if (!failure)
        failure = refusal;
    const int absent = store_absent(&s, dev, failure);
    if (failure && absent == 0)
        store_case_add_finished(tx, job, pending, pending->definition.detail, failure);
    store_log_line(tx, job->run, "%s %s: %d reported, %d absent since last time%s%s", dev->id,
                   s.name, count, absent, failure ? "; " : "",
                   failure ? json_string(failure, "message") : "");
    cJSON_Delete(refusal);
    strmap_free(&s.seen);
    return true;
}
