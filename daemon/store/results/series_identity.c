/* What makes two results part of the same series, and what that series is called. */
#include <stdlib.h>

#include "model/series_key.h"
#include "store/db.h"
#include "store/results/aliases.h"
#include "store/results/series.h"

/* Borrowed from a result, but for the last three. */
typedef struct {
    const char *operator_name, *impl, *timing, *metric, *unit, *better;
    char *device, *params, *search;
} series_label;

static series_label label_of(store_tx *tx, const cJSON *result)
{
    const series_key key = series_key_read(result);
    return (series_label){.operator_name = key.operator_name,
                          .impl = key.impl ? key.impl : "",
                          .device = store_device_model(tx, key.device ? key.device : ""),
                          .timing = key.timing ? key.timing : "",
                          .metric = key.metric ? key.metric : "time",
                          .unit = key.unit ? key.unit : "ns",
                          .better = key.higher_is_better ? "higher" : "lower"};
}

static void label_spell_out(series_label *label, const char *project, const cJSON *result)
{
    const cJSON *params = json_get(result, "params"), *param;
    text_buffer search = {0};
    text_appendf(&search, "%s %s %s %s %s %s", project, label->operator_name, label->impl,
                 label->device, label->timing, label->metric);
    cJSON_ArrayForEach (param, params) {
        char *value = cJSON_IsString(param) ? text_dup(param->valuestring) : json_print(param);
        text_appendf(&search, " %s=%s", param->string, value);
        free(value);
    }
    label->search = text_take(&search);
    label->params = params ? json_print(params) : text_dup("{}");
}

static void label_free(series_label *label)
{
    free(label->device);
    free(label->params);
    free(label->search);
}

/* 0 for none. One that is kept in another unit or direction is -1, with `err` set. */
static int64_t find_series(store_tx *tx, const char *project, const char *identity,
                           const series_label *label, kb_error *err)
{
    sqlite3_stmt *found =
        db_query(tx,
                 "SELECT id, unit, better FROM series WHERE project = ? AND identity_json = ?"
                 " AND device = ? AND timing = ? AND metric = ?",
                 db_text(project), db_text(identity), db_text(label->device),
                 db_text(label->timing), db_text(label->metric));
    if (!db_next(tx, found))
        return 0;
    const int64_t id = sqlite3_column_int64(found, 0);
    const char *unit = db_column_text(found, 1), *better = db_column_text(found, 2);
    const bool alike = text_equal(unit, label->unit) && text_equal(better, label->better);
    if (!alike)
        error_set(err, ERROR_CONFLICT,
                  "%s of %s is kept in %s with %s being better, but this is in %s with %s; convert "
                  "it, or give it another metric",
                  label->metric, label->operator_name, unit, better, label->unit, label->better);
    db_done(found);
    return alike ? id : -1;
}

bool store_series_check_unit(store_tx *tx, int64_t run, const cJSON *identity, const cJSON *result,
                             kb_error *err)
{
    char *project =
        db_first_text(tx, db_query(tx, "SELECT project FROM runs WHERE id = ?", db_int(run)));
    series_label label = label_of(tx, result);
    char *key = json_print(identity);
    const bool ok = find_series(tx, project, key, &label, err) >= 0;
    free(key);
    label_free(&label);
    free(project);
    return ok;
}

int64_t store_series_for(store_tx *tx, const char *project, const cJSON *identity,
                         const cJSON *result)
{
    if (!identity) {
        store_fail(tx, ERROR_INTERNAL, "a result came without the identity of its series");
        return 0;
    }
    series_label label = label_of(tx, result);
    char *key = json_print(identity);
    kb_error err;
    int64_t id = find_series(tx, project, key, &label, &err);
    if (id < 0) {
        store_fail(tx, err.kind, "%s", err.message);
        id = 0;
    } else if (!id) {
        label_spell_out(&label, project, result);
        db_exec(tx,
                "INSERT INTO series (project, identity_json, device, timing, metric, unit, better,"
                " operator, impl, params_json, search_text)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, lower(?))",
                db_text(project), db_text(key), db_text(label.device), db_text(label.timing),
                db_text(label.metric), db_text(label.unit), db_text(label.better),
                db_text(label.operator_name), db_text(label.impl), db_text(label.params),
                db_text(label.search));
        id = db_inserted_id(tx);
    }
    free(key);
    label_free(&label);
    return id;
}

void store_series_relabel(store_tx *tx, int64_t id, const char *project, const cJSON *result)
{
    series_label label = label_of(tx, result);
    label_spell_out(&label, project, result);
    db_exec(tx,
            "UPDATE series SET operator = ?1, impl = ?2, params_json = ?3, search_text = lower(?4)"
            " WHERE id = ?5 AND (operator, impl, params_json) <> (?1, ?2, ?3)",
            db_text(label.operator_name), db_text(label.impl), db_text(label.params),
            db_text(label.search), db_int(id));
    label_free(&label);
}
