/* What makes two results part of the same series, and what that series is called. */
#include <stdlib.h>

#include "model/result.h"
#include "store/db.h"
#include "store/results/aliases.h"
#include "store/results/dropped_commits.h"
#include "store/results/series.h"

/* Borrowed from a result, but for the last three. */
typedef struct {
    const char *operator_name, *impl, *timing, *metric, *unit, *better;
    bool has_value;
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
                          .better = key.higher_is_better ? "higher" : "lower",
                          .has_value = outcome_read(result).status == STATUS_MEASURED};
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

static bool has_default_history(store_tx *tx, int64_t series)
{
    return db_first_int(
        tx, db_query(tx,
                     "SELECT 1 FROM series s JOIN projects ON name = project"
                     " CROSS JOIN points p ON p.series = s.id WHERE s.id = ?"
                     " AND p.branch IN (default_branch, " LEFT_BRANCH("default_branch") ") LIMIT 1",
                     db_int(series)));
}

typedef struct {
    int64_t id; /* 0 for none */
    enum {
        SERIES_FITS,
        SERIES_GIVES_WAY, /* it has another unit or direction, but no history on the default branch
                           */
        SERIES_REFUSES,
    } fit;
} found_series;

/* Sets `err` for SERIES_REFUSES. */
static found_series find_series(store_tx *tx, const char *project, const char *identity,
                                const series_label *label, kb_error *err)
{
    sqlite3_stmt *row =
        db_query(tx,
                 "SELECT id, unit, better FROM series WHERE project = ? AND identity_json = ?"
                 " AND device = ? AND timing = ? AND metric = ?",
                 db_text(project), db_text(identity), db_text(label->device),
                 db_text(label->timing), db_text(label->metric));
    if (!db_next(tx, row))
        return (found_series){0};
    found_series found = {sqlite3_column_int64(row, 0), SERIES_FITS};
    const char *unit = db_column_text(row, 1), *better = db_column_text(row, 2);
    const bool alike = text_equal(unit, label->unit) && text_equal(better, label->better);
    if (!alike && !has_default_history(tx, found.id)) {
        found.fit = SERIES_GIVES_WAY;
    } else if (!alike && label->has_value) {
        found.fit = SERIES_REFUSES;
        error_set(err, ERROR_CONFLICT,
                  "%s of %s is kept in %s with %s being better, but this is in %s with %s; convert "
                  "it, or give it another metric",
                  label->metric, label->operator_name, unit, better, label->unit, label->better);
    }
    db_done(row);
    return found;
}

/* An identity maps to one series. A series that is displaced by one in another unit keeps its
 * results, under an identity that includes its unit and direction. It gets its place back when a
 * result in that unit arrives. */
static void set_aside(store_tx *tx, int64_t series)
{
    db_exec(tx,
            "UPDATE series SET identity_json ="
            " json_insert(identity_json, '$.unit', unit, '$.better', better) WHERE id = ?",
            db_int(series));
}

/* 0 if none was set aside. */
static int64_t bring_back(store_tx *tx, const char *project, const char *identity,
                          const series_label *label)
{
    const int64_t id =
        db_first_int(tx, db_query(tx,
                                  "SELECT id FROM series WHERE project = ?"
                                  " AND identity_json = json_insert(?, '$.unit', ?, '$.better', ?)"
                                  " AND device = ? AND timing = ? AND metric = ?",
                                  db_text(project), db_text(identity), db_text(label->unit),
                                  db_text(label->better), db_text(label->device),
                                  db_text(label->timing), db_text(label->metric)));
    if (id)
        db_exec(tx, "UPDATE series SET identity_json = ? WHERE id = ?", db_text(identity),
                db_int(id));
    return id;
}

bool store_series_check_unit(store_tx *tx, int64_t run, const cJSON *identity, const cJSON *result,
                             kb_error *err)
{
    char *project =
        db_first_text(tx, db_query(tx, "SELECT project FROM runs WHERE id = ?", db_int(run)));
    series_label label = label_of(tx, result);
    char *key = json_print(identity);
    const bool ok = find_series(tx, project, key, &label, err).fit != SERIES_REFUSES;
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
    const found_series found = find_series(tx, project, key, &label, &err);
    if (found.fit == SERIES_REFUSES)
        store_fail(tx, err.kind, "%s", err.message);
    else if (found.fit == SERIES_GIVES_WAY)
        set_aside(tx, found.id);
    int64_t id = found.fit == SERIES_FITS ? found.id : 0;
    if (!id)
        id = bring_back(tx, project, key, &label);
    if (!id && store_ok(tx)) {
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

void store_series_relabel(store_tx *tx, int64_t id, int64_t run, const char *project,
                          const cJSON *result)
{
    series_label label = label_of(tx, result);
    label_spell_out(&label, project, result);
    db_exec(tx,
            "UPDATE series SET operator = ?1, impl = ?2, params_json = ?3, search_text = lower(?4)"
            " WHERE id = ?5 AND (operator, impl, params_json) <> (?1, ?2, ?3)"
            " AND EXISTS (SELECT 1 FROM runs r JOIN projects ON name = r.project"
            "  WHERE r.id = ?6 AND r.branch = default_branch AND NOT EXISTS (SELECT 1 FROM points p"
            "   WHERE p.series = ?5 AND p.branch = r.branch"
            "   AND (p.history_time_ms, p.commit_depth) > (r.history_time_ms, r.commit_depth)))",
            db_text(label.operator_name), db_text(label.impl), db_text(label.params),
            db_text(label.search), db_int(id), db_int(run));
    label_free(&label);
}

bool store_series_has_label(store_tx *tx, int64_t id, const cJSON *result)
{
    series_label label = label_of(tx, result);
    label_spell_out(&label, "", result);
    const bool same = db_first_int(
        tx,
        db_query(tx, "SELECT (operator, impl, params_json) = (?, ?, ?) FROM series WHERE id = ?",
                 db_text(label.operator_name), db_text(label.impl), db_text(label.params),
                 db_int(id)));
    label_free(&label);
    return same;
}
