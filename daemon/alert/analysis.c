#include "alert/analysis.h"

#include <inttypes.h>
#include <stdlib.h>

#include "alert/confirmed.h"
#include "alert/explain.h"
#include "alert/findings.h"
#include "base/clock.h"
#include "base/text.h"
#include "store/alerts/absences.h"
#include "store/alerts/alerts.h"
#include "util/strmap.h"

enum { WINDOW_POINTS = 2000, SERIES_AT_A_TIME = 100, ROWS_AT_A_TIME = 1000 };

static void examine(store_tx *tx, const series_history *history, int64_t series_count,
                    change_list *saves)
{
    const int64_t from_ms = history->truncated ? history->points[0].place.time_ms : INT64_MIN;
    change_list known = store_changes_of_series(tx, history->series, from_ms);
    change_list found = findings_in(history, series_count);
    confirmation_list confirmed = store_confirmations_of_series(tx, history->series);
    confirmed_merge(history, &confirmed, &found);
    free(confirmed.items);
    change_list rows = findings_reconcile(history, &known, &found, clock_epoch_ms());
    for (size_t i = 0; i < rows.count; i++)
        change_list_add(saves, rows.items[i]);
    free(known.items);
    free(found.items);
    free(rows.items);
}

/* Counts a project's series once for each batch. `counts` maps project names to their counts. */
static int64_t series_count_of(store_tx *tx, cJSON *counts, const char *project)
{
    if (!json_get(counts, project))
        json_set_integer(counts, project, store_series_count(tx, project));
    return json_integer(counts, project, 0);
}

/* Takes the series after `*after`, and leaves that 0 where there were none. */
static bool analyse_batch(store *db, int64_t *after, kb_error *err)
{
    series_history done[SERIES_AT_A_TIME];
    change_list saves = {0};
    size_t count = 0;
    store_tx *tx = store_read(db);
    cJSON *series_counts = cJSON_CreateObject();
    for (; count < SERIES_AT_A_TIME && saves.count < ROWS_AT_A_TIME; count++) {
        done[count] =
            store_history_next(tx, count ? done[count - 1].series : *after, WINDOW_POINTS);
        if (!done[count].series)
            break;
        examine(tx, &done[count], series_count_of(tx, series_counts, done[count].project), &saves);
        free(done[count].points);
        free(done[count].project);
        done[count].points = NULL;
        done[count].project = NULL;
    }
    cJSON_Delete(series_counts);
    *after = count ? done[count - 1].series : 0;
    bool ok = store_end(tx, err);
    if (ok && count) {
        tx = store_write(db);
        for (size_t i = 0; i < saves.count; i++)
            store_change_save(tx, &saves.items[i]);
        for (size_t i = 0; i < count; i++)
            store_history_analysed(tx, &done[i]);
        ok = store_end(tx, err);
    }
    free(saves.items);
    return ok;
}

static bool analyse_series(store *db, wakeup *stop, kb_error *err)
{
    int64_t after = 0;
    do {
        if (!analyse_batch(db, &after, err))
            return false;
    } while (after && !wakeup_stopped(stop));
    return true;
}

static bool record_absences(store *db, const char *project, kb_error *err)
{
    store_tx *tx = store_read(db);
    const absence_list absences = store_absences_find(tx, project);
    bool ok = store_end(tx, err);
    for (size_t next = 0; ok && next < absences.count;) {
        tx = store_write(db);
        for (int i = 0; next < absences.count && i < ROWS_AT_A_TIME; i++)
            store_absence_add(tx, &absences.items[next++]);
        ok = store_end(tx, err);
    }
    free(absences.items);
    return ok;
}

static char *alert_key(int64_t alert)
{
    return text_format("%" PRId64, alert);
}

static bool has(const strmap *alerts, int64_t alert)
{
    return strmap_take(alerts, alert_key(alert)) != STRMAP_NONE;
}

typedef struct {
    store *db;
    const char *project;
    strmap touched;    /* alerts that gain, lose or have a changed member */
    strmap carried_on; /* alerts that are some group's, or have been merged into one */
} regrouping;

