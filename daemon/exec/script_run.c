#include "exec/script_run.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "exec/project/machine_check.h"
#include "exec/project/ssh_build.h"
#include "exec/result.h"
#include "exec/runner/python_env.h"
#include "exec/runner/runner.h"
#include "exec/script_file.h"
#include "import/import.h"
#include "model/run_request.h"
#include "suite/suite.h"
#include "util/digest.h"
#include "util/mask.h"
#include "util/strmap.h"

/* The files KBENCH_IMPORT_ERRORS, KBENCH_CUDA_FAULTS and KBENCH_CALLS are named like
 * KBENCH_RESULTS, with these suffixes. */
#define IMPORT_ERRORS_SUFFIX ".imports"
#define CUDA_FAULTS_SUFFIX ".faults"
#define CALLS_SUFFIX ".calls"

typedef struct {
    const script_setting *setting;
    const bench_case *wanted;
    case_script script;
    char *params, *columns; /* those of `script`, as the text that an import takes */
    cJSON *results;
    size_t count;
    strmap seen; /* how often each series has been reported */
    bool cuda_faulted;
    bool made_calls;   /* of a timing helper, whether they were timed or not */
    cJSON *unfinished; /* by id, the result so far of each call that a process died in; or NULL */
    bool died_in_call; /* nothing was logged after the last of those */
} reading;

/* These come from the run, so a script's values for them are dropped. */
static const char *const fields_of_the_run[] = {
    "id",      "run",         "run_uuid", "job",         "series",   "project",
    "commit",  "commit_time", "subject",  "author",      "branch",   "time",
    "purpose", "side",        "attempt",  "run_details", "identity",
};

/* Numbers the repeats of a series; otherwise only its last value would be compared. */
static void tell_repeats_apart(reading *r, cJSON *result)
{
    const series_key series = series_key_read(result);
    char *key = series_key_text(&series, KEY_CASE | KEY_TIMING | KEY_METRIC);
    const int64_t occurrence = ++*strmap_at(&r->seen, key);
    free(key);
    if (occurrence == 2)
        child_watch_note(&r->setting->watch,
                         "a case of %.200s was reported more than once; the param `occurrence` "
                         "tells the later ones apart",
                         series.operator_name);
    if (occurrence > 1)
        json_set_integer(json_object_at(result, "params"), "occurrence", occurrence);
}

