#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/comparison.h"
#include "client/client.h"
#include "compare/evidence.h"
#include "config/config.h"
#include "import/import.h"
#include "model/packages.h"
#include "report/report.h"
#include "suite/case.h"
#include "util/file.h"
#include "util/paths.h"

enum { MAX_FILE_BYTES = 512 << 20, MAX_RUN_ID_LENGTH = 6 };

static const cli_option options[] = {
    {.name = "url",
     .value = "URL",
     .help = "the service, for runs and commits (default http://127.0.0.1:8470)",
     .env = "KBENCHD_URL"},
    {.name = "project", .value = "NAME", .help = "the project, if a commit exists in several"},
    {.name = "format", .value = "FORMAT", .help = "table (the default), markdown, csv or json"},
    {.name = "json", .help = "the same as --format json"},
    {.name = "all", .help = "list unchanged cases in the table too"},
    {.name = "min-change", .value = "SHARE", .help = "the minimum change, such as 2%"},
    {.name = "max-bytes", .value = "N", .help = "cut Markdown to this size (default 60000)"},
    {.name = "filter", .value = "TEXT", .help = "files: compare only the cases that match"},
    {.name = "operator", .value = "NAME", .help = "files: the operator, if they name none"},
    {.name = "unit", .value = "UNIT", .help = "files: the unit, if they give none"},
    {.name = "better",
     .value = "lower|higher",
     .help = "files: which is better, if the unit does not say"},
    {.name = "params", .value = "A,B", .help = "files: which columns of a table are params"},
    {.name = "columns", .value = "H=ROLE,..", .help = "files: roles of a table's columns"},
    {.name = "config", .value = "FILE", .help = "files: a configuration, for its device_aliases"},
    {0},
};

static const char *const file_options[] = {"filter", "operator", "unit",  "better",
                                           "params", "columns",  "config"};

typedef struct {
    const char *filter;
    const cJSON *aliases;
    result_list results;
    strmap *param_types;
    cJSON *package_lists;
} file_side;

static void copy_as_text(cJSON *to, const cJSON *from, const char *key)
{
    char *text = json_get(from, key) ? json_print(json_get(from, key)) : NULL;
    if (text)
        json_set(to, key, cJSON_CreateRaw(text));
    free(text);
}

/* A whole result is several times the size of what comparing needs. */
static cJSON *brief_copy(cJSON *result)
{
    static const char *const kept[] = {
        "operator",  "impl",      "params",     "device",     "timing",         "status",
        "verdict",   "median_ns", "ci_low_ns",  "ci_high_ns", "tick_ns",        "baseline",
        "metric",    "value",     "ci_low",     "ci_high",    "unit",           "better",
        "reason",    "message",   "min_change", "host_ns",    "host_ci_low_ns", "host_ci_high_ns",
        "device_id", "flags",     "conditions", "config",     "accuracy",       "seed",
        NULL};
    cJSON *brief = cJSON_CreateObject();
    json_copy_fields(brief, result, kept);
    cJSON *code;
    cJSON_ArrayForEach (code, json_get(result, "machine_code"))
        cJSON_DeleteItemFromObjectCaseSensitive(code, "sass");
    copy_as_text(brief, result, "software");
    for (const char *const *key = call_record_fields; *key; key++)
        copy_as_text(brief, result, *key);
    return brief;
}

static bool keep_result(void *context, cJSON *result, kb_error *err)
{
    (void)err;
    file_side *side = context;
    const char *device = json_string(result, "device");
    const char *model = device ? json_string(side->aliases, device) : NULL;
    if (model)
        json_set_string(result, "device", model);
    packages_collect(side->package_lists, result);
    if (case_matches(result, side->filter))
        result_list_add(&side->results, brief_copy(result));
    return true;
}

/* `name` names the operator in some formats, and must be the same for both files to pair up. */
static bool read_side(const cli_args *args, const char *path, const char *name, file_side *side,
                      kb_error *err)
{
    const import_defaults defaults = {.operator= cli_value(args, "operator"),
                                      .unit = cli_value(args, "unit"),
                                      .better = cli_value(args, "better"),
                                      .params = cli_value(args, "params"),
                                      .columns = cli_value(args, "columns"),
                                      .param_types = side->param_types,
                                      .name = name};
    char *text = file_read_text(path, MAX_FILE_BYTES, err);
    if (!text)
        return false;
    cJSON *warnings = cJSON_CreateArray();
    const bool ok =
        import_read(text, strlen(text), &defaults, keep_result, side, warnings, NULL, err) ||
        error_prefix(err, "%s", path);
    const cJSON *warning;
    cJSON_ArrayForEach (warning, warnings)
        fprintf(stderr, "%s: %s\n", path, warning->valuestring);
    cJSON_Delete(warnings);
    free(text);
    return ok;
}

