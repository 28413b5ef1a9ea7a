#include "queue/script_results.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "exec/result.h"
#include "store/results/series.h"
#include "store/runs/attempt_cases.h"
#include "store/runs/pairs.h"
#include "store/runs/projects.h"
#include "store/runs/run_log.h"
#include "store/runs/staged_rows.h"
#include "suite/case.h"
#include "suite/catalog.h"
#include "util/strmap.h"

enum { ROWS_PER_BATCH = 200 };

typedef struct {
    char *name;
    int64_t pair;
    bool has_run; /* in this attempt, and timed all its calls */
} known_script;

/* One side of one attempt of a job, which is the whole job unless it is paired. */
typedef struct {
    store_tx *tx;
    const store_job *job;
    const store_case *pending;
    device_info dev;
    known_script *scripts;
    size_t script_count, script_capacity;
    strmap owners;  /* for each series, the index of the script that reports it, or OPERATOR */
    strmap present; /* the series that have a result */
    bool scripts_are_pending;
} storing;

#define OPERATOR (STRMAP_NONE - 1)

static size_t script_index(storing *s, const bench_case *item)
{
    for (size_t i = 0; i < s->script_count; i++) {
        if (text_equal(s->scripts[i].name, item->script_name))
            return i;
    }
    s->scripts = alloc_grow(s->scripts, s->script_count, &s->script_capacity, sizeof *s->scripts);
    s->scripts[s->script_count] = (known_script){text_dup(item->script_name), item->pair, false};
    return s->script_count++;
}

static char *series_of(const storing *s, const bench_case *item)
{
    const timing_name of_operator = case_timing(item->detail, s->dev.kind);
    series_key key = series_key_read(item->identity);
    key.timing = item->script ? item->timing : of_operator.text;
    key.metric = item->metric;
    return result_series_in_job(key);
}

static void take_note(void *context, const store_case *other, bool has_result)
{
    storing *s = context;
    const bench_case *item = &other->definition;
    const bool in_this_attempt = other->attempt == s->pending->attempt;
    if (item->script && !item->is_row) {
        s->scripts_are_pending |= !has_result && other->id != s->pending->id;
        return;
    }
    const size_t owner = item->script ? script_index(s, item) : OPERATOR;
    if (!item->is_omitted)
        strmap_put(&s->owners, series_of(s, item), owner);
    if (in_this_attempt)
        strmap_put(&s->present, series_of(s, item), 0);
    if (in_this_attempt && item->script && !item->is_partial)
        s->scripts[owner].has_run = true;
}

static bool check_owner(storing *s, const bench_case *row, kb_error *err)
{
    const size_t owner = strmap_take(&s->owners, series_of(s, row));
    return owner == STRMAP_NONE || owner == script_index(s, row) ||
           result_refuse_clash(
               row->detail, owner == OPERATOR ? row->operator_name : s->scripts[owner].name, err);
}

static cJSON *definition_of(const storing *s, const bench_result *result)
{
    const series_key *key = &result->key;
    cJSON *definition = cJSON_CreateObject();
    json_copy_fields(
        definition, result->detail,
        STRV("operator", "impl", "params", "timing", "metric", "unit", "better", "call"));
    json_set(definition, "identity",
             catalog_identity(NULL, key->operator_name, key->impl, key->params));
    json_set_string(json_object_at(definition, "script"), "name",
                    s->pending->definition.script_name);
    json_set_bool(definition, "reported", true);
    if (s->pending->definition.only_calls)
        json_set_bool(definition, "partial", true);
    return definition;
}

static void add_finished(storing *s, int64_t pair, cJSON *definition, const cJSON *result)
{
    if (pair)
        json_set_integer(definition, "pair", pair);
    store_case_add_finished(s->tx, s->job, s->pending, definition, result);
    take_note(s, &(store_case){.attempt = s->pending->attempt, .definition = case_read(definition)},
              true);
}

/* `failure` is the script's own error, or NULL if the script worked. */
static cJSON *absent_result(const storing *s, const bench_case *absent, const bench_result *failure)
{
    if (!failure) {
        cJSON *result = result_unmeasured(absent, &s->dev, REASON_UNSUPPORTED,
                                          "the script reported this last time, but not now");
        case_annotate(absent->detail, result);
        return result;
    }
    const bool by_machine = failure->outcome.reason == REASON_MACHINE;
    cJSON *result = result_unmeasured(
        absent, &s->dev, by_machine ? REASON_MACHINE : REASON_EXCEPTION, failure->message);
    json_copy_fields(result, failure->detail, STRV("reason")); /* may be the script's own word */
    case_annotate(absent->detail, result);
    case_annotate(s->pending->definition.detail, result);
    return result;
}

/* Stores a result for each case that the script reported before, and that no benchmark has now.
 * Gives their number. */
