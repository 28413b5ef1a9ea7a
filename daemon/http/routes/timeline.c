/* Notes on the timeline, and all that a series' trend is marked with. */
#include <string.h>

#include "base/clock.h"
#include "compare/differences.h"
#include "http/route.h"
#include "model/series_key.h"
#include "store/alerts/alerts.h"
#include "store/alerts/notes.h"
#include "store/results/package_lists.h"
#include "store/results/refs.h"
#include "store/results/series.h"
#include "util/iso_time.h"

enum { MAX_TEXT_BYTES = 2000, MAX_NOTES = 1000 };

static bool read_note(const jsonc *doc, store_new_note *note, kb_error *err)
{
    static const jsonc_field fields[] = {{"text", JSONC_STRING, true},
                                         {"time", JSONC_STRING, false},
                                         {"commit", JSONC_STRING, false},
                                         {"project", JSONC_STRING, false},
                                         {"device", JSONC_STRING, false},
                                         {"operator", JSONC_STRING, false},
                                         {0}};
    const cJSON *body = jsonc_root(doc), *time = json_get(body, "time");
    if (!jsonc_check_object(doc, body, fields, err))
        return false;
    *note = (store_new_note){.text = json_string(body, "text"),
                             .time_ms = clock_epoch_ms(),
                             .commit = json_string(body, "commit"),
                             .project = json_string(body, "project"),
                             .device = json_string(body, "device"),
                             .operator_name = json_string(body, "operator")};
    if (!*note->text || strlen(note->text) > MAX_TEXT_BYTES)
        return jsonc_error(doc, json_get(body, "text"), err, "must have 1 to %d bytes",
                           MAX_TEXT_BYTES);
    if (time && note->commit)
        return jsonc_error(doc, time, err, "give a time or a commit, not both");
    return !time || iso_time_parse(time->valuestring, &note->time_ms, err) ||
           jsonc_locate(doc, time, err);
}

static bool post_note(const http_api *api, http_request *req, kb_error *err)
{
    store_new_note note;
    jsonc *doc = request_jsonc(req, err);
    bool ok = doc && read_note(doc, &note, err);
    if (ok) {
        note.author = request_token(req)->name;
        store_tx *tx = store_write(api->svc->db);
        ok = respond_from_store(req, 201, tx, store_note_get(tx, store_note_add(tx, &note)), err);
    }
    jsonc_free(doc);
    return ok;
}

static bool delete_note(const http_api *api, http_request *req, kb_error *err)
{
    store_tx *tx = store_write(api->svc->db);
    cJSON *note = store_note_get(tx, request_id(req));
    store_note_remove(tx, request_id(req));
    return respond_from_store(req, 200, tx, note, err);
}

static bool list_notes(const http_api *api, http_request *req, kb_error *err)
{
    store_page page;
    store_note_filter filter = {.project = request_query(req, "project"),
                                .device = request_query(req, "device"),
                                .operator_name = request_query(req, "operator")};
    if (!request_page(req, &page, err) || !request_span(req, &filter.from_ms, &filter.to_ms, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    cJSON *notes = store_note_list(tx, &filter, &page);
    return respond_from_store(req, 200, tx, page_json(notes, &page), err);
}

static cJSON *software_marks(store_tx *tx, int64_t series, const store_period *period)
{
    cJSON *marks = store_software_changes(tx, series, period);
    cJSON *package_lists = cJSON_CreateObject();
    for (cJSON *mark = marks->child, *next; mark; mark = next) {
        next = mark->next;
        const cJSON *before = json_get(mark, "software_before"),
                    *after = json_get(mark, "software");
        store_packages_collect(tx, package_lists, before);
        store_packages_collect(tx, package_lists, after);
        const cJSON *differences =
            json_set(mark, "differences", differences_of_software(before, after, package_lists));
        cJSON_DeleteItemFromObjectCaseSensitive(mark, "software_before");
        cJSON_DeleteItemFromObjectCaseSensitive(mark, "software");
        if (!differences->child)
            cJSON_Delete(cJSON_DetachItemViaPointer(marks, mark));
    }
    cJSON_Delete(package_lists);
    return marks;
}

static bool get_timeline(const http_api *api, http_request *req, kb_error *err)
{
    store_period period;
    if (!request_period(req, &period, err))
        return false;
    const int64_t id = request_id(req);
    store_tx *tx = store_read(api->svc->db);
    cJSON *series = store_series_get(tx, id), *body = cJSON_CreateObject();
    const series_key key = series_key_read(series);
    store_note_filter filter = {.project = key.project,
                                .operator_name = key.operator_name,
                                .device = key.device ? key.device : ""};
    store_period_check(tx, &period);
    store_period_times(tx, &period, &filter.from_ms, &filter.to_ms);
    json_set(body, "changes", store_series_changes(tx, id, &period));
    json_set(body, "notes", store_note_list(tx, &filter, &(store_page){.limit = MAX_NOTES}));
    json_set(body, "software", software_marks(tx, id, &period));
    json_set(body, "tags", store_tags_in_period(tx, key.project, &period));
    cJSON_Delete(series);
    return respond_from_store(req, 200, tx, body, err);
}

const http_route timeline_routes[] = {
    {"GET", API_ROOT "series/{id}/timeline", get_timeline, SCOPE_READ,
     "Read a series' change points, notes, tags and software changes", .query = PERIOD_FIELDS},
    {"GET", API_ROOT "notes", list_notes, SCOPE_READ, "List the notes on the timeline",
     .query = "project device operator from to " PAGE_FIELDS},
    {"POST", API_ROOT "notes", post_note, SCOPE_WRITE, "Put a note on the timeline", .query = ""},
    {"DELETE", API_ROOT "notes/{id}", delete_note, SCOPE_WRITE, "Remove a note", .query = ""},
    {0},
};
