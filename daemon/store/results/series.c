/* Series' summaries, and reading series. */
#include "store/results/series.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/filter.h"
#include "model/result.h"
#include "store/db.h"
#include "store/results/points.h"

enum { RECENT_POINTS = 30 };

#define SELECT_SERIES                                                                              \
    "SELECT id, project, operator, nullif(impl, '') AS impl, params_json,"                         \
    " nullif(device, '') AS device, nullif(timing, '') AS timing, metric, unit, better,"           \
    " (SELECT default_branch FROM projects WHERE name = project) AS default_branch,"               \
    " summary_json FROM series WHERE visible"

static void rewrite_summary(store_tx *tx, int64_t id, int64_t added_points)
{
    const int64_t count =
        added_points +
        db_first_int(tx, db_query(tx, "SELECT points FROM series WHERE id = ?", db_int(id)));
    cJSON *summary = cJSON_CreateObject();
    json_set_integer(summary, "points", count);
    cJSON *points = store_points_latest(tx, id, RECENT_POINTS);
    cJSON *recent = json_array_at(summary, "recent");
    const cJSON *point, *latest = NULL, *latest_counted = NULL;
    cJSON_ArrayForEach (point, points) {
        const bool counts = outcome_kind_of(outcome_read(point)) == OUTCOME_GOOD &&
                            !json_bool(point, "throttled", false);
        cJSON *value = counts ? json_copy(json_get(point, "value")) : NULL;
        if (counts && latest_counted &&
            !text_equal(json_string(point, "timer"), json_string(latest_counted, "timer")))
            json_set_integer(summary, "timer_changed_at", cJSON_GetArraySize(recent));
        latest_counted = counts ? point : latest_counted;
        json_append(recent, value ? value : cJSON_CreateNull());
        latest = point;
    }
    if (latest)
        json_set(summary, "latest", json_copy(latest));
    char *text = json_print(summary);
    db_exec(tx, "UPDATE series SET points = ?, latest_result = ?, summary_json = ? WHERE id = ?",
            db_int(count), db_int_or_null(json_integer(latest, "result", 0)), db_text(text),
            db_int(id));
    free(text);
    cJSON_Delete(points);
    cJSON_Delete(summary);
}

void store_series_refresh(store_tx *tx, int64_t id, int64_t added_points)
{
    db_exec(tx, "UPDATE series SET visible = 1 WHERE id = ? AND NOT visible", db_int(id));
    if (added_points == 0)
        return;
    rewrite_summary(tx, id, added_points);
    db_exec(tx,
            "INSERT INTO changed_series (series, revision) VALUES (?, 1)"
            " ON CONFLICT DO UPDATE SET revision = revision + 1",
            db_int(id));
}

cJSON *store_series_get(store_tx *tx, int64_t id)
{
    cJSON *series = db_first_json(tx, db_query(tx, SELECT_SERIES " AND id = ?", db_int(id)));
    if (!series)
        store_fail(tx, ERROR_NOT_FOUND, "there is no series %" PRId64, id);
    return series;
}

static const char *condition_for(const char *word)
{
    if (filter_word_is_pair(word))
        return " AND pair_holds(?, operator, impl, params_json)";
    /* A case's label has "operator/impl", which search_text spells with a space. */
    if (strchr(word, '/'))
        return " AND instr(lower(operator || '/' || impl) || ' ' || search_text, lower(?))";
    return " AND instr(search_text, lower(?))";
}

void db_filter_search(store_tx *tx, db_filter *filter, char *words)
{
    int count = 0;
    for (const char *word; words && (word = strtok_r(words, FILTER_SEPARATORS, &words));) {
        if (++count > SERIES_SEARCH_WORDS)
            store_fail(tx, ERROR_INVALID, "a search may have up to %d words", SERIES_SEARCH_WORDS);
        else
            db_filter_add(filter, condition_for(word), db_text(word));
    }
}

cJSON *store_series_list(store_tx *tx, const store_series_filter *filter, store_page *page)
{
    db_filter query = {0};
    db_filter_sql(&query, SELECT_SERIES);
    db_filter_add(&query, " AND project = ?", db_text(filter->project));
    db_filter_add(&query, " AND operator = ?", db_text(filter->operator_name));
    db_filter_add(&query, " AND impl = ?", db_text(filter->impl));
    db_filter_add(&query, " AND device = ?", db_text(filter->device));
    db_filter_add(&query, " AND id > ?", db_int_or_null(page->after));
    char *words = text_dup(filter->search);
    db_filter_search(tx, &query, words);
    db_filter_sql(&query, " ORDER BY id");
    cJSON *series = db_filter_page(tx, &query, page);
    free(words);
    return series;
}

cJSON *store_series_models(store_tx *tx)
{
    return db_all_json(
        tx, db_query(tx, "SELECT device AS name, count(*) AS series FROM series"
                         " WHERE visible AND device <> '' GROUP BY device ORDER BY device"));
}
