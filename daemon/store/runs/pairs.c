#include "store/runs/pairs.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "model/result.h"
#include "store/db.h"

void store_pair_set_fetch_ref(store_tx *tx, int64_t run, const char *ref)
{
    db_exec(tx, "UPDATE runs SET fetch_ref = ? WHERE id = ?", db_text(ref), db_int(run));
}

void store_pair_set_base(store_tx *tx, int64_t run, const char *commit)
{
    db_exec(tx, "UPDATE runs SET base_commit_id = ? WHERE id = ?", db_text(commit), db_int(run));
}

void store_pair_set_unbuilt(store_tx *tx, int64_t run, run_side side)
{
    db_exec(tx, "UPDATE runs SET unbuilt_side = ? WHERE id = ?", db_text(run_side_names[side]),
            db_int(run));
}

void store_pair_pin_job(store_tx *tx, const store_job *job, const char *device_id)
{
    db_exec(tx,
            "UPDATE jobs SET target_device_id = ? WHERE id = ?"
            " AND (SELECT base_commit_id FROM runs WHERE id = run) IS NOT NULL",
            db_text(device_id), db_int(job->id));
}

store_pair store_pair_get(store_tx *tx, int64_t run)
{
    sqlite3_stmt *row = db_query(tx,
                                 "SELECT state, purpose, message, unbuilt_side, untouched,"
                                 " EXISTS (SELECT 1 FROM results WHERE run = runs.id"
                                 "  AND reason IN ('busy', 'cancelled')) FROM runs"
                                 " WHERE id = ? AND " RUN_IS_PAIRED,
                                 db_int(run));
    if (!db_next(tx, row))
        return (store_pair){.unbuilt_side = SIDE_NONE};
    const store_pair pair = {.run = run,
                             .state = run_state_parse(db_column_text(row, 0)),
                             .purpose = run_purpose_parse(db_column_text(row, 1)),
                             .message = text_dup(db_column_text(row, 2)),
                             .unbuilt_side = run_side_parse(db_column_text(row, 3)),
                             .untouched = (size_t)sqlite3_column_int64(row, 4),
                             .cut_short = sqlite3_column_int(row, 5)};
    db_done(row);
    return pair;
}

void store_pair_set_only(store_tx *tx, int64_t run, const cJSON *keys)
{
    char *text = json_print(keys);
    db_exec(tx, "UPDATE runs SET only_json = ? WHERE id = ?", db_text(text), db_int(run));
    free(text);
}

void store_pair_add_untouched(store_tx *tx, int64_t run, int64_t cases)
{
    db_exec(tx, "UPDATE runs SET untouched = coalesce(untouched, 0) + ? WHERE id = ?",
            db_int(cases), db_int(run));
}

#define AWAITS_VERDICT                                                                             \
    "state IN ('queued', 'running') AND " RUN_LACKS_VERDICT                                        \
    " AND (SELECT min(jobs.state = 'done') FROM jobs WHERE jobs.run = runs.id)"

int64_t store_pair_next_to_judge(store_tx *tx)
{
    return db_first_int(tx, db_query(tx, "SELECT id FROM runs WHERE " AWAITS_VERDICT " LIMIT 1"));
}

void store_pair_set_gate(store_tx *tx, int64_t run, gate_outcome outcome)
{
    db_exec(tx,
            "UPDATE runs SET gate = ?1, state = 'done',"
            " finished_time_ms = coalesce(finished_time_ms,"
            "  (SELECT max(finished_time_ms) FROM jobs WHERE run = ?2))"
            " WHERE id = ?2 AND (state = 'done' OR (" AWAITS_VERDICT "))",
            db_text(gate_outcome_names[outcome]), db_int(run));
}

void store_pair_cancel_unjudged(store_tx *tx, int64_t run)
{
    db_exec(tx,
            "UPDATE runs SET state = 'cancelled', finished_time_ms = ? WHERE id = ?"
            " AND " AWAITS_VERDICT,
            db_int(clock_epoch_ms()), db_int(run));
}

int64_t store_pair_plan(store_tx *tx, const store_job *job, const cJSON *base, const cJSON *head)
{
    char *base_text = base ? json_print(base) : NULL, *head_text = head ? json_print(head) : NULL;
    db_exec(tx, "INSERT INTO planned_pairs (job, base_json, head_json) VALUES (?, ?, ?)",
            db_int(job->id), db_text(base_text), db_text(head_text));
    free(head_text);
    free(base_text);
    return db_inserted_id(tx);
}

void store_pair_add_case(store_tx *tx, int64_t pair, run_side side, int attempt,
                         const cJSON *only_calls)
{
    cJSON *row = db_first_json(
        tx, db_query(tx,
                     "SELECT job, iif(? = 'base', base_json, head_json) AS definition_json"
                     " FROM planned_pairs WHERE id = ?",
                     db_text(run_side_names[side]), db_int(pair)));
    cJSON *definition = json_get(row, "definition");
    if (definition) {
        json_set_integer(definition, "pair", pair);
        /* Each attempt would start one more Python, and the sides' sketches are compared anyway. */
        if (attempt > 1)
            cJSON_DeleteItemFromObjectCaseSensitive(definition, "reference_plugins");
        if (only_calls)
            json_set(definition, "only_calls", json_copy(only_calls));
        store_case_add(tx, json_integer(row, "job", 0), definition, side, attempt);
    }
    cJSON_Delete(row);
}

