/* Detects a file's format and runs that format's reader. */
#include "import/import.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/columns.h"
#include "import/json_stream.h"
#include "import/lookalikes.h"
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

/* Other tables look like a plain one, so that is tried last. */
static const import_format *const PLAIN = &triton_perf_report_format;

static bool is_allowed(const import_job *job, const import_format *format)
{
    if (job->defaults->format)
        return text_equal(job->defaults->format, format->id);
    return format->takes_columns || !job->defaults->columns;
}

static name_search search_formats(const char *id)
{
    name_search search = {.wanted = id};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        name_search_offer(&search, formats[i]->id);
    return search;
}

/* The options that are fields of a result are checked as such. */
static bool read_options(import_job *job, kb_error *err)
{
    const import_defaults *given = job->defaults;
    import_set_text(job->options, "project", given->project);
    import_set_text(job->options, "operator", given->operator);
    import_set_text(job->options, "commit", given->commit);
    import_set_text(job->options, "branch", given->branch);
    import_set_text(job->options, "device", given->device);
    import_set_text(job->options, "time", given->time);
    import_set_text(job->options, "unit", given->unit);
    import_set_text(job->options, "better", given->better);
    if (given->project && !name_check(given->project, err))
        return error_prefix(err, "project");
    if (!fields_normalise(job->options, err) || !(job->columns = columns_parse(given, err)))
        return false;
    import_set_text(job->options, "params", given->params);
    import_set_text(job->options, "columns", given->columns);
    job->unused = json_copy(job->options);
    job->unit = json_string(job->options, "unit");
    job->better = json_string(job->options, "better");
    const name_search search = search_formats(given->format ? given->format : PLAIN->id);
    return text_equal(search.wanted, search.nearest) ||
           name_search_fail(&search, "format", ERROR_INVALID, err);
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
    job->json = job->format ? file : (line_cursor){0};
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

static bool is_marked_header(void *context, table *rows)
{
    import_job *job = context;
    for (size_t i = 0; !job->format && i < COUNT_OF(formats); i++) {
        const import_format *format = formats[i];
        if (is_allowed(job, format) &&
            (format->marks ? table_has(&rows->header, format->marks)
                           : format->is_header && format->is_header(&rows->header)))
            job->format = format;
    }
    return job->format;
}

static table *find_plain_table(import_job *job, line_cursor file)
{
    if (!job->defaults->format && !job->defaults->columns && !lookalikes_refuse(file, &job->error))
        return NULL;
    job->format = PLAIN;
    int tries = 0;
    table *rows =
        is_allowed(job, PLAIN) ? table_find(file, guess_is_header, &tries, &job->error) : NULL;
    if (!rows && lookalikes_refuse_printed_table(file, &job->error) && job->defaults->format)
        import_fail(job, ERROR_INVALID, "this is not a file of %s", job->defaults->format);
    if (!rows)
        import_fail(
            job, ERROR_INVALID,
            "line 1: the file is in no known format, or holds no results; the formats are %s",
            search_formats("").known);
    return rows;
}

static bool read_text(import_job *job, line_cursor file, kb_error *err)
{
    read_as_json(job, file);
    /* Broken or unknown JSON may just be log output above a table. Finding one clears the error. */
    table *rows = job->format ? NULL : table_find(file, is_marked_header, job, &job->error);
    if (!job->format && !job->error.kind)
        rows = find_plain_table(job, file);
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
                      .options = cJSON_CreateObject(),
                      .kept = cJSON_CreateArray(),
                      .visit = visit,
                      .context = context,
                      .warnings = warnings};
    const bool ok = read_options(&job, err) && read_bytes(&job, bytes ? bytes : "", length, err);
    for (const cJSON *option = ok ? job.unused->child : NULL; option; option = option->next)
        import_warn(&job, "`%s` was not used, because the file has its own", option->string);
    if (ok && found)
        *found = (import_findings){job.format->id, job.operator_name != NULL};
    free(job.groups);
    free(job.operator_name);
    cJSON_Delete(job.options);
    cJSON_Delete(job.unused);
    cJSON_Delete(job.columns);
    cJSON_Delete(job.kept);
    strmap_free(&job.notes);
    disk_map_free(job.surveyed);
    strmap_free(&job.seen);
    strmap_free(&job.param_types);
    return ok;
}
