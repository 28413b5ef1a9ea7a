#include "store/alerts/investigations.h"

#include <math.h>
#include <stdlib.h>

#include "model/enum_names.h"
#include "store/alerts/subjects.h"
#include "store/db.h"

/* Leaves out drifts, which no single commit caused, and imported results, which have no case. */
#define SUBJECTS                                                                                   \
    " FROM changes c CROSS JOIN results r ON r.id = c.result CROSS JOIN jobs j ON j.id = r.job"    \
    " CROSS JOIN cases k ON k.job = j.id AND k.result = r.id CROSS JOIN runs ON runs.id = r.run"   \
    " WHERE c.stands AND c.ended IS NULL AND NOT c.drift"

static const char *const STATES[BISECT_DONE + 1] = {NULL, "confirming", "bisecting", "verifying",
                                                    "done"};
static const char *const OUTCOMES[BISECT_DROPPED + 1] = {"commit", "range",       "gradual",
                                                         "noise",  "environment", "unclear",
                                                         "failed", "cancelled",   "dropped"};

/* A bisection that has ended is never resumed, so what only such a one has is not read. */
static void read_progress(bisection *bis, const char *finding_json, const char *search_json)
{
    cJSON *finding = json_parse(finding_json), *search = json_parse(search_json);
    bis->state = ENUM_FIND(STATES, json_string(finding, "state"), BISECT_NEW);
    bis->summary = text_dup(json_string(finding, "summary"));
    bis->ratio = json_number(finding, "ratio", NAN);
    strv_add_json(&bis->skipped, json_get(finding, "skipped"));
    const cJSON *run, *runs = json_get(finding, "runs");
    cJSON_ArrayForEach (run, runs)
        bisection_add_run(bis, (int64_t)run->valuedouble);

    subjects_from_json(&bis->cases, search);
    bis->cases.suite = text_dup(json_string(search, "suite"));
    bis->cases.device = text_dup(json_string(search, "device"));
    bis->cases.device_id = text_dup(json_string(search, "device_id"));
    bis->lead = json_integer(search, "lead", 0);
    bis->worsening = json_number(search, "worsening", NAN);
    strv_add_json(&bis->commits, json_get(search, "commits"));
    bis->last_good = (int)json_integer(search, "last_good", -1);
    bis->first_bad = (int)json_integer(search, "first_bad", -1);
    bis->tried = (int)json_integer(search, "tried", -1);
    cJSON_Delete(search);
    cJSON_Delete(finding);
}

bisection *store_investigation_due(store_tx *tx, const char *project)
{
    sqlite3_stmt *row =
        db_query(tx,
                 "SELECT alert, wanted, good, bad, last_good_run, history_run,"
                 " iif(afresh, NULL, run), finding_json, search_json"
                 " FROM (SELECT a.id AS alert, a.last_good_commit AS good,"
                 "  a.commit_id AS bad, i.run, i.finding_json, i.search_json, i.ended,"
                 "  a.last_good_run, a.run AS history_run,"
                 "  a.state IN ('open', 'acknowledged') AND a.merged_into IS NULL"
                 "   AND a.last_good_commit <> a.commit_id AS wanted,"
                 "  i.good_commit IS NOT a.last_good_commit OR i.bad_commit IS NOT a.commit_id"
                 "   OR json_extract(i.finding_json, '$.outcome') IS 'dropped' AS afresh"
                 "  FROM alerts a LEFT JOIN investigations i ON i.alert = a.id"
                 "  WHERE a.project = ? AND a.kind = 'regression' AND NOT EXISTS (SELECT 1"
                 "   FROM runs WHERE id = i.run AND state IN ('queued', 'running'))"
                 "  AND NOT EXISTS (SELECT 1 FROM rechecks"
                 "   CROSS JOIN jobs ON jobs.id = job WHERE jobs.run = a.run)) due"
                 " WHERE NOT ended OR (wanted AND afresh"
                 "  AND EXISTS (SELECT 1" SUBJECTS " AND c.alert = due.alert))"
                 " ORDER BY alert LIMIT 1",
                 db_text(project));
    if (!db_next(tx, row))
        return NULL;
    bisection *bis = alloc_zeroed(1, sizeof *bis);
    *bis = (bisection){.alert = sqlite3_column_int64(row, 0),
                       .wanted = sqlite3_column_int(row, 1),
                       .good = text_dup(db_column_text(row, 2)),
                       .bad = text_dup(db_column_text(row, 3)),
                       .last_good_run = sqlite3_column_int64(row, 4),
                       .history_run = sqlite3_column_int64(row, 5),
                       .run = sqlite3_column_int64(row, 6),
                       .ratio = NAN,
                       .commit_ratio = NAN};
    if (bis->run)
        read_progress(bis, db_column_text(row, 7), db_column_text(row, 8));
    db_done(row);
    return bis;
}

