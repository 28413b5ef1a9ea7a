/* Detects a file's format and runs that format's reader. */
#include "import/import.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/columns.h"
#include "import/dates.h"
#include "import/json_stream.h"
#include "import/lookalikes.h"
#include "import/numbers.h"
#include "import/reader.h"
#include "import/units.h"
#include "util/file.h"
#include "util/names.h"

enum { MAX_UTF16_BYTES = 64 << 20, MAX_FOREIGN_BYTES = 128 << 20 };

#define FORMAT(name) extern const import_format name##_format;
#include "import/formats.def"
#undef FORMAT

static const import_format *const formats[] = {
#define FORMAT(name) &name##_format,
#include "import/formats.def"
#undef FORMAT
};

static bool is_allowed(const import_job *job, const import_format *format)
{
    if (job->defaults->format)
        return text_equal(job->defaults->format, format->id);
    return format->takes_columns || !job->defaults->columns;
}

static bool check_defaults(const import_defaults *defaults, kb_error *err)
{
    int64_t time_ms;
    if (defaults->project && !name_check(defaults->project, err))
        return error_prefix(err, "project");
    if (defaults->time && !date_parse(defaults->time, &time_ms, err))
        return error_prefix(err, "time");
    if (defaults->better && !text_equal(defaults->better, "lower") &&
        !text_equal(defaults->better, "higher"))
        return error_set(err, ERROR_INVALID,
                         "better: must be \"lower\" or \"higher\", got \"%.60s\"",
                         defaults->better);
    cJSON *columns = columns_parse(defaults->columns ? defaults->columns : "", err);
    if (!columns)
        return false;
    cJSON_Delete(columns);
    name_search search = {.wanted = defaults->format};
    for (size_t i = 0; defaults->format && i < COUNT_OF(formats); i++) {
        if (text_equal(defaults->format, formats[i]->id))
            return true;
        name_search_offer(&search, formats[i]->id);
    }
    return !defaults->format || name_search_fail(&search, "format", ERROR_INVALID, err);
}

static bool begin(import_job *job, line_cursor file, size_t first_line, kb_error *err)
{
    if (!job->format->is_native && file.end - file.at > MAX_FOREIGN_BYTES)
        return error_set(err, ERROR_TOO_LARGE, "a file of %s may have up to %d MiB",
                         job->format->id, MAX_FOREIGN_BYTES >> 20);
    if (lines_skip_space(&file) && file.line + 1 == first_line)
        import_warn(job, "line %zu comes before the results and was not read as one", file.line);
    else if (file.line < first_line)
        import_warn(job, "lines %zu to %zu come before the results and were not read as any",
                    file.line, first_line - 1);
    return true;
}

static const import_format *json_format_of(const import_job *job, const cJSON *first)
{
    for (size_t i = 0; first && i < COUNT_OF(formats); i++) {
        if (formats[i]->is_json && is_allowed(job, formats[i]) &&
            (job->defaults->format || job->defaults->columns || formats[i]->is_json(first)))
            return formats[i];
    }
    return NULL;
}

/* Errors are left for the reading proper to report. */
static void survey_json(import_job *job, line_cursor file)
{
    json_stream stream;
    bool goes_on = json_stream_open(&stream, file);
    for (cJSON *value; goes_on && json_stream_next(&stream, &value, &(kb_error){0}) && value;) {
        goes_on = job->format->survey_json(job, value);
        cJSON_Delete(value);
    }
    json_stream_close(&stream);
}

/* Leaves the job without a format if the file is not JSON of a known format. */
static bool read_as_json(import_job *job, line_cursor file, kb_error *err)
{
    json_stream stream;
    if (!json_stream_open(&stream, file))
        return true;
    const size_t first_line = stream.cursor.line;
    size_t trailer_line;
    cJSON *value = NULL;
    bool ok = json_stream_next(&stream, &value, err);
    job->format = json_format_of(job, value);
    ok = ok && (!job->format || begin(job, file, first_line, err));
    if (ok && job->format && job->format->survey_json)
        survey_json(job, file);
    while (ok && value && job->format) {
        ok = job->format->read_json(job, value, err) ||
             error_prefix(err, "line %zu", stream.value_line);
        cJSON_Delete(value);
        value = NULL;
        if (ok && !job->format->is_native && json_stream_skip_trailer(&stream, &trailer_line))
            import_warn(job, "the text from line %zu on comes after the results and was not read",
                        trailer_line);
        ok = ok && json_stream_next(&stream, &value, err);
    }
    cJSON_Delete(value);
    json_stream_close(&stream);
    return ok;
}

typedef struct {
    import_job *job;
    bool unmarked;
} header_search;

static bool is_known_header(void *context, const table_row *row)
{
    const header_search *search = context;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->is_header && formats[i]->has_no_marks == search->unmarked &&
            is_allowed(search->job, formats[i]) && formats[i]->is_header(row)) {
            search->job->format = formats[i];
            return true;
        }
    }
    return false;
}

