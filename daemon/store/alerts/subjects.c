#include "store/alerts/subjects.h"

#include <math.h>

#include "store/db.h"
#include "suite/case.h"

void subjects_from_json(remeasurement *cases, const cJSON *search)
{
    const cJSON *item, *items = json_get(search, "subjects");
    cJSON_ArrayForEach (item, items) {
        if (cases->subject_count < MAX_SUBJECTS)
            cases->subjects[cases->subject_count++] =
                (subject){.series = json_integer(item, "series", 0),
                          .key = text_dup(json_string(item, "key")),
                          .earlier_key = text_dup(json_string(item, "earlier_key")),
                          .before = json_number(item, "before", NAN),
                          .after = json_number(item, "after", NAN),
                          .by_repeats = json_bool(item, "by_repeats", false)};
    }
    cases->retries = (int)json_integer(search, "retries", 0);
}

cJSON *subjects_to_json(const remeasurement *cases)
{
    cJSON *search = cJSON_CreateObject(), *items = json_array_at(search, "subjects");
    for (const subject *one = cases->subjects; one < cases->subjects + cases->subject_count;
         one++) {
        cJSON *item = json_append(items, cJSON_CreateObject());
        json_set_integer(item, "series", one->series);
        json_set_string(item, "key", one->key);
        if (one->earlier_key)
            json_set_string(item, "earlier_key", one->earlier_key);
        json_set_number(item, "before", one->before);
        json_set_number(item, "after", one->after);
        json_set_bool(item, "by_repeats", one->by_repeats);
    }
    json_set_integer(search, "retries", cases->retries);
    return search;
}

char *subjects_key(const char *case_json, const char *device_kind)
{
    cJSON *definition = json_parse(case_json);
    char *key = case_pairing_key(definition, device_kind);
    cJSON_Delete(definition);
    return key;
}

char *subjects_key_in_run(store_tx *tx, int64_t run, int64_t series)
{
    sqlite3_stmt *row =
        db_query(tx,
                 "SELECT k.case_json, j.device_kind FROM results r INDEXED BY results_by_series"
                 " CROSS JOIN jobs j ON j.id = r.job"
                 " CROSS JOIN cases k ON k.job = j.id AND k.result = r.id"
                 " WHERE r.series = ? AND r.run = ? ORDER BY r.id DESC LIMIT 1",
                 db_int(series), db_int(run));
    if (!db_next(tx, row))
        return NULL;
    char *key = subjects_key(db_column_text(row, 0), db_column_text(row, 1));
    db_done(row);
    return key;
}
