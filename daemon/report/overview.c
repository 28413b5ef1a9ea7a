#include "report/overview.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/overview_row.h"
#include "report/overview_run.h"
#include "report/stale.h"
#include "store/alerts/history.h"
#include "store/results/series_latest.h"
#include "util/iso_time.h"
#include "util/log.h"
#include "util/strmap.h"

enum { MAX_RUNS = 100, DAY_MS = 86400000, ROWS_PER_WRITE = 500 };

typedef struct {
    const kept_row *kept;
    char *computed; /* its JSON, if the kept one is outdated */
    row_facts facts;
    int64_t regressed, improved, worst_series; /* in the judged runs */
    double worst_ratio;
} overview_row;

/* A run of the last day. */
typedef struct {
    int64_t id;
    cJSON *json; /* NULL for one that is not judged, having a filter or not having ended */
    bool may_have_stepped, has_no_earlier;
    earlier_runs earlier;
    kept_run kept;
} recent_run;

/* The overview in one snapshot. */
typedef struct {
    const char *project;
    wakeup *stop; /* or NULL */
    kept_rows kept;
    overview_row *rows; /* in the same order */
    int64_t time_ms;
    recent_run *runs;
    size_t run_count, run_capacity;
    size_t judged, left_out; /* the first `judged` runs with an earlier one have a verdict */
} snapshot;

static bool is_stopped(const snapshot *s)
{
    return s->stop && wakeup_stopped(s->stop);
}

static void read_rows(store_tx *tx, snapshot *s)
{
    s->kept = store_kept_rows(tx, s->project);
    s->rows = alloc_zeroed(s->kept.count + 1, sizeof *s->rows);
    for (size_t i = 0; i < s->kept.count; i++) {
        overview_row *row = &s->rows[i];
        row->kept = &s->kept.items[i];
        if (row->kept->outdated && is_stopped(s))
            store_fail(tx, ERROR_UNAVAILABLE, "the service is stopping");
        if (row->kept->outdated)
            row->computed = overview_row_compute(tx, &s->kept.items[i]);
        row->facts = row_facts_parse(row->kept->facts);
        row->worst_ratio = 1;
        s->time_ms = row->facts.time_ms > s->time_ms ? row->facts.time_ms : s->time_ms;
    }
}

static recent_run *recent_run_for(store_tx *tx, snapshot *s, strmap *places, int64_t id)
{
    char *key = text_format("%" PRId64, id);
    int64_t *place = strmap_at(places, key); /* from 1 */
    free(key);
    if (!*place) {
        s->runs = alloc_grow(s->runs, s->run_count, &s->run_capacity, sizeof *s->runs);
        const kept_run alone = store_kept_run(tx, id, NULL, false);
        s->runs[s->run_count++] = (recent_run){id, store_whole_run(tx, id), .kept = alone,
                                               .has_no_earlier = alone.is_current};
        *place = (int64_t)s->run_count;
    }
    return &s->runs[*place - 1];
}

static void find_recent_runs(store_tx *tx, snapshot *s)
{
    strmap places = {0};
    for (const overview_row *row = s->rows; row < s->rows + s->kept.count; row++) {
        for (size_t i = 0; i < row->facts.run_count; i++) {
            const latest_run *latest = &row->facts.runs[i];
            if (latest->time_ms <= s->time_ms - DAY_MS)
                continue;
            recent_run *run = recent_run_for(tx, s, &places, latest->id);
            /* A new series knows of no earlier run, so the next row is asked too. */
            if (run->json && !run->has_no_earlier && !run->earlier.previous)
                run->earlier = store_earlier_runs_in_row(tx, row->kept, run->id);
            run->may_have_stepped |= latest->may_have_stepped;
        }
    }
    strmap_free(&places);
    for (recent_run *run = s->runs; run < s->runs + s->run_count; run++) {
        if (run->earlier.previous && s->judged == MAX_RUNS) {
            s->left_out++;
            cJSON_Delete(run->json);
            run->json = NULL;
        } else if (run->earlier.previous) {
            s->judged++;
            run->kept = store_kept_run(tx, run->id, &run->earlier, run->may_have_stepped);
        }
    }
}

static bool is_untracked(const recent_run *run)
{
    return run->json && !run->kept.stamp.text[0];
}

static bool any_verdict_is_untracked(const snapshot *s)
{
    for (size_t i = 0; i < s->run_count; i++) {
        if (is_untracked(&s->runs[i]) && s->runs[i].earlier.previous)
            return true;
    }
    return false;
}

