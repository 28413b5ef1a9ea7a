#include "store/results/aliases.h"

#include <stdlib.h>

#include "store/db.h"
#include "store/results/series.h"

enum { SERIES_AT_A_TIME = 100 };

char *store_device_model(store_tx *tx, const char *name)
{
    char *model = db_first_text(
        tx, db_query(tx, "SELECT model FROM device_aliases WHERE alias = ?", db_text(name)));
    return model ? model : text_dup(name);
}

static void join_series(store_tx *tx, int64_t series, int64_t into, int64_t points)
{
    const db_value from = db_int(series), to = db_int(into);
    db_exec(tx, "UPDATE results SET series = ? WHERE series = ?", to, from);
    db_exec(tx, "UPDATE points SET series = ? WHERE series = ?", to, from);
    db_exec(tx, "UPDATE changes SET series = ? WHERE series = ?", to, from);
    db_exec(tx, "DELETE FROM series WHERE id = ?", from);
    store_series_refresh(tx, into, points);
}

/* Moves one series from an alias to its model. False where none is left. */
static bool move_next(store_tx *tx)
{
    enum { SERIES, TWIN, POINTS, UNITS_DIFFER, OPERATOR, ALIAS, MODEL };
    sqlite3_stmt *row =
        db_query(tx, "SELECT s.id, t.id, s.points, (t.unit, t.better) <> (s.unit, s.better),"
                     " s.operator, alias, model"
                     " FROM device_aliases CROSS JOIN series s ON s.device = alias"
                     " LEFT JOIN series t ON (t.project, t.identity_json, t.device, t.timing,"
                     " t.metric) = (s.project, s.identity_json, model, s.timing, s.metric)"
                     " LIMIT 1");
    if (!db_next(tx, row))
        return false;
    const int64_t series = sqlite3_column_int64(row, SERIES),
                  twin = sqlite3_column_int64(row, TWIN);
    const int64_t points = sqlite3_column_int64(row, POINTS);
    char *model = text_dup(db_column_text(row, MODEL));
    if (sqlite3_column_int(row, UNITS_DIFFER))
        store_fail(tx, ERROR_CONFLICT, "%s has one unit or direction on %s and another on %s",
                   db_column_text(row, OPERATOR), db_column_text(row, ALIAS), model);
    db_done(row);
    if (twin)
        join_series(tx, series, twin, points);
    else
        db_exec(tx,
                "UPDATE series SET device = ?1,"
                " search_text = replace(search_text, lower(device), lower(?1)) WHERE id = ?2",
                db_text(model), db_int(series));
    free(model);
    return true;
}

bool store_aliases_apply(store *db, const cJSON *aliases, kb_error *err)
{
    store_tx *tx = store_write(db);
    db_exec(tx, "DELETE FROM device_aliases");
    const cJSON *alias;
    cJSON_ArrayForEach (alias, aliases) {
        const db_value name = db_text(alias->string), model = db_text(alias->valuestring);
        db_exec(tx, "INSERT INTO device_aliases (alias, model) VALUES (?, ?)", name, model);
        db_exec(tx, "UPDATE notes SET device = ? WHERE device = ?", model, name);
    }
    for (int joined = 1; move_next(tx); joined++) {
        if (joined % SERIES_AT_A_TIME == 0) {
            if (!store_end(tx, err))
                return error_prefix(err, "device_aliases");
            tx = store_write(db);
        }
    }
    return store_end(tx, err) || error_prefix(err, "device_aliases");
}
