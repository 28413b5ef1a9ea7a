#include "store/results/results.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "http/route.h"
#include "report/sass_diff.h"
#include "store/results/machine_code.h"
#include "util/csv_writer.h"
#include "util/log.h"

enum { EXPORT_PAGE = 250 };

static const char *const csv_columns[] = {
    "id",
    "run",
    "series",
    "project",
    "operator",
    "impl",
    "params",
    "device",
    "device_id",
    "timing",
    "commit",
    "branch",
    "time",
    "side",
    "attempt",
    "status",
    "reason",
    "verdict",
    "median_ns",
    "ci_low_ns",
    "ci_high_ns",
    "samples",
    "host_ns",
    "tb_per_s",
    "tflop_per_s",
    "share_of_limit",
    "accuracy.tolerance_used",
    "metric",
    "value",
    "unit",
    "better",
    "flags",
    "message",
    "purpose",
    "commit_time",
    NULL,
};

typedef struct {
    store *db;
    store_result_filter filter;
    store_page page;
    bool as_csv;
    cJSON *first_page; /* read before the answer begins, so that a bad filter gets its status */
} result_export;

static cJSON *read_export_page(result_export *export, kb_error *err)
{
    store_tx *tx = store_read(export->db);
    if (!export->filter.up_to_id)
        export->filter.up_to_id = store_result_last_id(tx);
    cJSON *results = store_result_list(tx, &export->filter, &export->page);
    export->page.after = export->page.next;
    if (store_end(tx, err))
        return results;
    cJSON_Delete(results);
    return NULL;
}

static stream_status export_next(void *state, text_buffer *out)
{
    result_export *export = state;
    kb_error err;
    if (export->first_page && export->as_csv)
        csv_write_header(out, csv_columns);
    cJSON *results = export->first_page ? export->first_page : read_export_page(export, &err);
    export->first_page = NULL;
    if (!results) {
        log_error("an export of results was cut short: %s", err.message);
        return STREAM_BROKEN;
    }
    cJSON *result;
    cJSON_ArrayForEach (result, results) {
        if (export->as_csv) {
            /* JSON leaves the usual purpose out, but a spreadsheet filters on the word. */
            if (!json_get(result, "purpose"))
                json_set_string(result, "purpose", "history");
            csv_write_row(out, csv_columns, result);
        } else {
            char *line = json_print(result);
            text_appendf(out, "%s\n", line);
            free(line);
        }
    }
    cJSON_Delete(results);
    return export->page.next ? STREAM_MORE : STREAM_END;
}

static void export_free(void *state)
{
    result_export *export = state;
    cJSON_Delete(export->first_page);
    free(export);
}

static bool export_results(store *db, http_request *req, const store_result_filter *filter,
                           bool as_csv, kb_error *err)
{
    if (request_query(req, "limit") || request_query(req, "cursor"))
        return error_set(err, ERROR_INVALID,
                         "csv and jsonl give all results, so they take no limit or cursor");
    result_export *export = alloc_zeroed(1, sizeof *export);
    *export =
        (result_export){.db = db, .filter = *filter, .page.limit = EXPORT_PAGE, .as_csv = as_csv};
    export->first_page = read_export_page(export, err);
    if (!export->first_page) {
        export_free(export);
        return false;
    }
    if (as_csv)
        respond_header(req, "Content-Disposition", "attachment; filename=\"results.csv\"");
    return respond_stream(req, as_csv ? "text/csv; charset=utf-8" : "application/x-ndjson",
                          (http_stream){export_next, export_free, .state = export});
}

bool request_result_filter(const http_request *req, store_result_filter *filter, kb_error *err)
{
    *filter = (store_result_filter){.project = request_query(req, "project"),
                                    .operator_name = request_query(req, "operator"),
                                    .impl = request_query(req, "impl"),
                                    .device = request_query(req, "device"),
                                    .commit = request_query(req, "commit"),
                                    .branch = request_query(req, "branch"),
                                    .metric = request_query(req, "metric"),
                                    .suite = request_query(req, "suite"),
                                    .search = request_query(req, "q")};
    const char *order = "asc", *only = NULL, *brief = NULL;
    const bool ok =
        request_integer(req, "run", 1, INT64_MAX, &filter->run, err) &&
        request_integer(req, "series", 1, INT64_MAX, &filter->series, err) &&
        request_choice(req, "status", "measured skipped error", &filter->status, err) &&
        request_choice(req, "verdict",
                       "pass unchecked out_of_bounds input_modified unwritten "
                       "nonfinite mismatch nondeterministic memoized",
                       &filter->verdict, err) &&
        request_choice(req, "purpose", "history gate confirm bisect", &filter->purpose, err) &&
        request_span(req, &filter->from_ms, &filter->to_ms, err) &&
        request_choice(req, "order", "asc desc", &order, err) &&
        request_choice(req, "only", "bad flagged", &only, err) &&
        request_choice(req, "brief", "true false", &brief, err);
    filter->has_span = request_query(req, "from") || request_query(req, "to");
    filter->only_bad = text_equal(only, "bad");
    filter->only_flagged = text_equal(only, "flagged");
    filter->brief = text_equal(brief, "true");
    filter->newest_first = text_equal(order, "desc");
    return ok;
}

static bool list_results(const http_api *api, http_request *req, kb_error *err)
{
    store_result_filter filter;
    store_page page;
    const char *format = "json";
    if (!request_result_filter(req, &filter, err) || !request_page(req, &page, err) ||
        !request_choice(req, "format", "json jsonl csv", &format, err))
        return false;
    if (!text_equal(format, "json"))
        return export_results(api->svc->db, req, &filter, text_equal(format, "csv"), err);
    store_tx *tx = store_read(api->svc->db);
    cJSON *results = store_result_list(tx, &filter, &page);
    return respond_from_store(req, 200, tx, page_json(results, &page), err);
}

static bool get_result(const http_api *api, http_request *req, kb_error *err)
{
    store_tx *tx = store_read(api->svc->db);
    return respond_from_store(req, 200, tx, store_result_get(tx, request_id(req)), err);
}

static bool get_code(const http_api *api, http_request *req, kb_error *err)
{
    const char *hash = request_name(req), *base_hash = request_query(req, "base");
    store_tx *tx = store_read(api->svc->db);
    char *text = store_code_get(tx, hash), *base = base_hash ? store_code_get(tx, base_hash) : NULL;
    const bool found = store_end(tx, err);
    if (found && base) {
        char *hunks = sass_diff(base, text);
        free(text);
        text = text_format("--- %s\n+++ %s\n%s", base_hash, hash, hunks);
        free(hunks);
    }
    free(base);
    if (found)
        return respond_text(req, 200, "text/plain; charset=utf-8", text);
    free(text);
    return false;
}

const http_route results_routes[] = {
    {"GET", API_ROOT "results", list_results, SCOPE_READ, "List results, or stream them all",
     .query = "run series project operator impl device commit branch status verdict order "
              "purpose metric suite from to only q brief format " PAGE_FIELDS},
    {"GET", API_ROOT "results/{id}", get_result, SCOPE_READ, "Show a result", .query = ""},
    {"GET", API_ROOT "code/{name}", get_code, SCOPE_READ,
     "Show the SASS with this code_hash, or its difference from another", .query = "base"},
    {0},
};