static cJSON *compare_files(const cli_args *args, double min_change, kb_error *err)
{
    if (cli_value(args, "project")) {
        error_set(err, ERROR_INVALID, "--project goes only with the commits of a service");
        return NULL;
    }
    config *cfg = config_read(cli_value(args, "config"), err);
    if (!cfg)
        return NULL;
    const char *paths[] = {cli_operand(args, 0), cli_operand(args, 1)};
    const char *name = paths_name(paths[1]);
    strmap param_types = {0};
    cJSON *package_lists = cJSON_CreateObject();
    file_side base = {
        cli_value(args, "filter"), cfg->device_aliases, {0}, &param_types, package_lists};
    file_side head = base;
    cJSON *report = NULL;
    if (read_side(args, paths[0], name, &base, err) &&
        read_side(args, paths[1], name, &head, err)) {
        comparison *compared = compare_results(
            &(compare_input){.base = base.results, .head = head.results, .min_change = min_change});
        json_merge(compared->package_lists, package_lists);
        report = compare_json(compared, &(compare_view){0});
        json_set_string(json_object_at(report, "base"), "label", paths[0]);
        json_set_string(json_object_at(report, "head"), "label", paths[1]);
        comparison_free(compared);
    }
    cJSON_Delete(package_lists);
    strmap_free(&param_types);
    result_list_free(&base.results);
    result_list_free(&head.results);
    config_free(cfg);
    return report;
}

static void add_field(text_buffer *path, const char *field, const char *value)
{
    if (!value)
        return;
    char *escaped = transfer_escape(value);
    text_appendf(path, "%s%s=%s", path->length ? "&" : "compare?", field, escaped);
    free(escaped);
}

static void add_side(text_buffer *path, const char *by_commit, const char *by_run, const char *word)
{
    const size_t digits = strspn(word, "0123456789");
    if (text_starts_with(word, "run:"))
        add_field(path, by_run, word + strlen("run:"));
    else if (text_starts_with(word, "commit:"))
        add_field(path, by_commit, word + strlen("commit:"));
    else
        add_field(path, !word[digits] && digits <= MAX_RUN_ID_LENGTH ? by_run : by_commit, word);
}

static cJSON *compare_on_service(const cli_args *args, kb_error *err)
{
    for (size_t i = 0; i < COUNT_OF(file_options); i++) {
        if (cli_value(args, file_options[i])) {
            error_set(err, ERROR_INVALID, "--%s goes only with files", file_options[i]);
            return NULL;
        }
    }
    text_buffer path = {0};
    add_side(&path, "base", "base_run", cli_operand(args, 0));
    add_side(&path, "head", "head_run", cli_operand(args, 1));
    add_field(&path, "project", cli_value(args, "project"));
    add_field(&path, "min_change", cli_value(args, "min-change"));
    api_client *client = client_new(cli_value(args, "url"));
    cJSON *report = client_get(client, path.data, err);
    client_free(client);
    free(path.data);
    return report;
}

/* So that a mistyped file is reported as one, and not looked for among a service's commits. */
static bool looks_like_file(const char *word)
{
    static const char *const endings[] = {".json", ".jsonl", ".csv", ".js", ".txt"};
    struct stat status;
    bool named_so = word[0] == '/' || word[0] == '.'; /* a branch may have a slash further on */
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        named_so = named_so || text_ends_with(word, endings[i]);
    return named_so || (stat(word, &status) == 0 && !S_ISDIR(status.st_mode));
}

static bool read_style(const cli_args *args, comparison_style *style, kb_error *err)
{
    const char *format = cli_value(args, "format"), *max_bytes = cli_value(args, "max-bytes");
    if (format && cli_flag(args, "json"))
        return error_set(err, ERROR_INVALID, "give --format or --json, not both");
    *style = (comparison_style){.format = format                   ? format
                                          : cli_flag(args, "json") ? "json"
                                                                   : "table",
                                .all = cli_flag(args, "all")};
    if (!comparison_check_format(style->format, err))
        return false;
    if (style->all && !text_equal(style->format, "table"))
        return error_set(err, ERROR_INVALID,
                         "--all goes only with the table; other formats list every case");
    if (!max_bytes)
        return true;
    char *end;
    style->markdown.max_bytes = strtoul(max_bytes, &end, 10);
    if (*end || style->markdown.max_bytes < MARKDOWN_MIN_BYTES ||
        style->markdown.max_bytes > MARKDOWN_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "--max-bytes must be from %d to %d, got \"%s\"",
                         MARKDOWN_MIN_BYTES, MARKDOWN_MAX_BYTES, max_bytes);
    return text_equal(style->format, "markdown") ||
           error_set(err, ERROR_INVALID, "--max-bytes goes only with --format markdown");
}

static exit_status compare(const cli_args *args)
{
    kb_error err;
    comparison_style style;
    double min_change = 0;
    const char *share = cli_value(args, "min-change");
    if (!read_style(args, &style, &err) ||
        (share && !compare_parse_min_change(share, &min_change, &err) &&
         !error_prefix(&err, "--min-change")))
        return cli_fail(&err);
    const bool files =
        looks_like_file(cli_operand(args, 0)) || looks_like_file(cli_operand(args, 1));
    cJSON *report = files ? compare_files(args, min_change, &err) : compare_on_service(args, &err);
    const exit_status status = report ? comparison_print(report, &style) : cli_fail(&err);
    cJSON_Delete(report);
    return status;
}

const cli_command compare_command = {
    .name = "compare",
    .operands = "BASE HEAD",
    .summary = "Compare two result files, or two runs or commits of a service",
    .details =
        "A number of up to six digits is a run, and any other word a commit, tag or branch;\n"
        "write run:N or commit:REF to be explicit. Exits with 0 for pass, 1 for fail and\n"
        "3 for inconclusive.",
    .options = options,
    .min_operands = 2,
    .max_operands = 2,
    .run = compare,
};
