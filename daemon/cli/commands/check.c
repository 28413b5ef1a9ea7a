#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/local.h"
#include "cli/setup.h"
#include "queue/request.h"
#include "suite/folder.h"
#include "util/paths.h"

static bool print_case_counts(const setup *here, const char *path, const suite *s, kb_error *err)
{
    /* Without a GPU here, the count for one still says what the suite holds. */
    const bool has_gpu = !here->devices->no_gpu_reason[0];
    text_buffer counts = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < here->devices->count + !has_gpu; i++) {
        const suite_target target = i < here->devices->count
                                        ? setup_target(&here->devices->items[i])
                                        : (suite_target){.kind = "cuda"};
        kb_error fault;
        cJSON *cases = suite_expand(s, &target, NULL, &fault);
        if (cases)
            text_appendf(&counts, ", %d on %s", cJSON_GetArraySize(cases),
                         target.id ? target.id : "a GPU");
        else if (text_equal(target.kind, "host"))
            fprintf(stderr, "note: this suite cannot run on %s: %s\n", target.id, fault.message);
        else
            ok = error_set(err, fault.kind, "%s", fault.message);
        cJSON_Delete(cases);
    }
    if (ok)
        printf("%s: ok; suite %s, cases: %s\n", path, suite_name(s),
               counts.data ? counts.data + 2 : "none here");
    free(counts.data);
    return ok;
}

/* A project's suite may use the operators of its plug-ins, as they were last built. */
static bool check_suite(const setup *here, const char *path, jsonc *doc, kb_error *err)
{
    char *name = paths_stem(path);
    local_project local;
    suite *s = NULL;
    if (local_open(&local, here, path, NULL, err) && local_describe(&local, here, err))
        s = suite_from_jsonc(doc, name, local.cat, err);
    else
        jsonc_free(doc);
    if (s)
        setup_note_unknown_devices(here, s);
    const bool ok =
        s && suite_find_scripts(s, local.co->folder, err) && print_case_counts(here, path, s, err);
    suite_free(s);
    local_close(&local);
    free(name);
    return ok;
}

static bool check_manifest(const char *path, jsonc *doc, kb_error *err)
{
    manifest *m = manifest_read(doc, err);
    const bool ok = m != NULL;
    if (ok)
        printf("%s: ok; project, plug-ins: %zu\n", path, m->plugins.count);
    manifest_free(m);
    jsonc_free(doc);
    return ok;
}

/* A git project's suites are in its commits, where only a run finds them. */
static bool check_builtin_suite(const setup *here, const config *cfg, const cJSON *node,
                                kb_error *err)
{
    if (!run_request_read(node).builtin)
        return true;
    suite *s = suite_folder_find(here->suites, json_string(node, "suite"), here->cat, err);
    const bool found = s != NULL;
    suite_free(s);
    return found || jsonc_locate(cfg->doc, json_get(node, "suite"), err);
}

/* `node` is the schedule or followed branch that makes the request. */
static bool check_request(const config *cfg, const device_list *devices, const cJSON *node,
                          const cJSON *request, kb_error *err)
{
    if (!run_request_check(NULL, request, err))
        return jsonc_locate(cfg->doc, node, err);
    const cJSON *wanted = json_get(node, "device");
    if (!wanted)
        return true;
    size_t count;
    device_choice *choices = device_select(devices, wanted, &count, err);
    const bool ok = choices || jsonc_locate(cfg->doc, wanted, err);
    free(choices);
    return ok;
}

static bool check_project(const config *cfg, const device_list *devices,
                          const config_project *project, kb_error *err)
{
    kb_error fault;
    if (project->user && !child_find_user(project->user, &(child_account){0}, &fault))
        fprintf(stderr, "note: the project \"%s\" cannot run here: %s\n", project->name,
                fault.message);
    for (size_t i = 0; i < project->follow_count; i++) {
        const cJSON *node = cJSON_GetArrayItem(json_get(project->node, "follow"), (int)i);
        if (!check_request(cfg, devices, node, project->follows[i].request, err))
            return false;
    }
    return true;
}

static bool check_config(const setup *here, const char *path, jsonc *doc, kb_error *err)
{
    config *cfg = config_from_jsonc(doc, err);
    if (!cfg)
        return false;
    device_list *devices = device_discover(cfg, catalog_has_kind(here->cat, "cuda"));
    for (size_t i = 0; i < devices->count; i++) {
        if (devices->items[i].problem[0])
            fprintf(stderr, "note: the device \"%s\" cannot be used here: %s\n",
                    devices->items[i].id, devices->items[i].problem);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < cfg->schedule_count; i++)
        ok = check_builtin_suite(here, cfg, cfg->schedules[i].node, err) &&
             check_request(cfg, devices, cfg->schedules[i].node, cfg->schedules[i].request, err);
    for (size_t i = 0; ok && i < cfg->projects.count; i++)
        ok = check_project(cfg, devices, &cfg->projects.items[i], err);
    if (ok)
        printf("%s: ok; configuration, devices: %zu, schedules: %zu\n", path, devices->count,
               cfg->schedule_count);
    device_list_free(devices);
    config_free(cfg);
    return ok;
}

/* By its keys, so that a misspelt one is compared with those of the right kind of file. */
static bool is_suite(const cJSON *root)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, root) {
        if (json_get(cJSON_IsArray(member) ? member->child : NULL, "operator"))
            return true;
    }
    return json_get(root, "benchmarks") || json_get(root, "name") || json_get(root, "operator");
}

static bool check_file(const setup *here, const char *path, kb_error *err)
{
    jsonc *doc = jsonc_read(path, err);
    if (!doc)
        return false;
    if (text_equal(paths_name(path), MANIFEST_NAME))
        return check_manifest(path, doc, err);
    return is_suite(jsonc_root(doc)) ? check_suite(here, path, doc, err)
                                     : check_config(here, path, doc, err);
}

static exit_status check_files(const cli_args *args)
{
    kb_error err;
    setup here;
    exit_status status = setup_open(&here, args, &err) ? EXIT_FINE : cli_fail(&err);
    for (size_t i = 0; here.cat && cli_operand(args, i); i++) {
        if (!check_file(&here, cli_operand(args, i), &err)) {
            fprintf(stderr, "%s\n", err.message);
            status = EXIT_UNUSABLE;
        }
        fflush(stdout);
    }
    setup_close(&here);
    return status;
}

static const cli_option options[] = {SETUP_OPTIONS, {0}};

const cli_command check_command = {
    .name = "check",
    .operands = "FILE...",
    .summary = "Validate suites, configuration files and a project's kbench.json",
    .options = options,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = check_files,
};
