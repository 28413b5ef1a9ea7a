/* Fills in what a format left out of a result, and checks that its fields agree. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/fields.h"
#include "import/reader.h"
#include "import/units.h"
#include "import/words.h"
#include "util/git.h"
#include "util/names.h"

static void drop(cJSON *result, const char *key)
{
    cJSON_DeleteItemFromObjectCaseSensitive(result, key);
}

static void fill(cJSON *result, const char *key, const char *text)
{
    if (text && !json_get(result, key))
        json_set_string(result, key, text);
}

static void apply_options(import_job *job, cJSON *result)
{
    /* CI checks a branch out detached, and only the uploader knows its name. */
    if (job->defaults->branch && !json_get(result, "run_uuid") &&
        text_equal(json_string(result, "branch"), GIT_NO_BRANCH))
        drop(result, "branch");
    for (const cJSON *option = job->options->child; option; option = option->next) {
        if (words_include("unit better params columns", option->string))
            continue;
        fill(result, option->string, option->valuestring);
        if (text_equal(json_string(result, option->string), option->valuestring))
            import_use_option(job, option->string);
    }
}

static bool complete_names(const import_job *job, cJSON *result, kb_error *err)
{
    if (!json_get(result, "operator"))
        return error_set(err, ERROR_INVALID, "operator: is missing; add it, or give `operator`");
    fill(result, "project", "builtin");
    fill(result, "impl", "");
    fill(result, "device", "");
    fill(result, "timing", job->format->is_native ? "" : job->format->id);
    const cJSON *params = json_object_at(result, "params"), *param;
    cJSON_ArrayForEach (param, params) {
        if (cJSON_IsNumber(param) && !isfinite(param->valuedouble))
            return error_set(err, ERROR_INVALID, "params.%.60s: is too large", param->string);
    }
    if (json_get(result, "side") && text_equal(json_string(result, "purpose"), "history"))
        return error_set(err, ERROR_INVALID, "side: a history run has none");
    if (json_get(result, "side"))
        fill(result, "purpose", "gate");
    return name_check(json_string(result, "project"), err) || error_prefix(err, "project");
}

static void make_time(cJSON *result, double ns)
{
    static const char *const moves[][2] = {
        {"value", "median_ns"}, {"ci_low", "ci_low_ns"}, {"ci_high", "ci_high_ns"}};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        json_set_known_number(result, moves[i][1], json_number(result, moves[i][0], NAN) * ns);
        drop(result, moves[i][0]);
    }
    drop(result, "metric");
    drop(result, "unit");
    drop(result, "better");
}

static bool complete_direction(import_job *job, cJSON *result, const char *unit, bool unit_is_given,
                               kb_error *err)
{
    /* `better` is meant for measures of unknown direction, so it must not reverse a rate. */
    const bool file_tells =
        !unit_is_given && unit_better(unit) && !text_equal(unit_better(unit), job->better);
    if (!json_get(result, "better") && !unit_in_ns(unit) && !file_tells)
        fill(result, "better", import_use_option(job, "better"));
    fill(result, "better", unit_better(unit));
    return json_get(result, "better") ||
           error_set(err, ERROR_INVALID,
                     "the file does not say whether a lower or a higher value in \"%.60s\" is "
                     "better; give `better`",
                     unit);
}

/* A unit in the name of a metric is the file's own, and wins over `unit`. */
static bool take_unit_of_metric(const import_job *job, cJSON *result, kb_error *err)
{
    const char *metric = json_string(result, "metric");
    if (!metric || json_get(result, "unit") || json_get(result, "median_ns"))
        return true;
    heading says = heading_read(metric);
    const bool ok =
        says.unit || heading_fits_unit(&says, job->unit) ||
        error_set(err, ERROR_INVALID,
                  "the metric \"%.80s\" is not measured in %.40s; state its unit in the file",
                  metric, job->unit);
    /* The same unit keeps the uploader's spelling, which is part of its series. */
    char *given = unit_in_name(job->unit ? job->unit : "");
    if (says.unit && !(given && strcasecmp(given, says.unit) == 0))
        json_set_string(result, "unit", says.unit);
    free(given);
    heading_free(&says);
    return ok;
}