static bool needs_writing(const regrouping *work, const change_group *group)
{
    bool needed = group->alert ? has(&work->touched, group->alert) : group->deserves_alert;
    for (size_t i = 0; !needed && i < group->count; i++)
        needed = group->members[i]->alert != group->alert;
    return needed;
}

static void move_member(regrouping *work, store_tx *tx, const series_change *member, int64_t alert)
{
    store_change_assign(tx, member->id, alert);
    if (member->alert && alert && !has(&work->carried_on, member->alert)) {
        store_alert_merge(tx, member->alert, alert);
        strmap_put(&work->carried_on, alert_key(member->alert), 0);
    }
}

static bool write_group(regrouping *work, const change_group *group, kb_error *err)
{
    const bool alerts = group->alert || group->deserves_alert;
    store_tx *tx = store_read(work->db);
    cJSON *explanation = alerts ? explain_group(tx, group) : NULL;
    bool ok = store_end(tx, err);
    if (ok) {
        tx = store_write(work->db);
        int64_t alert = group->alert;
        if (alerts && !alert)
            alert = store_alert_open(tx, work->project, group->lead, group->parent);
        for (size_t i = 0; i < group->count; i++) {
            if (group->members[i]->alert != alert)
                move_member(work, tx, group->members[i], alert);
        }
        if (alert) {
            store_alert_place(tx, alert, group->lead, explanation);
            store_alert_settle(tx, alert);
        }
        ok = store_end(tx, err);
    }
    cJSON_Delete(explanation);
    return ok;
}

static void note_alerts(regrouping *work, const change_list *changes, const change_groups *groups)
{
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i].dirty && changes->items[i].alert)
            strmap_put(&work->touched, alert_key(changes->items[i].alert), 0);
    }
    for (const change_group *at = groups->items; at < groups->items + groups->count; at++) {
        if (at->alert)
            strmap_put(&work->carried_on, alert_key(at->alert), 0);
        for (size_t i = 0; i < at->count; i++) {
            if (at->members[i]->alert && at->members[i]->alert != at->alert)
                strmap_put(&work->touched, alert_key(at->members[i]->alert), 0);
        }
    }
}

/* Settles the alerts that lost members after they were written, or that have none left. */
static bool finish(regrouping *work, const change_list *changes, kb_error *err)
{
    strmap settled = {0};
    store_tx *tx = store_write(work->db);
    for (size_t i = 0; i < changes->count; i++) {
        const int64_t alert = changes->items[i].alert;
        if (alert && has(&work->touched, alert) && !has(&settled, alert)) {
            store_alert_settle(tx, alert);
            strmap_put(&settled, alert_key(alert), 0);
        }
    }
    store_project_grouped(tx, work->project);
    strmap_free(&settled);
    return store_end(tx, err);
}

static bool regroup(store *db, const char *project, wakeup *stop, kb_error *err)
{
    store_tx *tx = store_read(db);
    change_list changes = store_changes_to_group(tx, project);
    const int64_t series_count = store_series_count(tx, project);
    bool ok = store_end(tx, err);
    change_groups groups = grouping_of(&changes, series_count);
    regrouping work = {.db = db, .project = project};
    note_alerts(&work, &changes, &groups);
    for (size_t i = 0; ok && i < groups.count && !wakeup_stopped(stop); i++)
        ok = !needs_writing(&work, &groups.items[i]) || write_group(&work, &groups.items[i], err);
    ok = ok && (wakeup_stopped(stop) || finish(&work, &changes, err));
    strmap_free(&work.touched);
    strmap_free(&work.carried_on);
    grouping_free(&groups);
    free(changes.items);
    return ok;
}

bool analysis_catch_up(store *db, wakeup *stop, bool *worked, kb_error *err)
{
    bool ok = analyse_series(db, stop, err);
    while (ok && !wakeup_stopped(stop)) {
        store_tx *tx = store_read(db);
        char *project = store_changed_project(tx);
        ok = store_end(tx, err);
        if (!project)
            break;
        *worked = true;
        ok = ok && record_absences(db, project, err) && analyse_series(db, stop, err) &&
             record_absences(db, project, err) && regroup(db, project, stop, err);
        free(project);
    }
    return ok;
}