static int store_absent(storing *s, const char *script, int64_t pair, const bench_result *failure)
{
    cJSON *earlier = store_earlier_cases(s->tx, s->job, script), *definition;
    if (failure && pair)
        store_pair_add_reported(s->tx, s->job, pair, earlier);
    int count = 0;
    cJSON_ArrayForEach (definition, earlier) {
        const bench_case absent = case_read(definition);
        if (failure && !case_asks_for_call(&s->pending->definition, absent.call))
            continue;
        if (strmap_take(&s->present, series_of(s, &absent)) != STRMAP_NONE ||
            !check_owner(s, &absent, &(kb_error){0}))
            continue;
        cJSON *result = absent_result(s, &absent, failure);
        /* A case that a working script leaves out gets one skip, and is then forgotten. */
        json_set_bool(definition, "reported", failure != NULL);
        add_finished(s, pair, definition, result);
        cJSON_Delete(result);
        count++;
    }
    cJSON_Delete(earlier);
    return count;
}

/* This waits for the last script, since a row may have moved from one script to another. */
static void store_omitted(storing *s)
{
    for (size_t i = 0; i < s->script_count; i++) {
        const known_script script = s->scripts[i];
        const int count = script.has_run ? store_absent(s, script.name, script.pair, NULL) : 0;
        if (count)
            store_log_line(s->tx, s->job->run, "%s %s: %d absent since last time", s->dev.id,
                           script.name, count);
    }
}

static void store_rows(storing *s, staged_batch *batch)
{
    const bench_case *script = &s->pending->definition;
    cJSON *item;
    cJSON_ArrayForEach (item, batch->results) {
        const bench_result result = result_read(item);
        if (text_equal(result.key.timing, CASE_SCRIPT_TIMING)) {
            cJSON_Delete(batch->failure);
            batch->failure = json_copy(item);
            continue;
        }
        cJSON *definition = definition_of(s, &result);
        cJSON_DeleteItemFromObjectCaseSensitive(item, "call");
        const bench_case row = case_read(definition);
        kb_error err;
        if (check_owner(s, &row, &err) &&
            store_series_check_unit(s->tx, s->job->run, row.identity, item, &err)) {
            add_finished(s, script->pair, definition, item);
            batch->reported++;
        } else if (!batch->failure) {
            batch->failure = result_unmeasured(script, &s->dev, REASON_EXCEPTION, err.message);
        }
        cJSON_Delete(definition);
    }
}

static void end_script(storing *s, const staged_batch *last)
{
    const bench_case *script = &s->pending->definition;
    const bench_result failure = result_read(last->failure);
    const bool failed = last->failure != NULL;
    store_case_remove(s->tx, s->job, s->pending);
    if (failed && store_absent(s, script->script_name, script->pair, &failure) == 0)
        store_case_add_finished(s->tx, s->job, s->pending, script->detail, failure.detail);
    store_log_line(s->tx, s->job->run, "%s %s: %" PRId64 " reported%s%s", s->dev.id,
                   script->script_name, last->reported, failed ? "; " : "",
                   failed ? failure.message : "");
    if (!s->scripts_are_pending)
        store_omitted(s);
}

/* Gives whether another batch follows. */
static bool store_batch(storing *s, store_tx *tx)
{
    s->tx = tx;
    staged_batch batch = store_rows_take(tx, s->pending);
    const bool more = batch.results && !batch.is_last;
    if (batch.results && !s->script_count) {
        text_copy(s->dev.id, sizeof s->dev.id, batch.device_id);
        script_index(s, &s->pending->definition);
        store_attempt_cases_each(tx, s->job, s->pending, take_note, s);
    }
    store_rows(s, &batch);
    if (more)
        store_rows_carry(tx, s->pending, &batch);
    else if (batch.results)
        end_script(s, &batch);
    cJSON_Delete(batch.results);
    cJSON_Delete(batch.failure);
    free(batch.device_id);
    return more;
}

static void storing_free(storing *s)
{
    for (size_t i = 0; i < s->script_count; i++)
        free(s->scripts[i].name);
    free(s->scripts);
    strmap_free(&s->owners);
    strmap_free(&s->present);
}

/* At least one, even if it is empty. */
static strv print_batches(const cJSON *results)
{
    strv batches = {0};
    const cJSON *item = results->child;
    do {
        text_buffer batch = {0};
        text_appendf(&batch, "[");
        for (int count = 0; item && count < ROWS_PER_BATCH; count++, item = item->next) {
            char *text = json_print(item);
            text_appendf(&batch, "%s%s", count ? "," : "", text);
            free(text);
        }
        text_appendf(&batch, "]");
        strv_add(&batches, batch.data);
        free(batch.data);
    } while (item);
    return batches;
}

bool script_results_store(store *db, const store_job *job, const store_case *pending,
                          const device_info *dev, const cJSON *results, kb_error *err)
{
    strv batches = print_batches(results);
    storing s = {.job = job, .pending = pending, .dev = *dev};
    store_tx *tx = store_write(db);
    store_rows_stage(tx, pending, dev->id, &batches);
    strv_free(&batches);
    bool more = store_batch(&s, tx), ok;
    while ((ok = store_end(tx, err)) && more) {
        tx = store_write(db);
        more = store_batch(&s, tx);
    }
    storing_free(&s);
    return ok;
}

void script_results_complete(store_tx *tx, const store_job *job)
{
    const store_case pending = store_case_next(tx, job->id);
    storing s = {.job = job, .pending = &pending, .dev = {.kind = job->device_kind}};
    text_copy(s.dev.model, sizeof s.dev.model, job->device);
    while (store_batch(&s, tx))
        continue;
    storing_free(&s);
    store_case_free(&pending);
}