int64_t store_investigation_subjects(store_tx *tx, int64_t alert, remeasurement *cases)
{
    sqlite3_stmt *row = db_query(
        tx,
        "SELECT c.series, c.level_before, c.level_after, runs.suite, j.device, r.device_id,"
        " k.case_json, j.device_kind,"
        " (SELECT max(confirmed_by) FROM confirmations f CROSS JOIN runs p"
        "  ON p.id = confirmed_by CROSS JOIN alerts a ON a.id = ?1 WHERE f.series = c.series"
        "  AND (p.base_commit_id, p.commit_id) = (a.last_good_commit, a.commit_id)),"
        " (SELECT last_good_run FROM alerts WHERE id = ?1)" SUBJECTS
        " AND c.alert = ?1 ORDER BY c.run <> (SELECT run FROM alerts WHERE id = ?1),"
        " max(c.level_after / c.level_before, c.level_before / c.level_after) DESC"
        " LIMIT ?2",
        db_int(alert), db_int(MAX_SUBJECTS));
    int64_t paired_run = 0;
    while (db_next(tx, row)) {
        const char *suite = db_column_text(row, 3), *device = db_column_text(row, 4);
        if (!cases->subject_count) {
            cases->suite = text_dup(suite);
            cases->device = text_dup(device);
            cases->device_id = text_dup(db_column_text(row, 5));
            paired_run = sqlite3_column_int64(row, 8);
        }
        if (!text_equal(suite, cases->suite) || !text_equal(device, cases->device))
            continue;
        if (sqlite3_column_int64(row, 8) != paired_run)
            paired_run = 0;
        cases->subjects[cases->subject_count++] =
            (subject){.series = sqlite3_column_int64(row, 0),
                      .key = subjects_key(db_column_text(row, 6), db_column_text(row, 7)),
                      .earlier_key = subjects_key_in_run(tx, sqlite3_column_int64(row, 9),
                                                         sqlite3_column_int64(row, 0)),
                      .before = sqlite3_column_double(row, 1),
                      .after = sqlite3_column_double(row, 2)};
    }
    return paired_run;
}

/* Leaves the key out for an empty list. */
static void put_list(cJSON *object, const char *key, const strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        json_append_string(json_array_at(object, key), list->items[i]);
}

/* The API shows this object as it is stored. */
static cJSON *finding_of(const bisection *bis)
{
    cJSON *finding = cJSON_CreateObject();
    json_set_known_string(finding, "state", STATES[bis->state]);
    json_set_known_string(finding, "outcome",
                          bis->state == BISECT_DONE ? OUTCOMES[bis->outcome] : NULL);
    json_set_known_string(finding, "summary", bis->summary);
    cJSON *runs = json_array_at(finding, "runs");
    for (size_t i = 0; i < bis->run_count; i++)
        json_append(runs, cJSON_CreateNumber((double)bis->runs[i]));
    if (bis->cases.subject_count)
        json_set_integer(finding, "cases", (int64_t)bis->cases.subject_count);
    json_set_known_number(finding, "ratio", bis->ratio);
    if (bis->state == BISECT_BISECTING || bis->state == BISECT_VERIFYING)
        json_set_integer(finding, "commits_left", bis->first_bad - bis->last_good);
    put_list(finding, "skipped", &bis->skipped);
    put_list(finding, "candidates", &bis->candidates);
    if (bis->cases_explained)
        json_set_integer(finding, "cases_explained", bis->cases_explained);
    json_set_known_number(finding, "commit_ratio", bis->commit_ratio);
    json_set_known_string(finding, "commit", bis->commit);
    json_set_known_string(finding, "subject", bis->commit_subject);
    json_set_known_string(finding, "author", bis->commit_author);
    return finding;
}

static cJSON *search_of(const bisection *bis)
{
    cJSON *search = subjects_to_json(&bis->cases);
    json_set_known_string(search, "suite", bis->cases.suite);
    json_set_known_string(search, "device", bis->cases.device);
    json_set_known_string(search, "device_id", bis->cases.device_id);
    json_set_integer(search, "lead", bis->lead);
    json_set_known_number(search, "worsening", bis->worsening);
    put_list(search, "commits", &bis->commits);
    json_set_integer(search, "last_good", bis->last_good);
    json_set_integer(search, "first_bad", bis->first_bad);
    json_set_integer(search, "tried", bis->tried);
    return search;
}

void store_investigation_save(store_tx *tx, const bisection *bis, int64_t run)
{
    cJSON *finding = finding_of(bis), *search = run ? search_of(bis) : cJSON_CreateObject();
    char *finding_json = json_print(finding), *search_json = json_print(search);
    db_exec(tx,
            "INSERT OR REPLACE INTO investigations (alert, good_commit, bad_commit, run, ended,"
            " finding_json, search_json) VALUES (?, coalesce(?, ''), coalesce(?, ''), ?, ?, ?, ?)",
            db_int(bis->alert), db_text(bis->good), db_text(bis->bad), db_int_or_null(run),
            db_int(!run), db_text(finding_json), db_text(search_json));
    free(search_json);
    free(finding_json);
    cJSON_Delete(search);
    cJSON_Delete(finding);
}