static void judge_runs(store_tx *tx, snapshot *s)
{
    for (recent_run *run = s->runs; run < s->runs + s->run_count && !is_stopped(s); run++) {
        if (run->json && run->earlier.previous && !run->kept.is_current)
            run->kept.verdict =
                overview_run_judge(tx, run->id, &run->earlier, run->may_have_stepped);
    }
}

static void keep_runs(store_tx *tx, const snapshot *s)
{
    cJSON *shown = cJSON_CreateArray();
    for (const recent_run *run = s->runs; run < s->runs + s->run_count; run++) {
        if (!run->json)
            continue;
        json_append(shown, cJSON_CreateNumber((double)run->id));
        if (is_untracked(run))
            store_track_run(tx, run->id);
        else if (!run->kept.is_current && (run->kept.verdict || !run->earlier.previous))
            store_keep_run(tx, run->id, &run->kept.stamp, run->kept.verdict);
    }
    store_forget_runs(tx, s->project, s->time_ms - DAY_MS, shown, DAY_MS);
    cJSON_Delete(shown);
}

/* A failure, as on a full disk, only means that the next request does the work again. */
static void keep(store *db, const snapshot *s)
{
    kb_error err = {0};
    store_tx *tx = NULL;
    size_t written = 0;
    for (const overview_row *row = s->rows; row < s->rows + s->kept.count && !err.kind; row++) {
        if (!row->kept->outdated)
            continue;
        tx = tx ? tx : store_write(db);
        store_keep_row(tx, row->kept, row->computed);
        if (++written % ROWS_PER_WRITE == 0) {
            store_end(tx, &err);
            tx = NULL;
        }
    }
    bool runs_changed = false;
    for (size_t i = 0; i < s->run_count; i++)
        runs_changed |= s->runs[i].json && !s->runs[i].kept.is_current;
    if (runs_changed && !err.kind) {
        tx = tx ? tx : store_write(db);
        keep_runs(tx, s);
    }
    if (tx)
        store_end(tx, &err);
    if (err.kind)
        log_error("keeping the overview: %s", err.message);
}

static bool finish(store *db, store_tx *tx, snapshot *s, kb_error *err)
{
    const bool ok = store_end(tx, err);
    if (ok)
        keep(db, s);
    for (size_t i = 0; i < s->kept.count; i++) {
        free(s->rows[i].computed);
        free(s->rows[i].facts.runs);
    }
    for (size_t i = 0; i < s->run_count; i++) {
        cJSON_Delete(s->runs[i].json);
        cJSON_Delete(s->runs[i].kept.verdict);
    }
    kept_rows_free(&s->kept);
    free(s->rows);
    free(s->runs);
    *s = (snapshot){.project = s->project, .stop = s->stop};
    return ok;
}

/* A verdict can be kept only if its run was tracked before the snapshot, so a new run takes two
 * passes. */
static store_tx *take_snapshot(store *db, snapshot *s)
{
    for (bool is_first = true;; is_first = false) {
        store_tx *tx = store_read(db);
        read_rows(tx, s);
        find_recent_runs(tx, s);
        if (!is_first || !any_verdict_is_untracked(s)) {
            judge_runs(tx, s);
            return tx;
        }
        finish(db, tx, s, &(kb_error){0});
    }
}

void overview_keep_up(store *db, wakeup *stop)
{
    kb_error err;
    store_tx *tx = store_read(db);
    const bool must_wait = store_analysis_pending(tx);
    if (!store_end(tx, &err) || must_wait)
        return;
    snapshot s = {.stop = stop};
    finish(db, take_snapshot(db, &s), &s, &err); /* a request will report the error */
}

/* Only a series' latest result counts in its row. */
static void count_changes(store_tx *tx, snapshot *s, const cJSON *changed)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, changed) {
        double numbers[4];
        const cJSON *number = item->child;
        for (size_t i = 0; i < COUNT_OF(numbers); i++, number = number->next)
            numbers[i] = cJSON_GetNumberValue(number);
        const int64_t series = (int64_t)numbers[0];
        const double ratio = numbers[2];
        const bool regressed = numbers[3] != 0;
        const kept_row *kept = store_row_of_latest(tx, &s->kept, series, (int64_t)numbers[1]);
        if (!kept)
            continue;
        overview_row *row = &s->rows[kept - s->kept.items];
        *(regressed ? &row->regressed : &row->improved) += 1;
        if (regressed && !(fabs(log(ratio)) <= fabs(log(row->worst_ratio)))) {
            row->worst_series = series;
            row->worst_ratio = ratio;
        }
    }
}

