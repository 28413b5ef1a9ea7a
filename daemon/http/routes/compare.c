#include <stdlib.h>
#include <string.h>

#include "gate/accept.h"
#include "gate/comparison.h"
#include "http/route.h"
#include "report/report.h"
#include "store/runs/run_json.h"

enum { MIN_ROW_BYTES = 30, MAX_LINK_BYTES = 500, MAX_TEXT_BYTES = 1000 };

typedef struct {
    store_side base, head;
    double min_change;
    const char *format;
    compare_view view;
    markdown_options markdown;
} compare_request;

static bool read_side(const http_request *req, const char *by_commit, const char *by_run,
                      store_side *side, kb_error *err)
{
    *side = (store_side){.commit = request_query(req, by_commit),
                         .project = request_query(req, "project")};
    if (!request_integer(req, by_run, 1, INT64_MAX, &side->run, err) ||
        !request_integer(req, "run", 1, INT64_MAX, &side->run, err))
        return false;
    const int given = !!side->commit + !!request_query(req, by_run) + !!request_query(req, "run");
    if (side->commit && !*side->commit)
        return error_set(err, ERROR_INVALID, "%s: is empty", by_commit);
    return given == 1 ||
           error_set(err, ERROR_INVALID, "give one of %s (a commit), %s, or run (a paired run)",
                     by_commit, by_run);
}

static bool read_view(const http_request *req, compare_request *asked, kb_error *err)
{
    store_page page;
    int64_t max_bytes = MARKDOWN_DEFAULT_BYTES;
    const char *changes = request_query(req, "change"), *link = request_query(req, "link");
    if (!request_choice(req, "format", "json markdown csv", &asked->format, err) ||
        !request_page(req, &page, err) ||
        !request_integer(req, "max_bytes", MARKDOWN_MIN_BYTES, MARKDOWN_MAX_BYTES, &max_bytes, err))
        return false;
    if (changes && !compare_parse_changes(changes, &asked->view.changes, err))
        return false;
    const bool paged = request_query(req, "limit") || request_query(req, "cursor");
    const bool markdown = text_equal(asked->format, "markdown");
    if (paged && !text_equal(asked->format, "json"))
        return error_set(err, ERROR_INVALID, "limit and cursor go only with format=json");
    if (!markdown && (link || request_query(req, "max_bytes")))
        return error_set(err, ERROR_INVALID, "max_bytes and link go only with format=markdown");
    if (link && (strlen(link) > MAX_LINK_BYTES ||
                 !(text_starts_with(link, "https://") || text_starts_with(link, "http://"))))
        return error_set(err, ERROR_INVALID, "link: must be an http or https URL of up to %d bytes",
                         MAX_LINK_BYTES);
    asked->markdown = (markdown_options){(size_t)max_bytes, link};
    asked->view.filter = request_query(req, "q");
    asked->view.skip = (size_t)page.after;
    asked->view.limit = (size_t)(markdown ? max_bytes / MIN_ROW_BYTES : paged ? page.limit : 0);
    return true;
}

static bool read_request(const http_request *req, compare_request *asked, kb_error *err)
{
    *asked = (compare_request){.format = "json"};
    const char *min_change = request_query(req, "min_change");
    if (!read_side(req, "base", "base_run", &asked->base, err) ||
        !read_side(req, "head", "head_run", &asked->head, err) || !read_view(req, asked, err))
        return false;
    asked->base.base_of_pair = asked->base.run && asked->base.run == asked->head.run;
    return !min_change || compare_parse_min_change(min_change, &asked->min_change, err) ||
           error_prefix(err, "min_change");
}

static bool respond(http_request *req, const compare_request *asked, cJSON *report)
{
    if (text_equal(asked->format, "json")) {
        const int64_t end = (int64_t)(asked->view.skip + asked->view.limit);
        const store_page page = {
            .next = asked->view.limit && end < json_integer(report, "total", 0) ? end : 0};
        cJSON *paging = page_json(cJSON_CreateArray(), &page);
        json_set(report, "next", json_copy(json_get(paging, "next")));
        cJSON_Delete(paging);
        return respond_json(req, 200, report);
    }
    const bool csv = text_equal(asked->format, "csv");
    char *text = csv ? compare_csv(report) : compare_markdown(report, asked->markdown);
    cJSON_Delete(report);
    if (csv)
        respond_header(req, "Content-Disposition", "attachment; filename=\"compare.csv\"");
    return respond_text(req, 200, csv ? "text/csv; charset=utf-8" : "text/markdown; charset=utf-8",
                        text);
}

static bool get_compare(const http_api *api, http_request *req, kb_error *err)
{
    compare_request asked;
    if (!read_request(req, &asked, err))
        return false;
    store_tx *tx = store_read(api->svc->db);
    gate_comparison gate = gate_compare(tx, &asked.base, &asked.head, asked.min_change);
    if (request_query(req, "run") && !gate.pair.run)
        store_fail(tx, ERROR_INVALID, "run: it is not a paired run; give base_run and head_run");
    cJSON *report = store_end(tx, err) ? compare_json(gate.stored.compared, &asked.view) : NULL;
    if (report)
        gate_comparison_describe(&gate, report);
    gate_comparison_free(&gate);
    return report && respond(req, &asked, report);
}

static bool check_acceptance(const jsonc *body, kb_error *err)
{
    static const jsonc_field fields[] = {
        {"reason", JSONC_STRING, true}, {"filter", JSONC_STRING, false}, {0}};
    if (!jsonc_check_object(body, jsonc_root(body), fields, err))
        return false;
    const cJSON *field;
    cJSON_ArrayForEach (field, jsonc_root(body)) {
        const char *text = field->valuestring;
        if (!text[strspn(text, " \t\r\n")] || strlen(text) > MAX_TEXT_BYTES)
            return jsonc_error(body, field, err, "must be 1 to %d bytes of text", MAX_TEXT_BYTES);
    }
    return true;
}

static bool accept_slowdown(const http_api *api, http_request *req, kb_error *err)
{
    jsonc *body = request_jsonc(req, err);
    const bool ok =
        body && check_acceptance(body, err) &&
        run_accept(api->svc, request_id(req), json_string(jsonc_root(body), "filter"),
                   json_string(jsonc_root(body), "reason"), request_token(req)->name, err);
    jsonc_free(body);
    if (!ok)
        return false;
    store_tx *tx = store_read(api->svc->db);
    return respond_from_store(req, 200, tx, store_run_get(tx, request_id(req)), err);
}

const http_route compare_routes[] = {
    {"GET", API_ROOT "compare", get_compare, SCOPE_READ, "Compare two runs or two commits",
     .query = "base head base_run head_run run project min_change change q format max_bytes "
              "link " PAGE_FIELDS,
     .is_report = true, .is_comparison = true},
    {"POST", API_ROOT "runs/{id}/accept", accept_slowdown, SCOPE_WRITE,
     "Accept a gate's slowdown as intended", .query = ""},
    {0},
};
