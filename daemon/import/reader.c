/* What the formats share: the uploader's defaults, warnings, and the parts of a result. */
#include "import/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/units.h"
#include "import/words.h"

enum { MAX_WARNINGS = 50, MAX_WARNING_BYTES = 600 };
static const double MIN_SWEEP_STEP = 1.5;

const char *import_use_option(import_job *job, const char *name)
{
    cJSON_DeleteItemFromObjectCaseSensitive(job->unused, name);
    return json_string(job->options, name);
}

int64_t *import_note(import_job *job, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *key = text_vformat(format, args);
    va_end(args);
    int64_t *note = strmap_at(&job->notes, key);
    free(key);
    return note;
}

bool import_varies(import_job *job, uint64_t key, const char *name, const char *cell, bool is_count)
{
    if (is_count && table_is_missing(cell))
        return false;
    /* Any other text, such as "10k", is noted by a negative hash, so any change to it counts. */
    const double count = is_count ? number_parse(cell, MARK_POINT) : NAN;
    const int64_t own =
        count >= 1 && count < 0x1p53 ? (int64_t)count : -1 - (int64_t)(strmap_hash(cell) >> 2);
    const int64_t first = disk_map_first(&job->surveyed, key + strmap_hash(name), own);
    if (first == own)
        return false;
    if (is_count)
        import_warn(job,
                    "results of one case differ in \"%.60s\", which is a param only if one count "
                    "is %g times another or more",
                    name, MIN_SWEEP_STEP);
    return own < 0 || first < 0 || fmax(own, first) >= MIN_SWEEP_STEP * fmin(own, first);
}

void import_warn(import_job *job, const char *format, ...)
{
    const int count = cJSON_GetArraySize(job->warnings);
    if (!job->warnings || count > MAX_WARNINGS)
        return;
    va_list args;
    va_start(args, format);
    char *whole = text_vformat(format, args), text[MAX_WARNING_BYTES];
    va_end(args);
    text_copy(text, sizeof text, whole);
    free(whole);
    const cJSON *earlier;
    cJSON_ArrayForEach (earlier, job->warnings) {
        if (text_equal(earlier->valuestring, text))
            return;
    }
    json_append_string(job->warnings, count < MAX_WARNINGS ? text : "there are more warnings");
}

void import_set_text(cJSON *result, const char *key, const char *text)
{
    if (text && *text)
        json_set_string(result, key, text);
}

cJSON *import_result(const char *operator_name, const char *impl)
{
    cJSON *result = cJSON_CreateObject();
    import_set_text(result, "operator", operator_name);
    import_set_text(result, "impl", impl);
    json_object_at(result, "params");
    return result;
}

static double plain_number(const char *text)
{
    char *end;
    const double number = strtod(text, &end);
    const bool is_decimal = !text[strspn(text, "0123456789.eE+- ")];
    return is_decimal && end != text && !end[strspn(end, " ")] && isfinite(number) ? number : NAN;
}

double import_number(const cJSON *value)
{
    if (cJSON_IsString(value))
        return plain_number(value->valuestring);
    return cJSON_IsNumber(value) && isfinite(value->valuedouble) ? value->valuedouble : NAN;
}

void import_set_param(cJSON *result, const char *name, const char *text)
{
    cJSON *params = json_object_at(result, "params");
    if (!text || !*text)
        return;
    /* Past 2^53 neighbouring whole numbers would fall into one series. */
    const double number = plain_number(text);
    if (fabs(number) < 0x1p53)
        json_set_number(params, name, number);
    else if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        json_set_bool(params, name, strcasecmp(text, "true") == 0);
    else
        json_set_string(params, name, text);
}

void import_set_cell_param(cJSON *result, const char *name, const table *rows, const char *cell)
{
    const double number = table_number_or_nan(rows, cell);
    if (fabs(number) < 0x1p53)
        json_set_number(json_object_at(result, "params"), name, number);
    else
        import_set_param(result, name, cell);
}

