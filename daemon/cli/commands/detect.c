#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "stats/changepoint/detect.h"
#include "util/file.h"

enum { MAX_INPUT_BYTES = 1 << 30 };

typedef struct {
    detect_options options;
    bool details;
} settings;

static bool read_tick(const char *text, double *tick, kb_error *err)
{
    char *end;
    *tick = strtod(text, &end);
    if (end == text || *end || !isfinite(*tick) || *tick < 0)
        return error_set(err, ERROR_INVALID,
                         "--tick must be a number of 0 or more in the values' unit, not \"%s\"",
                         text);
    return true;
}

/* The sign is required, since a bare 0.05 could mean either 5% or 0.05%. */
static bool read_min_change(const char *text, double *share, kb_error *err)
{
    char *end;
    *share = strtod(text, &end) / 100;
    if (end == text || !text_equal(end, "%") || !isfinite(*share) || *share < 0)
        return error_set(err, ERROR_INVALID,
                         "--min-change must be a percentage such as 2.5%%, not \"%s\"", text);
    return true;
}

static double *read_values(const cJSON *series, size_t *count, kb_error *err)
{
    const cJSON *list = json_get(series, "values"), *item;
    if (!json_string(series, "name") || !cJSON_IsArray(list)) {
        error_set(err, ERROR_INVALID, "expected {\"name\": \"...\", \"values\": [...]}");
        return NULL;
    }
    double *values = alloc_zeroed((size_t)cJSON_GetArraySize(list) + 1, sizeof *values);
    *count = 0;
    cJSON_ArrayForEach (item, list) {
        if (!cJSON_IsNull(item) && !(cJSON_IsNumber(item) && isfinite(item->valuedouble))) {
            error_set(err, ERROR_INVALID, "values[%zu] must be a finite number, or null for a gap",
                      *count);
            free(values);
            return NULL;
        }
        values[(*count)++] = cJSON_IsNull(item) ? NAN : item->valuedouble;
    }
    return values;
}

static void add_details(cJSON *answer, const detect_change *changes, size_t found,
                        detect_level current)
{
    cJSON *details = json_array_at(answer, "details");
    for (size_t i = 0; i < found; i++) {
        cJSON *row = json_append(details, cJSON_CreateObject());
        json_set_string(row, "kind", changes[i].kind == DETECT_DRIFT ? "drift" : "step");
        json_set_integer(row, "index", (int64_t)changes[i].index);
        json_set_integer(row, "end", (int64_t)changes[i].end);
        json_set_number(row, "before", changes[i].before);
        json_set_number(row, "after", changes[i].after);
        json_set_number(row, "strength", changes[i].strength);
    }
    json_set_number(answer, "level", current.level);
    json_set_number(answer, "noise", current.points > 1 ? current.noise : NAN);
}

static void print_answer(const char *name, const double *values, size_t count, const settings *how)
{
    size_t found;
    detect_change *changes = detect_changes(values, count, how->options, &found);
    cJSON *answer = cJSON_CreateObject();
    json_set_string(answer, "name", name);
    cJSON *indices = json_array_at(answer, "changes");
    for (size_t i = 0; i < found; i++)
        json_append(indices, cJSON_CreateNumber((double)changes[i].index));
    if (how->details)
        add_details(answer, changes, found, detect_current_level(values, count, how->options));
    char *line = json_print(answer);
    puts(line);
    free(line);
    cJSON_Delete(answer);
    free(changes);
}

static bool answer_line(const char *line, const settings *how, kb_error *err)
{
    cJSON *series = json_parse(line);
    if (!series)
        return error_set(err, ERROR_INVALID, "not JSON; each series must be on one line");
    size_t count;
    double *values = read_values(series, &count, err);
    const bool ok = values != NULL;
    if (ok)
        print_answer(json_string(series, "name"), values, count, how);
    free(values);
    cJSON_Delete(series);
    return ok;
}

/* A bad line is reported and the others are still answered. */
static exit_status answer_lines(const char *source, char *text, const settings *how)
{
    exit_status status = EXIT_FINE;
    for (size_t number = 1; text && !ferror(stdout); number++) {
        const char *line = strsep(&text, "\n");
        kb_error err;
        if (line[strspn(line, " \t")] && !answer_line(line, how, &err)) {
            error_prefix(&err, "%s:%zu", source, number);
            status = cli_fail(&err);
        }
    }
    return status;
}

static char *read_stdin(kb_error *err)
{
    text_buffer input = {0};
    char block[1 << 16], *text = NULL;
    for (size_t got;
         input.length <= MAX_INPUT_BYTES && (got = fread(block, 1, sizeof block, stdin));)
        text_append(&input, block, got);
    if (ferror(stdin))
        error_set(err, ERROR_INVALID, "stdin: %s", strerror(errno));
    else if (input.length > MAX_INPUT_BYTES)
        error_set(err, ERROR_TOO_LARGE, "stdin: more than 1 GiB");
    else
        text = file_decode_text("stdin", input.data ? input.data : "", input.length, err);
    free(input.data);
    return text;
}

static exit_status detect_series(const cli_args *args)
{
    kb_error err;
    settings how = {DETECT_DEFAULTS, cli_flag(args, "details")};
    const char *min_change = cli_value(args, "min-change"), *tick = cli_value(args, "tick");
    if ((min_change && !read_min_change(min_change, &how.options.min_change, &err)) ||
        (tick && !read_tick(tick, &how.options.tick, &err)))
        return cli_fail(&err);

    const char *path = cli_operand(args, 0);
    const bool piped = !path || text_equal(path, "-");
    char *text = piped ? read_stdin(&err) : file_read_text(path, MAX_INPUT_BYTES, &err);
    if (!text)
        return cli_fail(&err);
    const exit_status status = answer_lines(piped ? "stdin" : path, text, &how);
    free(text);
    return status;
}

static const cli_option options[] = {
    {.name = "min-change", .value = "PERCENT", .help = "the minimum change (default 1%)"},
    {.name = "tick",
     .value = "NUMBER",
     .help = "the timer's resolution, in the values' unit; a change is at least two ticks"},
    {.name = "details", .help = "add each change's kind and levels, and the current noise"},
    {0},
};

const cli_command detect_command = {
    .name = "detect",
    .operands = "[FILE]",
    .summary = "Find where series of numbers changed level",
    .details = "Reads {\"name\": \"...\", \"values\": [...]}, oldest first and one to a line, from "
               "FILE or stdin.\nWrites {\"name\": \"...\", \"changes\": [...]} for each, with the "
               "index of the first value\nof every new level.",
    .options = options,
    .max_operands = 1,
    .run = detect_series,
};
