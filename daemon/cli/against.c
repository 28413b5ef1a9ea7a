#include "cli/against.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/comparison.h"
#include "client/client.h"
#include "model/packages.h"
#include "model/run.h"
#include "report/report.h"
#include "suite/case.h"
#include "util/iso_time.h"

/* A backfill can fill a page with old commits, and push the newest one out of it. */
static bool ends_in_backfill(const cJSON *page)
{
    const cJSON *runs = json_get(page, "items");
    const cJSON *last = cJSON_GetArrayItem(runs, cJSON_GetArraySize(runs) - 1);
    return json_string(page, "next") && text_equal(json_string(last, "source"), BACKFILL_SOURCE);
}

/* Frees the page on failure. */
static bool add_next_page(api_client *client, const char *path, cJSON **page, kb_error *err)
{
    char *cursor = transfer_escape(json_string(*page, "next"));
    char *next_path = text_format("%s&cursor=%s", path, cursor);
    cJSON *next = client_get(client, next_path, err), *earlier = json_get(*page, "items");
    for (int i = 0; next && earlier->child; i++)
        cJSON_InsertItemInArray(json_array_at(next, "items"), i,
                                cJSON_DetachItemFromArray(earlier, 0));
    cJSON_Delete(*page);
    *page = next;
    free(next_path);
    free(cursor);
    return next != NULL;
}

/* `field` is "branch" or "commit". */
static cJSON *list_runs(api_client *client, const char *project, const char *suite,
                        const char *field, const char *ref, kb_error *err)
{
    char *words[] = {transfer_escape(project), transfer_escape(suite), transfer_escape(ref)};
    char *path = text_format("runs?state=done&purpose=history&limit=200&project=%s&suite=%s&%s=%s",
                             words[0], words[1], field, words[2]);
    cJSON *page = client_get(client, path, err);
    while (page && ends_in_backfill(page) && add_next_page(client, path, &page, err))
        continue;
    free(path);
    free(words[0]);
    free(words[1]);
    free(words[2]);
    return page;
}

/* Runs come newest first, but an old commit may have been measured last. */
static const cJSON *newest_run(const cJSON *runs, bool only_whole)
{
    const cJSON *newest = NULL, *run;
    int64_t newest_ms = -1;
    cJSON_ArrayForEach (run, runs) {
        const char *time = json_string(run, json_get(run, "commit_time") ? "commit_time" : "time");
        int64_t time_ms = 0;
        if (only_whole && json_get(run, "filter"))
            continue;
        if (time && iso_time_parse(time, &time_ms, &(kb_error){0}) && time_ms > newest_ms) {
            newest = run;
            newest_ms = time_ms;
        }
    }
    return newest;
}

static void keep_result(void *results, const cJSON *result)
{
    result_list_add(results, json_copy(result));
}

static bool read_results(service_results *base, api_client *client, const cJSON *runs,
                         const char *ref, kb_error *err)
{
    /* A filtered run would make every other case look new. */
    const cJSON *whole = newest_run(runs, true);
    const char *commit = json_string(whole ? whole : newest_run(runs, false), "commit");
    base->is_partial = !whole;
    base->label = text_format("%s (%.12s)", ref, commit ? commit : "no commit");
    bool ok = true;
    for (int i = cJSON_GetArraySize(runs) - 1; ok && i >= 0; i--) {
        const cJSON *run = cJSON_GetArrayItem(runs, i);
        if (!text_equal(json_string(run, "commit"), commit))
            continue;
        char *path = text_format("results?run=%" PRId64, json_integer(run, "id", 0));
        ok = client_each(client, path, keep_result, &base->results, err);
        free(path);
    }
    return ok;
}

bool against_fetch(service_results *base, const char *url, const char *project, const char *suite,
                   const char *ref, kb_error *err)
{
    *base = (service_results){0};
    api_client *client = client_new(url);
    cJSON *page = list_runs(client, project, suite, "branch", ref, err);
    if (page && cJSON_GetArraySize(json_get(page, "items")) == 0) {
        cJSON_Delete(page);
        page = list_runs(client, project, suite, "commit", ref, err);
    }
    const cJSON *runs = json_get(page, "items");
    if (page && cJSON_GetArraySize(runs) == 0)
        error_set(err, ERROR_NOT_FOUND,
                  "the service has no finished run of the suite \"%s\" of \"%s\" on a branch or "
                  "commit \"%s\"",
                  suite, project, ref);
    const bool ok = cJSON_GetArraySize(runs) > 0 && read_results(base, client, runs, ref, err);
    cJSON_Delete(page);
    client_free(client);
    return ok || error_prefix(err, "--against");
}

void against_free(service_results *base)
{
    result_list_free(&base->results);
    free(base->label);
}

typedef struct {
    result_list head;
    const char *filter;
    bool base_is_partial;
} local_side;

static bool was_run_on(const result_list *head, const char *device)
{
    for (size_t i = 0; i < head->count; i++) {
        if (text_equal(head->items[i].key.device, device))
            return true;
    }
    return false;
}

/* Every case of the suite has a local result, so a case without one was removed from the suite. A
 * script's case may be missing for other reasons. */
static compare_absence why_absent(void *context, const bench_result *result, bool from_head)
{
    const local_side *local = context;
    if (!from_head)
        return local->base_is_partial ? ABSENT_LEFT_OUT : ABSENT_UNEXPLAINED;
    if (!case_matches(result->detail, local->filter) ||
        !was_run_on(&local->head, result->key.device))
        return ABSENT_LEFT_OUT;
    return json_string(result->detail, "script") ? ABSENT_UNEXPLAINED : ABSENT_RETIRED;
}

static void collect_packages(cJSON *lists, const result_list *results)
{
    for (size_t i = 0; i < results->count; i++)
        packages_collect(lists, results->items[i].detail);
}

exit_status against_report(const service_results *base, result_list head, const char *filter,
                           bool as_json)
{
    local_side local = {head, filter, base->is_partial};
    comparison *compared = compare_results(&(compare_input){
        .base = base->results, .head = head, .why_absent = why_absent, .context = &local});
    collect_packages(compared->package_lists, &base->results);
    collect_packages(compared->package_lists, &head);
    cJSON *report = compare_json(compared, &(compare_view){0});
    json_set_string(json_object_at(report, "base"), "label", base->label);
    json_set_string(json_object_at(report, "head"), "label", "this folder");
    const exit_status status = comparison_print(
        report, &(comparison_style){.format = as_json ? "json" : "table", .all = !as_json});
    cJSON_Delete(report);
    comparison_free(compared);
    return status;
}