void import_set_info(cJSON *result, const char *name, const table *rows, const char *cell)
{
    const double number = table_number_or_nan(rows, cell);
    if (!table_is_missing(cell))
        json_set(json_object_at(result, "extra_info"), name,
                 isnan(number) ? cJSON_CreateString(cell) : cJSON_CreateNumber(number));
}

void import_set_figure(cJSON *result, const char *metric, double value, const char *unit)
{
    import_set_text(result, "metric", metric);
    import_set_text(result, "unit", unit);
    if (!isnan(value))
        json_set_number(result, "value", value);
}

void import_set_counter(cJSON *result, const char *name, double value)
{
    if (isfinite(value))
        json_set_number(json_object_at(result, "counters"), name, value);
}

static void set_unmeasured(cJSON *result, cell_outcome says, const char *why)
{
    const bool is_memory = says_out_of_memory(why), is_skip = is_memory || says == CELL_SKIPPED;
    cJSON_DeleteItemFromObjectCaseSensitive(result, "value");
    cJSON_DeleteItemFromObjectCaseSensitive(result, "median_ns");
    cJSON_DeleteItemFromObjectCaseSensitive(result, "verdict");
    json_set_string(result, "status", is_skip ? "skipped" : "error");
    json_set_string(result, "reason", is_memory ? "memory" : is_skip ? "unsupported" : "exception");
    import_set_text(result, "message", why);
}

void import_set_no_figure(cJSON *result, const char *written)
{
    set_unmeasured(result, CELL_ERROR,
                   says_out_of_memory(written) ? written : "its value is not a number");
}

void import_read_figure(cJSON *result, const char *metric, const cJSON *written, const char *unit)
{
    import_set_figure(result, metric, import_number(written), unit);
    if (isnan(import_number(written)))
        import_set_no_figure(result, cJSON_GetStringValue(written));
}

void import_set_accuracy(cJSON *result, bool passed)
{
    if (json_get(result, "status") && !text_equal(json_string(result, "status"), "measured"))
        return;
    json_set_string(result, "verdict", passed ? "pass" : "mismatch");
    if (!passed)
        json_set_string(result, "message", "the file says that its accuracy check failed");
}

void import_set_outcome(cJSON *result, cell_outcome says, const char *why)
{
    const cJSON *figure = json_get(result, json_get(result, "value") ? "value" : "median_ns");
    const char *verdict = json_string(result, "verdict");
    if (says == CELL_OUT_OF_MEMORY)
        set_unmeasured(result, says, says_out_of_memory(why) ? why : "out of memory");
    else if (says == CELL_SKIPPED)
        set_unmeasured(result, says, why);
    else if (says == CELL_ERROR || (says == CELL_WRONG && !(import_number(figure) > 0)))
        set_unmeasured(result, CELL_ERROR, why ? why : "the file says that it failed");
    else if (says == CELL_WRONG ? !verdict || words_match(verdict, "pass unchecked")
                                : says == CELL_PASSED && !verdict)
        import_set_accuracy(result, says == CELL_PASSED);
}

const char *import_operator_of_file(import_job *job)
{
    const char *given = import_use_option(job, "operator");
    if (given || job->operator_name)
        return given ? given : job->operator_name;
    const char *name = job->defaults->name;
    if (!name || !*name) {
        name = job->format->id;
        import_warn(job, "the file does not name its operator, so that is \"%s\"; give `operator`",
                    name);
    }
    const char *slash = strrchr(name, '/');
    char *stem = text_dup(slash && slash[1] ? slash + 1 : name), *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    return job->operator_name = stem;
}

bool import_can_read(import_job *job, const char *metric, const char *unit)
{
    unit = unit ? unit : job->unit;
    if (unit && (unit_better(unit) || job->better))
        return true;
    kb_error cause;
    error_set(&cause, ERROR_INVALID,
              unit ? "the file does not say whether a lower or a higher \"%.200s\" is better; give "
                     "`better`"
                   : "the file does not say the unit of \"%.200s\"; give `unit`, and `better` "
                     "(lower or higher)",
              metric);
    if (!job->first_left_out.kind)
        job->first_left_out = cause;
    import_warn(job, "left out: %s", cause.message);
    return false;
}