static void add_runs(store_tx *tx, snapshot *s, cJSON *body)
{
    cJSON *judged = json_array_at(body, "runs");
    for (const recent_run *run = s->runs; run < s->runs + s->run_count; run++) {
        if (!run->kept.verdict)
            continue;
        json_merge(json_append(judged, json_copy(run->json)), json_get(run->kept.verdict, "shown"));
        count_changes(tx, s, json_get(run->kept.verdict, "changed"));
    }
    json_set_integer(body, "runs_left_out", (int64_t)s->left_out);
}

static int urgency(const overview_row *row)
{
    const int64_t *counts = row->facts.counts;
    if (counts[LATEST_FAILED] || counts[LATEST_ERROR])
        return 3;
    if (row->regressed)
        return 2;
    return row->facts.series_alerted || counts[LATEST_ABSENT] || counts[LATEST_THROTTLED];
}

static int most_urgent_first(const void *left, const void *right)
{
    const overview_row *a = *(const overview_row *const *)left,
                       *b = *(const overview_row *const *)right;
    int order = urgency(b) - urgency(a);
    order = order ? order : strverscmp(a->kept->project, b->kept->project);
    order = order ? order : strverscmp(a->kept->operator_name, b->kept->operator_name);
    order = order ? order : strverscmp(a->kept->device, b->kept->device);
    return order ? order : strverscmp(a->kept->metric, b->kept->metric);
}

static void set_time(cJSON *holder, int64_t time_ms)
{
    json_set_string(holder, "time", iso_time_format(time_ms).text);
    if (stale_time(time_ms))
        json_set_bool(holder, "stale", true);
}

static void set_unless_zero(cJSON *object, const char *key, int64_t count)
{
    if (count)
        json_set_integer(object, key, count);
}

static void add_item(store_tx *tx, const overview_row *row, cJSON *items)
{
    cJSON *json = row->computed ? json_parse(row->computed) : store_kept_row_json(tx, row->kept);
    if (!json)
        return;
    json_append(items, json);
    overview_set_counts(json, row->facts.counts);
    set_time(json, row->facts.time_ms);
    set_unless_zero(json, "series_alerted", row->facts.series_alerted);
    set_unless_zero(json, "regressed", row->regressed);
    set_unless_zero(json, "improved", row->improved);
    if (row->worst_series) {
        json_set_integer(json_object_at(json, "worst"), "series", row->worst_series);
        json_set_number(json_object_at(json, "worst"), "ratio", row->worst_ratio);
    }
}

static void add_rows(store_tx *tx, const snapshot *s, store_page *page, cJSON *body)
{
    const overview_row **order =
        (const overview_row **)alloc_zeroed(s->kept.count + 1, sizeof(overview_row *));
    int64_t total = 0, counts[LATEST_KINDS] = {0};
    for (const overview_row *row = s->rows; row < s->rows + s->kept.count; row++) {
        if (row->kept->facts)
            order[total++] = row;
        for (int kind = 0; kind < LATEST_KINDS; kind++)
            counts[kind] += row->facts.counts[kind];
    }
    qsort((void *)order, (size_t)total, sizeof(overview_row *), most_urgent_first);
    cJSON *items = json_array_at(body, "items");
    for (int64_t i = page->after; i < total && i - page->after < page->limit; i++)
        add_item(tx, order[i], items);
    free((void *)order);
    page->next = total - page->after > page->limit ? page->after + page->limit : 0;
    json_set_integer(body, "total", total);
    overview_set_counts(body, counts);
    if (total)
        set_time(body, s->time_ms);
}

/* A suite counts while one of its runs has the latest result of a series. */
static void add_stale_suites(store_tx *tx, const snapshot *s, cJSON *body)
{
    cJSON *runs = cJSON_CreateArray();
    for (const overview_row *row = s->rows; row < s->rows + s->kept.count; row++) {
        for (size_t i = 0; i < row->facts.run_count; i++)
            json_append(runs, cJSON_CreateNumber((double)row->facts.runs[i].id));
    }
    json_set(body, "stale_suites", stale_suites(tx, runs));
    cJSON_Delete(runs);
}

cJSON *overview_read(store *db, const char *project, store_page *page, kb_error *err)
{
    snapshot s = {.project = project};
    store_tx *tx = take_snapshot(db, &s);
    cJSON *body = cJSON_CreateObject();
    add_runs(tx, &s, body);
    add_rows(tx, &s, page, body);
    json_set(body, "open_alerts", store_open_alert_counts(tx, project));
    add_stale_suites(tx, &s, body);
    json_set(body, "projects", store_projects_with_series(tx));
    if (finish(db, tx, &s, err))
        return body;
    cJSON_Delete(body);
    return NULL;
}