static bool take_row(void *context, cJSON *row, kb_error *err)
{
    reading *r = context;
    if (++r->count > SUITE_MAX_CASES)
        return error_set(err, ERROR_TOO_LARGE, "the limit is %d results", SUITE_MAX_CASES);
    cJSON *result = json_append(r->results, json_copy(row));
    for (size_t i = 0; i < COUNT_OF(fields_of_the_run); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(result, fields_of_the_run[i]);
    json_set_string(result, "device", r->setting->dev->model);
    json_set_string(result, "device_id", r->setting->dev->id);
    mask_messages(result);
    tell_repeats_apart(r, result);
    return true;
}

static char *join_with_commas(const cJSON *names)
{
    text_buffer joined = {0};
    const cJSON *name;
    cJSON_ArrayForEach (name, names)
        text_appendf(&joined, "%s%s", joined.length ? "," : "", name->valuestring);
    return joined.data;
}

static import_defaults hints_for_file(const reading *r)
{
    return (import_defaults){.name = r->script.table_name,
                             .operator= r->script.operator_name,
                             .unit = r->script.unit,
                             .better = r->script.better,
                             .format = r->script.format,
                             .params = r->params,
                             .columns = r->columns};
}

/* All of the file's results, or none. `file` is NULL for the lines of KBENCH_RESULTS. */
static bool read_rows(reading *r, const char *file, const text_buffer *bytes, kb_error *err)
{
    import_defaults defaults = file ? hints_for_file(r) : (import_defaults){0};
    defaults.project = BUILTIN_PROJECT; /* dropped again; a folder may not make a valid name */
    defaults.device = r->setting->dev->model;
    defaults.keeps_peak_memory = true;
    if (!defaults.name)
        defaults.name = r->wanted->script_name;
    const int before = cJSON_GetArraySize(r->results);
    cJSON *warnings = cJSON_CreateArray();
    const bool ok = import_read(bytes->data ? bytes->data : "", bytes->length, &defaults, take_row,
                                r, warnings, NULL, err);
    for (const cJSON *warning = warnings->child; warning; warning = warning->next)
        child_watch_note(&r->setting->watch, "%s: %s", defaults.name, warning->valuestring);
    while (!ok && cJSON_GetArrayItem(r->results, before))
        cJSON_DeleteItemFromArray(r->results, before);
    cJSON_Delete(warnings);
    return ok || error_prefix(err, "cannot read %s",
                              !file                   ? "the file that KBENCH_RESULTS names"
                              : text_equal(file, "-") ? "the script's output"
                                                      : file);
}

static bool read_file(const reading *r, const char *name, text_buffer *bytes, kb_error *err)
{
    const checkout *co = r->setting->co;
    return co->ssh_host ? ssh_build_take_file(co, name, bytes, &r->setting->watch, err)
                        : script_file_read(co->folder, name, bytes, err);
}

/* Scripts on an SSH host lock the local copy of the sources, without changing any file in it. */
static bool claim_file(const reading *r, script_claim *claim, const char *name, kb_error *err)
{
    const checkout *co = r->setting->co;
    const child_watch *watch = &r->setting->watch;
    if (!co->ssh_host)
        return script_file_claim(claim, co->folder, name, watch, err);
    if (!script_file_claim(claim, co->sources->folder, ".kbench-no-file", watch, err))
        return false;
    const bool removed = ssh_build_remove(co, name, watch, err);
    if (!removed)
        script_file_release(claim);
    return removed;
}

/* Reads and removes a file that the script need not have written. */
static bool take_optional_file(const reading *r, const char *name, text_buffer *bytes,
                               kb_error *err)
{
    const bool ok = read_file(r, name, bytes, err) || err->kind == ERROR_NOT_FOUND;
    if (!r->setting->co->ssh_host)
        script_file_remove(r->setting->co->folder, name);
    return ok;
}

/* Fails if any Python of the script imported another copy of the checkout's code. */
static bool check_imports(const reading *r, const char *lines_name, kb_error *err)
{
    char *name = text_format("%s" IMPORT_ERRORS_SUFFIX, lines_name);
    text_buffer errors = {0};
    bool ok = take_optional_file(r, name, &errors, err);
    if (ok && errors.length > 0) {
        char *first = text_clean_utf8(errors.data, strcspn(errors.data, "\n"));
        ok = error_set(err, ERROR_INVALID, "%s", first);
        free(first);
    }
    free(errors.data);
    free(name);
    return ok;
}

/* Whether any Python of the script ended with a sticky error in the CUDA driver. */
static bool had_cuda_fault(const reading *r, const char *lines_name)
{
    char *name = text_format("%s" CUDA_FAULTS_SUFFIX, lines_name);
    text_buffer faults = {0};
    take_optional_file(r, name, &faults, &(kb_error){0});
    free(faults.data);
    free(name);
    return faults.length > 0;
}

/* Besides a line for each call, the log has "start ID RESULT" and "done ID" around its timing. */
static void read_call_log(reading *r, const char *lines_name)
{
    char *name = text_format("%s" CALLS_SUFFIX, lines_name);
    text_buffer log = {0};
    take_optional_file(r, name, &log, &(kb_error){0});
    r->made_calls = log.length > 0;
    r->unfinished = cJSON_CreateObject();
    for (char *rest = log.data, *line; rest && *(line = strsep(&rest, "\n"));) {
        const char *word = strsep(&line, " "), *id = strsep(&line, " ");
        cJSON *result = line && text_equal(word, "start") ? json_parse(line) : NULL;
        r->died_in_call = result != NULL;
        if (result)
            json_set(r->unfinished, id, result);
        else if (id && text_equal(word, "done"))
            cJSON_DeleteItemFromObjectCaseSensitive(r->unfinished, id);
    }
    free(log.data);
    free(name);
}

/* `failure` is the script's own, or NULL: the script may succeed although a child of it died in a
 * call. */
static void report_unfinished(reading *r, const cJSON *failure)
{
    cJSON *ended = result_unmeasured(r->wanted, r->setting->dev, REASON_CRASH,
                                     "the process ended while this call was being timed");
    cJSON *row;
    cJSON_ArrayForEach (row, r->unfinished) {
        json_copy_fields(row, failure && r->died_in_call && !row->next ? failure : ended,
                         STRV("status", "reason", "message"));
        char *line = json_print(row);
        read_rows(r, NULL, &(text_buffer){.data = line, .length = strlen(line)}, &(kb_error){0});
        free(line);
    }
    cJSON_Delete(ended);
}

/* Complete lines are kept even if the script died later. */
static bool read_reported_lines(reading *r, const char *name, kb_error *err)
{
    text_buffer lines = {0};
    bool ok = take_optional_file(r, name, &lines, err);
    const char *last_end = lines.length ? memrchr(lines.data, '\n', lines.length) : NULL;
    if (last_end && last_end[1]) {
        cJSON *last = json_parse(last_end + 1);
        lines.length = last ? lines.length : (size_t)(last_end + 1 - lines.data);
        lines.data[lines.length] = '\0';
        cJSON_Delete(last);
    }
    ok = ok && (lines.length == 0 || read_rows(r, NULL, &lines, err));
    free(lines.data);
    return ok;
}

static void add_env(const script_setting *setting, const char *lines_name, strv *env)
{
    const checkout *co = setting->co;
    checkout_add_env(co, setting->dev->remote, env);
    strv_set(env, "KBENCH_IMPORT_ERRORS", "%s/%s" IMPORT_ERRORS_SUFFIX, co->folder, lines_name);
    strv_set(env, "KBENCH_CUDA_FAULTS", "%s/%s" CUDA_FAULTS_SUFFIX, co->folder, lines_name);
    strv_set(env, "PYTHONUNBUFFERED", "1");
    strv_set(env, "KBENCH_RESULTS", "%s/%s", co->folder, lines_name);
    strv_set(env, "KBENCH_DEVICE", "%s", setting->dev->kind);
    if (setting->dev->uuid[0] || !device_is_gpu(setting->dev))
        strv_set(env, "CUDA_VISIBLE_DEVICES", "%s", setting->dev->uuid);
    if (setting->cache_folder) {
        strv_set(env, "TRITON_CACHE_DIR", "%s/triton", setting->cache_folder);
        strv_set(env, "TRITON_CACHE_AUTOTUNING", "1");
        strv_set(env, "TORCHINDUCTOR_CACHE_DIR", "%s/inductor", setting->cache_folder);
    }
}

/* Read by kernels/python/kbench/script.py. */
static void add_orders(const reading *r, const char *lines_name, strv *env)
{
    cJSON *orders = json_copy(r->wanted->script);
    json_copy_fields(orders, r->wanted->detail, STRV("only_calls"));
    json_set_bool(orders, "sketch_outputs", r->wanted->pair != 0);
    char *text = json_print(orders);
    strv_set(env, "KBENCH_SCRIPT", "%s", text);
    strv_set(env, "KBENCH_CALLS", "%s/%s" CALLS_SUFFIX, r->setting->co->folder, lines_name);
    if (!r->setting->co->ssh_host)
        python_env_inherit_path(env);
    free(text);
    cJSON_Delete(orders);
}

static bool is_python(const case_script *script)
{
    if (!script->command)
        return true;
    const char *program = script->command->child->valuestring;
    return text_equal(program, "python") || text_equal(program, "python3");
}

static child_outcome execute(const reading *r, const char *lines_name, text_buffer *output,
                             kb_error *err)
{
    const script_setting *setting = r->setting;
    const config_project *project = setting->co->project;
    strv argv = {0}, env = {0};
    add_env(setting, lines_name, &env);
    strv_add_all(&argv, setting->dev->launcher);
    strv_add_all(&argv, project->launcher.items);
    const runner_code code = checkout_code(setting->co);
    const char *file = r->wanted->script_file;
    strv_set(&env, "KBENCH_SEED", "%lld", (long long)r->wanted->seed);
    python_env_add_home(&code, setting->dev->remote, &argv);
    python_env_add_starter(code.directory || file, setting->dev->remote, &argv);
    if (file) {
        add_orders(r, lines_name, &env);
        strv_add_all(&argv, STRV(runner_python(&code), file));
        strv_add_json(&argv, r->script.args);
    } else {
        const cJSON *program = r->script.command->child;
        strv_add(&argv, is_python(&r->script) ? runner_python(&code) : program->valuestring);
        for (const cJSON *word = program->next; word; word = word->next)
            strv_add(&argv, word->valuestring);
    }
    const child_options how = {.argv = argv.items,
                               .env = env.items,
                               .directory = setting->co->folder,
                               .user = project->user,
                               .confinement = setting->co->confinement};
    const child_outcome outcome = remote_run(setting->dev->remote, "the script", how,
                                             r->wanted->timeout_s, &setting->watch, output, err)
                                      .outcome;
    strv_free(&argv);
    strv_free(&env);
    return outcome;
}

static child_outcome run_and_read(reading *r, kb_error *err)
{
    const char *file = r->script.results_file;
    const bool from_output = text_equal(file, "-"), from_file = file && !from_output;
    script_claim claim = {0};
    if (from_file && !claim_file(r, &claim, file, err))
        return child_watch_interrupted(&r->setting->watch, 0) ? CHILD_INTERRUPTED : CHILD_FAILED;
    char *lines_name = text_format(".kbench-%s.jsonl", random_uuid().text);
    text_buffer bytes = {0};
    child_outcome outcome = execute(r, lines_name, from_output ? &bytes : NULL, err);

    /* A script that succeeds may have survived a fault on purpose, as autotuners do. */
    r->cuda_faulted = had_cuda_fault(r, lines_name) && outcome == CHILD_FAILED;
    if (r->wanted->script_file)
        read_call_log(r, lines_name);
    kb_error unreadable;
    bool read = read_reported_lines(r, lines_name, &unreadable);
    /* A file that a failing script left may end in half a number. */
    if (read && file && outcome == CHILD_SUCCEEDED)
        read = (from_output || read_file(r, file, &bytes, &unreadable)) &&
               read_rows(r, file, &bytes, &unreadable);
    if (read && r->count == 0 && !r->wanted->script_file)
        read = error_set(&unreadable, ERROR_INVALID,
                         "the script reported nothing: name its file under \"results\", or call "
                         "kbench.bench()");
    if (outcome == CHILD_SUCCEEDED && !read) {
        *err = unreadable;
        outcome = CHILD_FAILED;
    }
    kb_error wrong_copy;
    if (!check_imports(r, lines_name, &wrong_copy) && outcome != CHILD_INTERRUPTED) {
        while (r->results->child)
            cJSON_DeleteItemFromArray(r->results, 0);
        cJSON_Delete(r->unfinished);
        r->unfinished = NULL;
        /* Where the file cannot be read, the script's own failure says more. */
        if (outcome == CHILD_SUCCEEDED || wrong_copy.kind == ERROR_INVALID) {
            *err = wrong_copy;
            outcome = CHILD_FAILED;
        }
    }
    if (from_file)
        script_file_release(&claim);
    free(bytes.data);
    free(lines_name);
    return outcome;
}

static bool is_machines_fault(const reading *r, child_outcome outcome, kb_error *failure)
{
    const script_setting *setting = r->setting;
    const runner_code code = checkout_code(setting->co);
    const char *python = is_python(&r->script) ? runner_python(&code) : NULL;
    return outcome == CHILD_NOT_STARTED ||
           !machine_check(setting->co, setting->dev, python, &setting->watch, failure);
}

/* A pattern may match a module that only serves the other scripts. */
static cJSON *result_without_calls(const reading *r)
{
    return result_unmeasured(r->wanted, r->setting->dev,
                             r->script.from_pattern ? REASON_UNSUPPORTED : REASON_EXCEPTION,
                             "the script timed nothing with do_bench, do_bench_cudagraph, "
                             "bench_gpu_time or torch.utils.benchmark.Timer");
}

static executor_status report_failure(reading *r, child_outcome outcome, kb_error *err)
{
    static const result_reason reasons[] = {[CHILD_FAILED] = REASON_EXCEPTION,
                                            [CHILD_CRASHED] = REASON_CRASH,
                                            [CHILD_TIMED_OUT] = REASON_TIMEOUT};
    const device_info *dev = r->setting->dev;
    const bool by_machine = outcome != CHILD_INTERRUPTED && is_machines_fault(r, outcome, err);
    if (outcome == CHILD_INTERRUPTED || child_watch_interrupted(&r->setting->watch, 0)) {
        json_append(r->results, result_cancelled(r->wanted, dev));
        return EXECUTOR_INTERRUPTED;
    }
    const result_reason reason = by_machine        ? REASON_MACHINE
                                 : r->cuda_faulted ? REASON_CUDA_ERROR
                                                   : reasons[outcome];
    cJSON *failure = result_unmeasured(r->wanted, dev, reason, err->message);
    report_unfinished(r, failure);
    json_append(r->results, failure);
    return by_machine ? EXECUTOR_NO_DEVICE : EXECUTOR_DONE;
}

executor_status script_run(const script_setting *setting, const bench_case *wanted, cJSON *results,
                           kb_error *err)
{
    const device_info *dev = setting->dev;
    reading r = {setting, wanted, case_script_read(wanted->script), .results = results};
    r.params = join_with_commas(r.script.params);
    r.columns = r.script.columns ? json_print(r.script.columns) : NULL;
    child_outcome outcome = CHILD_NOT_STARTED;
    if (child_watch_interrupted(&setting->watch, 0))
        outcome = CHILD_INTERRUPTED;
    else if (dev->problem[0])
        error_set(err, ERROR_UNAVAILABLE, "%s", dev->problem);
    else if (setting->co->ssh_host && !setting->co->manifest)
        error_set(err, ERROR_INVALID, "on an SSH host, a script must belong to a project");
    else
        outcome = run_and_read(&r, err);
    if (outcome == CHILD_SUCCEEDED)
        report_unfinished(&r, NULL);
    if (outcome == CHILD_SUCCEEDED && r.count == 0 && !r.made_calls)
        json_append(results, result_without_calls(&r));
    const executor_status status =
        outcome == CHILD_SUCCEEDED ? EXECUTOR_DONE : report_failure(&r, outcome, err);
    strmap_free(&r.seen);
    cJSON_Delete(r.unfinished);
    free(r.params);
    free(r.columns);
    return status;
}