void store_pair_share_failing_seeds(store_tx *tx, const store_job *job)
{
    db_exec(tx,
            "UPDATE cases SET case_json = json_set(case_json, '$.seed', failed.seed) FROM"
            " (SELECT pair, json_extract(detail_json, '$.failing_seed') AS seed, min(cases.id)"
            "  FROM cases JOIN results ON results.id = result"
            "  WHERE cases.job = ?1 AND seed IS NOT NULL GROUP BY pair) AS failed"
            " WHERE job = ?1 AND result IS NULL AND cases.pair = failed.pair",
            db_int(job->id));
}

void store_pair_add_reported(store_tx *tx, const store_job *job, int64_t pair, cJSON *cases)
{
    sqlite3_stmt *query = db_query(tx,
                                   "SELECT case_json FROM cases WHERE job = ?"
                                   " AND pair = ? AND json_extract(case_json, '$.reported')"
                                   " GROUP BY case_json ORDER BY min(id)",
                                   db_int(job->id), db_int(pair));
    while (db_next(tx, query))
        json_append(cases, json_parse(db_column_text(query, 0)));
}

cJSON *store_pair_case_of(store_tx *tx, const store_job *job, int64_t pair, int64_t result)
{
    char *text = db_first_text(
        tx, db_query(tx, "SELECT case_json FROM cases WHERE job = ? AND pair = ? AND result = ?",
                     db_int(job->id), db_int(pair), db_int(result)));
    cJSON *definition = text ? json_parse(text) : NULL;
    free(text);
    return definition;
}

int64_t store_pair_inspected(store_tx *tx, int64_t run, int64_t series, run_side side)
{
    return db_first_int(
        tx,
        db_query(tx,
                 "SELECT id FROM results INDEXED BY results_by_run WHERE series = ?"
                 " AND run = ? AND side = ? AND (json_type(detail_json, '$.counters') IS NOT NULL"
                 "  OR json_type(detail_json, '$.counters_error') IS NOT NULL) ORDER BY id DESC",
                 db_int(series), db_int(run), db_text(side == SIDE_BASE ? "base" : "head")));
}

int store_pair_last_attempt(store_tx *tx, const store_job *job)
{
    return (int)db_first_int(
        tx, db_query(tx, "SELECT max(attempt) FROM cases WHERE job = ?", db_int(job->id)));
}

/* 0 unless that item is a positive number. */
static double amount_at(const cJSON *array, int index)
{
    return fmax(cJSON_GetNumberValue(cJSON_GetArrayItem(array, index)), 0);
}

void store_pair_each_attempt(store_tx *tx, int64_t run, int64_t job,
                             void (*visit)(void *context, const store_attempt *row), void *context)
{
    sqlite3_stmt *query = db_query(
        tx,
        "WITH sized AS MATERIALIZED (SELECT id, (SELECT count(*) FROM jobs WHERE run = ?1)"
        "  * (SELECT max(count(DISTINCT series), 1) FROM results"
        "     WHERE run = ?1 AND job = jobs.id AND attempt = 1) AS cases,"
        "  (SELECT max(attempt) FROM cases WHERE job = jobs.id AND result IS NULL) AS open_attempt"
        "  FROM jobs WHERE run = ?1 AND ?2 IN (0, id)" RUN_ONCE ")"
        " SELECT r.series, r.job, r.id, p.id, sized.cases, r.attempt, r.side = 'base',"
        " p.base_json IS NOT NULL, p.head_json IS NOT NULL, s.better = 'higher', r.throttled,"
        " r.status, r.reason, r.verdict, r.value, r.ci_high - r.ci_low,"
        " json_extract(r.detail_json, '$.tick_ns', '$.min_change', '$.quantiles_ns',"
        "  '$.host_ns', '$.host_ci_low_ns', '$.host_ci_high_ns', '$.flags'),"
        " " CASE_IS_SCRIPT " AS is_script,"
        " (SELECT purpose = 'gate' FROM runs WHERE id = ?1), s.metric,"
        " json_extract(c.case_json, '$.call')"
        " FROM sized CROSS JOIN cases c ON c.job = sized.id CROSS JOIN results r ON r.id = c.result"
        " CROSS JOIN series s ON s.id = r.series"
        " CROSS JOIN planned_pairs p ON p.id = c.pair"
        " WHERE c.attempt IS NOT sized.open_attempt OR c.pair NOT IN"
        "  (SELECT pair FROM sized CROSS JOIN cases ON job = sized.id AND result IS NULL)"
        " ORDER BY is_script DESC, r.series, r.job, r.attempt, r.id",
        db_int(run), db_int(job));
    while (db_next(tx, query)) {
        const char *text = db_column_text(query, 16);
        cJSON *details = text ? json_parse(text) : NULL;
        text = db_column_text(query, 20);
        cJSON *call = text ? json_parse(text) : NULL;
        const store_attempt row = {
            .series = sqlite3_column_int64(query, 0),
            .job = sqlite3_column_int64(query, 1),
            .result = sqlite3_column_int64(query, 2),
            .pair = sqlite3_column_int64(query, 3),
            .cases = sqlite3_column_int64(query, 4),
            .attempt = sqlite3_column_int(query, 5),
            .is_base = sqlite3_column_int(query, 6),
            .base_planned = sqlite3_column_int(query, 7),
            .head_planned = sqlite3_column_int(query, 8),
            .higher_is_better = sqlite3_column_int(query, 9),
            .throttled = sqlite3_column_int(query, 10),
            .is_script = sqlite3_column_int(query, 17),
            .status = db_column_text(query, 11),
            .reason = db_column_text(query, 12),
            .verdict = db_column_text(query, 13),
            .value = sqlite3_column_double(query, 14),
            .interval = sqlite3_column_double(query, 15),
            .tick = amount_at(details, 0),
            .min_change = amount_at(details, 1),
            .quantiles = cJSON_GetArrayItem(details, 2),
            .host_ns = amount_at(details, 3),
            .host_interval_ns = fmax(amount_at(details, 5) - amount_at(details, 4), 0),
            .cpu_bound = result_flags_read(cJSON_GetArrayItem(details, 6)) >> FLAG_CPU_BOUND & 1,
            .in_gate = sqlite3_column_int(query, 18),
            .metric = db_column_text(query, 19),
            .call = json_string(call, "id"),
            .outputs = json_get(call, "outputs"),
        };
        visit(context, &row);
        cJSON_Delete(call);
        cJSON_Delete(details);
    }
}

