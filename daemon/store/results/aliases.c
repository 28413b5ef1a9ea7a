#include "store/results/aliases.h"

#include "store/db.h"
#include "store/results/series.h"

enum { SERIES_AT_A_TIME = 100 };

char *store_device_model(store_tx *tx, const char *name)
{
    char *model = db_first_text(
        tx, db_query(tx, "SELECT model FROM device_aliases WHERE alias = ?", db_text(name)));
    return model ? model : text_dup(name);
}

static void join_series(store_tx *tx, const cJSON *move)
{
    const int64_t into = json_integer(move, "twin", 0);
    const db_value from = db_int(json_integer(move, "id", 0)), to = db_int(into);
    if (!into) {
        db_exec(tx,
                "UPDATE series SET device = ?1,"
                " search_text = replace(search_text, lower(device), lower(?1)) WHERE id = ?2",
                db_text(json_string(move, "model")), from);
        return;
    }
    if (!json_integer(move, "alike", 0))
        store_fail(tx, ERROR_CONFLICT, "%s has one unit or direction on %s and another on %s",
                   json_string(move, "operator"), json_string(move, "alias"),
                   json_string(move, "model"));
    db_exec(tx, "UPDATE results SET series = ? WHERE series = ?", to, from);
    db_exec(tx, "UPDATE points SET series = ? WHERE series = ?", to, from);
    db_exec(tx, "UPDATE changes SET series = ? WHERE series = ?", to, from);
    db_exec(tx, "DELETE FROM series WHERE id = ?", from);
    store_series_refresh(tx, into, json_integer(move, "points", 0));
}

static bool join_next(store_tx *tx)
{
    cJSON *move = db_first_json(
        tx, db_query(tx, "SELECT s.id, s.operator, s.points, alias, model, t.id AS twin,"
                         " (t.unit, t.better) = (s.unit, s.better) AS alike"
                         " FROM device_aliases CROSS JOIN series s ON s.device = alias"
                         " LEFT JOIN series t ON (t.project, t.identity_json, t.device, t.timing,"
                         " t.metric) = (s.project, s.identity_json, model, s.timing, s.metric)"
                         " LIMIT 1"));
    const bool found = move != NULL;
    if (found)
        join_series(tx, move);
    cJSON_Delete(move);
    return found;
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
    for (int joined = 1; join_next(tx); joined++) {
        if (joined % SERIES_AT_A_TIME == 0) {
            if (!store_end(tx, err))
                return error_prefix(err, "device_aliases");
            tx = store_write(db);
        }
    }
    return store_end(tx, err) || error_prefix(err, "device_aliases");
}