/* A header with no fixed names is recognised by the numbers, failures or units under it. */
static bool has_numbers_next(table *rows)
{
    const table_row *row = table_next(rows);
    const size_t width = table_width(table_header(rows));
    size_t numbers = row && row->count >= width && columns_is_units_row(row);
    for (size_t i = 0; row && i < row->count; i++) {
        const char *cell = row->cells[i];
        numbers += !isnan(number_parse(cell, MARK_POINT)) || says_out_of_memory(cell) ||
                   unit_after_number(cell) || (text_equal(cell, "-") && row->count == width) ||
                   (heading_names_figure(table_cell(table_header(rows), (int)i)) &&
                    (table_is_missing(cell) || cell_outcome_of(cell)));
    }
    const bool found =
        numbers > 0 && table_line(rows) - table_start(rows).line <= 3 && table_width(row) <= width;
    table_rewind(rows);
    return found;
}

static table *find_unmarked_table(import_job *job, line_cursor file)
{
    enum { MAX_TRIES = 50 };
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        table *rows = table_find(file, is_known_header, &(header_search){job, true});
        if (!rows || has_numbers_next(rows))
            return rows;
        job->format = NULL;
        file = table_start(rows);
        lines_advance(&file);
        table_free(rows);
    }
    return NULL;
}

static bool read_table(import_job *job, line_cursor file, table *rows, kb_error *err)
{
    if (!begin(job, file, table_start(rows).line, err))
        return false;
    bool ok = job->format->read_row || job->format->read_table(job, rows, err);
    for (const table_row *row; ok && job->format->read_row && (row = table_next(rows));)
        ok = job->format->read_row(job, rows, row, err);
    ok = (ok && table_check(rows, err)) || error_prefix(err, "line %zu", table_line(rows));
    size_t line;
    const size_t remarks = table_remarks(rows, &line);
    if (remarks)
        import_warn(job, "comments or totals were left out: %zu, from line %zu", remarks, line);
    return ok;
}

static bool refuse_unknown(const import_job *job, line_cursor file, kb_error *err)
{
    if (!lookalikes_refuse_printed_table(file, err))
        return false;
    if (job->defaults->format)
        return error_set(err, ERROR_INVALID, "this is not a file of %s", job->defaults->format);
    text_buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        text_appendf(&known, "%s%s", i ? ", " : "", formats[i]->id);
    error_set(err, ERROR_INVALID,
              "line 1: the file is in no known format, or holds no results; the formats are %s",
              known.data);
    free(known.data);
    return false;
}

/* Broken or unknown JSON may just be log output above a table, so tables are tried too. */
static bool read_text(import_job *job, line_cursor file, kb_error *err)
{
    kb_error json_error = {0};
    const bool json_ok = read_as_json(job, file, &json_error);
    table *rows =
        job->format ? NULL : table_find(file, is_known_header, &(header_search){job, false});
    if (!rows && !json_ok) {
        *err = json_error;
        return false;
    }
    if (!job->format && !job->defaults->format && !job->defaults->columns &&
        !lookalikes_refuse(file, err))
        return false;
    if (!job->format && !(rows = find_unmarked_table(job, file)))
        return refuse_unknown(job, file, err);
    const bool ok = !rows || read_table(job, file, rows, err);
    table_free(rows);
    return ok && (!job->format->finish || job->format->finish(job, err)) &&
           import_emit_medians(job, err);
}

static bool read_bytes(import_job *job, const char *bytes, size_t length, kb_error *err)
{
    line_cursor file = {bytes, bytes + length, 1};
    if (!lines_skip_space(&(line_cursor){bytes, bytes + length, 1}))
        return error_set(err, ERROR_INVALID, "the file is empty");
    if (lines_start_with(&file, "\x1f\x8b") || lines_start_with(&file, "PK\x03\x04"))
        return error_set(err, ERROR_INVALID,
                         "the file is compressed or a workbook; unpack it, or save it as CSV");
    if (!file_utf16_encoding(bytes, length))
        return read_text(job, file, err);
    if (length > MAX_UTF16_BYTES)
        return error_set(err, ERROR_TOO_LARGE, "UTF-16 may have up to %d MiB; save it as UTF-8",
                         MAX_UTF16_BYTES >> 20);
    char *text = file_decode_text("file", bytes, length, err);
    const bool ok = text && read_text(job, (line_cursor){text, text + strlen(text), 1}, err);
    free(text);
    return ok;
}

static bool check_not_empty(const import_job *job, kb_error *err)
{
    if (job->emitted > 0 || job->has_run)
        return true;
    *err = job->first_left_out;
    return !err->kind &&
           error_set(err, ERROR_INVALID, "this file of %s holds no results", job->format->id);
}

bool import_read(const char *bytes, size_t length, const import_defaults *defaults,
                 import_visitor visit, void *context, cJSON *warnings, import_findings *found,
                 kb_error *err)
{
    const import_defaults none = {0};
    import_job job = {.defaults = defaults ? defaults : &none,
                      .kept = cJSON_CreateArray(),
                      .visit = visit,
                      .context = context,
                      .warnings = warnings};
    const bool ok = check_defaults(job.defaults, err) &&
                    read_bytes(&job, bytes ? bytes : "", length, err) && check_not_empty(&job, err);
    if (ok)
        import_warn_of_unused_defaults(&job);
    if (ok && found)
        *found = (import_findings){job.format->id, job.used_defaults >> DEFAULT_NAME & 1};
    import_drop_samples(&job);
    cJSON_Delete(job.kept);
    strmap_free(&job.names);
    strmap_free(&job.seen);
    strmap_free(&job.param_types);
    return ok;
}
