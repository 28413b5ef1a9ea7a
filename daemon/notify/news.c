#include "notify/news.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "notify/destination.h"
#include "report/alert_explanation.h"
#include "store/alerts/alerts.h"
#include "store/runs/run_json.h"
#include "suite/case.h"

#define ALERT_BOOKMARK "alert_news"

static bool lists_or_is_absent(const cJSON *list, const char *word)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (text_equal(item->valuestring, word))
            return true;
    return !list;
}

static void append_level(text_buffer *text, double value, const char *unit)
{
    if (text_equal(unit, "ns"))
        text_appendf(text, "%s", text_duration(value).text);
    else
        text_appendf(text, "%.3g %s", value, unit ? unit : "");
}

static void append_series(text_buffer *text, const cJSON *series)
{
    char *label = case_label(series);
    const char *device = json_string(series, "device"), *unit = json_string(series, "unit");
    text_appendf(text, "\n• %s%s%s", label, device ? " on " : "", device ? device : "");
    if (json_get(series, "ratio")) {
        text_appendf(text, ": ");
        append_level(text, json_number(series, "before", 0), unit);
        text_appendf(text, " → ");
        append_level(text, json_number(series, "after", 0), unit);
        text_appendf(text, " (%+.1f%%)", 100 * (json_number(series, "ratio", 1) - 1));
    }
    if (json_get(series, "tolerance_used_after"))
        text_appendf(text, ": %.3g%% → %.3g%% of its tolerance",
                     100 * json_number(series, "tolerance_used_before", 0),
                     100 * json_number(series, "tolerance_used_after", 0));
    const char *summary = json_string(json_get(series, "explanation"), "summary");
    if (summary)
        text_appendf(text, "\n  Why: %s", summary);
    free(label);
}

static char *alert_text(const cJSON *alert, const char *event)
{
    const char *commit = json_string(alert, "commit"), *why = json_string(alert, "why");
    text_buffer text = {0};
    text_appendf(&text, "%s: %s alert %" PRId64 " %s, %" PRId64 " series",
                 json_string(alert, "project"), json_string(alert, "kind"),
                 json_integer(alert, "id", 0), event, json_integer(alert, "series_count", 0));
    if (commit)
        text_appendf(&text, " at %.*s", strlen(commit) >= 40 ? 12 : (int)strlen(commit), commit);
    if (json_string(alert, "cause"))
        text_appendf(&text, " (%s)", json_string(alert, "cause"));
    if (text_equal(event, "resolved"))
        return text_take(&text);
    const char *found = json_string(json_get(alert, "investigation"), "summary");
    const bool says_found = found && text_equal(event, "investigated");
    if (says_found)
        text_appendf(&text, "\n%s", found);
    const cJSON *worst = json_get(alert, "worst"), *series;
    cJSON_ArrayForEach (series, worst)
        append_series(&text, series);
    const char *outcome = json_string(json_get(alert, "investigation"), "outcome");
    if (why && !(says_found && text_equal(outcome, "environment")))
        text_appendf(&text, "\n%s", why);
    return text_take(&text);
}

static char *failed_run_text(const cJSON *run)
{
    const char *suite = json_string(run, "suite"), *message = json_string(run, "message");
    return text_format("%s: run %" PRId64 " of %s failed\n%s", json_string(run, "project"),
                       json_integer(run, "id", 0), suite ? suite : "no suite",
                       message ? message : "");
}

/* `noun` is "alert" or "run". Takes `subject` and `text`. */
static void announce(store_tx *tx, const service *svc, const char *noun, const char *event,
                     const char *topic, cJSON *subject, char *text)
{
    char *pages = text_format("%ss", noun);
    char *link = destination_link(svc, pages, json_integer(subject, "id", 0));
    cJSON *news = cJSON_CreateObject();
    json_set_format(news, "event", "%s.%s", noun, event);
    json_set_string(news, "text", text);
    if (link)
        json_set_string(news, "url", link);
    json_set(news, noun, subject);
    text[strcspn(text, "\n")] = '\0';
    const cJSON *wanted;
    cJSON_ArrayForEach (wanted, svc->cfg->notifications)
        if (lists_or_is_absent(json_get(wanted, "about"), topic) &&
            lists_or_is_absent(json_get(wanted, "projects"), json_string(subject, "project")))
            store_delivery_add(tx, json_string(wanted, "name"), NULL, text, news);
    cJSON_Delete(news);
    free(link);
    free(pages);
    free(text);
}

static cJSON *next_alert_news(store_tx *tx)
{
    store_page page = {.after = store_bookmark(tx, ALERT_BOOKMARK), .limit = 1};
    cJSON *items = store_alert_news(tx, &page);
    cJSON *first = cJSON_DetachItemFromArray(items, 0);
    cJSON_Delete(items);
    return first;
}

static void file_one(store_tx *tx, const service *svc)
{
    cJSON *item = next_alert_news(tx);
    cJSON *alert =
        item ? alert_explain(tx, store_alert_get(tx, json_integer(item, "alert", 0))) : NULL;
    if (alert) {
        const char *event = json_string(item, "event");
        announce(tx, svc, "alert", event, json_string(alert, "kind"), alert,
                 alert_text(alert, event));
        store_bookmark_set(tx, ALERT_BOOKMARK, json_integer(item, "id", 0));
    }
    cJSON_Delete(item);

    const int64_t failed = store_failed_run_next(tx);
    cJSON *run = failed ? store_run_get(tx, failed) : NULL;
    if (run) {
        announce(tx, svc, "run", "failed", "failed_run", run, failed_run_text(run));
        store_failed_run_told(tx, failed);
    }
}

bool news_file(const service *svc, bool *filed_any, kb_error *err)
{
    for (;; *filed_any = true) {
        store_tx *tx = store_read(svc->db);
        cJSON *item = next_alert_news(tx);
        const bool any = item || store_failed_run_next(tx);
        cJSON_Delete(item);
        if (!store_end(tx, err))
            return false;
        if (!any)
            return true;
        tx = store_write(svc->db);
        file_one(tx, svc);
        if (!store_end(tx, err))
            return false;
    }
}