void store_pair_accept(store_tx *tx, int64_t run, const acceptance *added,
                       const accepted_case *cases, size_t count)
{
    db_exec(tx,
            "INSERT INTO accepted_slowdowns (run, filter, reason, accepted_by, time_ms)"
            " VALUES (?, ?, ?, ?, ?)",
            db_int(run), db_text(added->filter), db_text(added->reason), db_text(added->by),
            db_int(clock_epoch_ms()));
    const int64_t id = db_inserted_id(tx);
    for (size_t i = 0; i < count; i++)
        db_exec(tx,
                "INSERT INTO accepted_cases (acceptance, series, holdups, slowdown)"
                " VALUES (?, ?, ?, ?)",
                db_int(id), db_int(cases[i].series), db_int(cases[i].holdups),
                db_real(cases[i].slowdown));
}

/* For a gate of gh-readonly-queue/TARGET/pr-N-PARENT, the commit that pull/N had last been gated
 * at. The queue makes a new commit, so without this an accepted slowdown could never be merged. */
#define QUEUED_COMMIT                                                                              \
    "CASE WHEN own.branch GLOB 'gh-readonly-queue/*/pr-*' THEN (SELECT commit_id FROM runs pull"   \
    " WHERE +pull.project = own.project AND pull.purpose = 'gate' AND pull.id < own.id"            \
    " AND pull.branch = 'pull/' || CAST(substr(own.branch, instr(own.branch, '/pr-') + 4) AS "     \
    "INTEGER)"                                                                                     \
    " ORDER BY pull.id DESC LIMIT 1) END"

void store_pair_acceptances(store_tx *tx, int64_t run, acceptance_list *list)
{
    sqlite3_stmt *row = db_query(
        tx,
        "SELECT a.filter, a.reason, a.accepted_by, a.time_ms, c.series, c.holdups, c.slowdown"
        " FROM runs own CROSS JOIN runs twin ON twin.commit_id IN (own.commit_id, " QUEUED_COMMIT
        ")"
        " CROSS JOIN accepted_slowdowns a ON a.run = twin.id"
        " LEFT JOIN accepted_cases c ON c.acceptance = a.id AND twin.id <> own.id"
        " WHERE own.id = ? AND own.purpose = 'gate' AND twin.project = own.project"
        " AND (twin.id = own.id OR (a.time_ms <= own.time_ms AND c.series IS NOT NULL"
        "  AND own.import IS NULL))"
        " ORDER BY a.id DESC",
        db_int(run));
    while (db_next(tx, row)) {
        const bool has_slowdown = sqlite3_column_type(row, 6) != SQLITE_NULL;
        const accepted_case inherited = {sqlite3_column_int64(row, 4),
                                         (unsigned)sqlite3_column_int64(row, 5),
                                         has_slowdown ? sqlite3_column_double(row, 6) : NAN};
        acceptance_list_add(list, (acceptance){db_column_text(row, 0), db_column_text(row, 1),
                                               db_column_text(row, 2), sqlite3_column_int64(row, 3),
                                               inherited});
    }
}