static bool complete_figure(import_job *job, cJSON *result, kb_error *err)
{
    const char *metric = json_string(result, "metric"), *unit = json_string(result, "unit");
    const bool has_value = json_get(result, "value"), is_time = text_equal(metric, "time");
    const bool higher = text_equal(json_string(result, "better"), "higher");
    if (json_get(result, "median_ns")) {
        if (has_value || higher || (metric && !is_time) || (unit && unit_in_ns(unit) != 1))
            return error_set(err, ERROR_INVALID,
                             "median_ns: is a time in nanoseconds, and cannot have a value, "
                             "metric, unit or better that says otherwise");
        unit = "ns";
    } else if (!has_value && !unit && (!metric || is_time)) {
        unit = "ns";
    } else if (!unit && !(unit = import_use_option(job, "unit"))) {
        return error_set(err, ERROR_INVALID,
                         "the file does not say the unit of its values; give `unit` (such as ms "
                         "or GB/s), and `better` (lower or higher) if the unit does not tell");
    }
    if (unit_in_ns(unit) && (!metric || is_time) && !higher) {
        if (text_equal(job->better, "lower"))
            import_use_option(job, "better");
        if (has_value || json_get(result, "unit") || metric || json_get(result, "better"))
            make_time(result, unit_in_ns(unit));
        return true;
    }
    if (is_time || (!metric && text_equal(unit, "time")))
        return error_set(err, ERROR_INVALID,
                         "the metric \"time\" needs a unit such as ns or ms, and lower is better");
    const bool unit_is_given = !json_get(result, "unit");
    fill(result, "unit", unit);
    fill(result, "metric", unit);
    return complete_direction(job, result, unit, unit_is_given, err);
}

static bool check_measured(const cJSON *result, kb_error *err)
{
    const cJSON *time = json_get(result, "median_ns");
    if (!time && !json_get(result, "value"))
        return error_set(err, ERROR_INVALID,
                         "a result needs a median_ns, a value, or the status skipped or error");
    if (time && !(time->valuedouble > 0))
        return error_set(err, ERROR_INVALID, "median_ns: must be a time above 0, got %g",
                         time->valuedouble);
    if (json_number(result, time ? "ci_low_ns" : "ci_low", -INFINITY) >
        json_number(result, time ? "ci_high_ns" : "ci_high", INFINITY))
        return error_set(err, ERROR_INVALID, "the interval's low end is above its high end");
    return true;
}

static void complete_unmeasured(import_job *job, cJSON *result, const char *status)
{
    static const char *const figures[] = {"median_ns", "value",   "ci_low_ns", "ci_high_ns",
                                          "ci_low",    "ci_high", "verdict"};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (json_get(result, figures[i]))
            import_warn(job, "the %s of results with the status %s was left out", figures[i],
                        status);
        drop(result, figures[i]);
    }
    fill(result, "reason", text_equal(status, "error") ? "exception" : "unsupported");
    fill(result, "message", "the file does not say why");
}

/* Other tools write 0 for a time that they rounded away or never took, and -1 for such a rate. */
static void turn_no_time_into_error(import_job *job, cJSON *result)
{
    const bool is_rate = json_number(result, "value", 0) < 0 &&
                         measure_of_unit(json_string(result, "unit")) == MEASURE_RATE;
    if (job->format->is_native || (json_number(result, "median_ns", 1) > 0 && !is_rate))
        return;
    import_warn(job, "%.200s has a time of 0 or less, or a negative rate, kept as an error",
                json_string(result, "operator"));
    import_set_outcome(result, CELL_ERROR, "the file gives a time of 0 or less, or a rate below 0");
    json_set_string(result, "reason", "timer");
}

bool import_complete_series(import_job *job, cJSON *result, kb_error *err)
{
    if (!fields_normalise(result, err))
        return false;
    apply_options(job, result);
    return complete_names(job, result, err) && take_unit_of_metric(job, result, err) &&
           complete_figure(job, result, err);
}

bool import_complete_outcome(import_job *job, cJSON *result, kb_error *err)
{
    turn_no_time_into_error(job, result);
    fill(result, "status", "measured");
    const char *status = json_string(result, "status");
    if (!text_equal(status, "measured")) {
        complete_unmeasured(job, result, status);
        return true;
    }
    fill(result, "verdict", "unchecked");
    return check_measured(result, err);
}
