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

static bool check_defaults(import_job *job, kb_error *err)
{
    const import_defaults *defaults = job->defaults;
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
    if (!(job->columns = columns_parse(defaults->columns ? defaults->columns : "", err)))
        return false;
    name_search search = {.wanted = defaults->format};
    for (size_t i = 0; defaults->format && i < COUNT_OF(formats); i++) {
        if (text_equal(defaults->format, formats[i]->id))
            return true;
        name_search_offer(&search, formats[i]->id);
    }
    return !defaults->format || name_search_fail(&search, "format", ERROR_INVALID, err);
}

static void begin(import_job *job, line_cursor file, size_t first_line)
{
    if (!job->format->is_native && file.end - file.at > MAX_FOREIGN_BYTES)
        import_fail(job, ERROR_TOO_LARGE, "a file of %s may have up to %d MiB", job->format->id,
                    MAX_FOREIGN_BYTES >> 20);
    if (lines_skip_space(&file) && file.line + 1 == first_line)
        import_warn(job, "line %zu comes before the results and was not read as one", file.line);
    else if (file.line < first_line)
        import_warn(job, "lines %zu to %zu come before the results and were not read as any",
                    file.line, first_line - 1);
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
    for (cJSON *value; goes_on && (value = json_stream_next(&stream, &(kb_error){0}));) {
        goes_on = job->format->survey_json(job, value);
        cJSON_Delete(value);
    }
    json_stream_close(&stream);
}

/* Leaves the job without a format if the file is not JSON of a known format. */
static void read_as_json(import_job *job, line_cursor file)
{
    json_stream stream;
    if (!json_stream_open(&stream, file))
        return;
    const size_t first_line = stream.cursor.line;
    size_t trailer_line;
    cJSON *value = json_stream_next(&stream, &job->error);
    if ((job->format = json_format_of(job, value)))
        begin(job, file, first_line);
    if (job->format && job->format->survey_json)
        survey_json(job, file);
    while (value && job->format && !job->error.kind) {
        job->format->read_json(job, value);
        cJSON_Delete(value);
        if (job->error.kind)
            error_prefix(&job->error, "line %zu", stream.value_line);
        if (!job->format->is_native && json_stream_skip_trailer(&stream, &trailer_line))
            import_warn(job, "the text from line %zu on comes after the results and was not read",
                        trailer_line);
        value = job->error.kind ? NULL : json_stream_next(&stream, &job->error);
    }
    cJSON_Delete(value);
    json_stream_close(&stream);
}

/* Other tables look like a plain one, so that is tried last. */
static const import_format *const PLAIN = &triton_perf_report_format;

static bool is_marked_header(void *context, const strv *row)
{
    import_job *job = context;
    for (size_t i = 0; !job->format && i < COUNT_OF(formats); i++) {
        const import_format *format = formats[i];
        if (format != PLAIN && is_allowed(job, format) &&
            (format->marks ? table_has(row, format->marks)
                           : format->is_header && format->is_header(row)))
            job->format = format;
    }
    return job->format;
}

static bool is_plain_header(void *job, const strv *row)
{
    return is_allowed(job, PLAIN) && PLAIN->is_header(row);
}

/* A header with no fixed names is recognised by the numbers, failures or units under it. */
static bool has_numbers_next(table *rows)
{
    const strv *row = &rows->row;
    const size_t width = table_width(&rows->header);
    const bool is_near =
        table_next(rows) && rows->line - rows->start.line <= 3 && table_width(row) <= width;
    bool found = is_near && row->count >= width && columns_is_units_row(row);
    for (size_t i = 0; is_near && !found && i < row->count; i++) {
        const char *cell = row->items[i];
        found = !isnan(number_parse(cell, MARK_POINT)) || says_out_of_memory(cell) ||
                unit_after_number(cell) || (text_equal(cell, "-") && row->count == width) ||
                (heading_names_figure(table_cell(&rows->header, (int)i)) &&
                 (table_is_missing(cell) || cell_outcome_of(cell)));
    }
    table_rewind(rows);
    return found;
}

static table *find_plain_table(import_job *job, line_cursor file)
{
    enum { MAX_TRIES = 50 };
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        table *rows = table_find(file, is_plain_header, job, &job->error);
        if (!rows || has_numbers_next(rows))
            return rows;
        file = rows->start;
        lines_advance(&file);
        table_free(rows);
    }
    return NULL;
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

static bool read_text(import_job *job, line_cursor file, kb_error *err)
{
    read_as_json(job, file);
    /* Broken or unknown JSON may just be log output above a table. Finding one clears the error. */
    table *rows = job->format ? NULL : table_find(file, is_marked_header, job, &job->error);
    if (!job->format && !job->error.kind) {
        if (!job->defaults->format && !job->defaults->columns && !lookalikes_refuse(file, err))
            return false;
        if (!(rows = find_plain_table(job, file)))
            return refuse_unknown(job, file, err);
        job->format = PLAIN;
    }
    if (rows) {
        begin(job, file, rows->start.line);
        columns_read(job, rows, "line");
    }
    if (!job->error.kind && job->format->finish)
        job->format->finish(job);
    import_emit_medians(job);
    const bool has_any = job->emitted || job->has_run;
    *err = job->error.kind || has_any ? job->error : job->first_left_out;
    return !err->kind &&
           (has_any ||
            error_set(err, ERROR_INVALID, "this file of %s holds no results", job->format->id));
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
    const bool ok = check_defaults(&job, err) && read_bytes(&job, bytes ? bytes : "", length, err);
    if (ok)
        import_warn_of_unused_defaults(&job);
    if (ok && found)
        *found = (import_findings){job.format->id, job.operator_name != NULL};
    free(job.groups);
    free(job.operator_name);
    cJSON_Delete(job.columns);
    cJSON_Delete(job.kept);
    strmap_free(&job.notes);
    strmap_free(&job.seen);
    strmap_free(&job.param_types);
    return ok;
}
