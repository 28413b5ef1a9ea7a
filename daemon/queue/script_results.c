#include "queue/script_results.h"

#include <stdlib.h>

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

/* Marks the case's series as seen; false if it was already. */
static bool is_first_of_its_series(storing *s, const bench_case *reported)
{
    char *identity = json_print(reported->identity);
    char *key = text_format("%s %s %s", identity, reported->timing ? reported->timing : "wall",
                            reported->metric ? reported->metric : "time");
    free(identity);
    const bool first = strmap_get(&s->seen, key) == STRMAP_NONE;
    strmap_put(&s->seen, key, 0);
    return first;
}

static cJSON *definition_of(const storing *s, const bench_result *result)
{
    const series_key *key = &result->key;
    cJSON *definition = cJSON_CreateObject();
    json_copy_fields(definition, result->detail,
                     STRV("operator", "impl", "params", "timing", "metric", "unit", "better"));
    json_set(definition, "identity",
             catalog_identity(NULL, key->operator_name, key->impl, key->params));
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

/* `failure` is the script's own error, or NULL if the script worked. */
static cJSON *absent_result(const bench_case *absent, const device_info *dev,
                            const bench_result *failure)
{
    if (!failure)
        return result_unmeasured(absent, dev, REASON_UNSUPPORTED,
                                 "the script reported this last time, but not now");
    const bool by_machine = failure->outcome.reason == REASON_MACHINE;
    cJSON *result = result_unmeasured(absent, dev, by_machine ? REASON_MACHINE : REASON_EXCEPTION,
                                      failure->message);
    json_copy_fields(result, failure->detail, STRV("reason")); /* may be the script's own word */
    return result;
}

/* Stores a result for each case that the script reported before but not now. Gives their number. */
static int store_absent(storing *s, const device_info *dev, const bench_result *failure)
{
    cJSON *earlier = store_earlier_cases(s->tx, s->job, s->name), *definition;
    const int64_t pair = s->pending->definition.pair;
    if (failure && pair)
        store_pair_add_reported(s->tx, s->job, pair, earlier);
    int count = 0;
    cJSON_ArrayForEach (definition, earlier) {
        const bench_case absent = case_read(definition);
        if (!is_first_of_its_series(s, &absent))
            continue;
        cJSON *result = absent_result(&absent, dev, failure);
        case_annotate(definition, result);
        case_annotate(s->pending->definition.detail, result);
        /* A case that a working script leaves out gets one skip, and is then forgotten. */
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
    const cJSON *error = NULL, *item;
    cJSON *refusal = NULL;
    int count = 0;
    cJSON_ArrayForEach (item, results) {
        const bench_result result = result_read(item);
        if (text_equal(result.key.timing, CASE_SCRIPT_TIMING)) {
            error = item;
            continue;
        }
        cJSON *definition = definition_of(&s, &result);
        const bench_case reported = case_read(definition);
        kb_error err;
        if (store_series_check_unit(tx, job->run, reported.identity, item, &err)) {
            is_first_of_its_series(&s, &reported);
            add_finished(&s, definition, item);
            count++;
        } else if (!refusal) {
            refusal = result_unmeasured(&pending->definition, dev, REASON_EXCEPTION, err.message);
        }
        cJSON_Delete(definition);
    }
    const bench_result failure = result_read(error ? error : refusal);
    const bool failed = failure.detail != NULL;
    const int absent = store_absent(&s, dev, failed ? &failure : NULL);
    if (failed && absent == 0)
        store_case_add_finished(tx, job, pending, pending->definition.detail, failure.detail);
    store_log_line(tx, job->run, "%s %s: %d reported, %d absent since last time%s%s", dev->id,
                   s.name, count, absent, failed ? "; " : "", failed ? failure.message : "");
    cJSON_Delete(refusal);
    strmap_free(&s.seen);
    return true;
}
