#include "exec/repeat.h"

#include <stdlib.h>
#include <string.h>

#include "model/case.h"
#include "suite/case.h"
#include "util/strv.h"

/* A command that names the configuration file works only on this machine. So it names the file only
 * if that can change a result: through a device's limit, launcher or id, or the project's
 * environment. */
static bool needs_config(const repeat_origin *origin)
{
    const config_project *project =
        config_project_find(&origin->cfg->projects, origin->project, &(kb_error){0});
    return origin->cfg->path && (origin->cfg->device_count > 0 ||
                                 (project && (project->python || project->env.count > 0 ||
                                              project->launcher.count > 0)));
}

static const char *device_word(const repeat_origin *origin, const device_info *dev)
{
    if (origin->cfg->path && origin->cfg->device_count > 0)
        return dev->id;
    return device_is_gpu(dev) ? dev->model : "host";
}

static char *command_for(const bench_case *wanted, const repeat_origin *origin,
                         const device_info *dev)
{
    char *params = case_params_text(wanted->detail);
    strv words = {0};
    strv_add_all(&words, STRV("kbenchd", "run", origin->suite));
    strv_add_all(&words, origin->options);
    if (needs_config(origin))
        strv_add_all(&words, STRV("--config", origin->cfg->path));
    strv_add_all(&words, STRV("--device", device_word(origin, dev), "--filter"));
    if (wanted->script_file)
        strv_addf(&words, "operator=%s", wanted->operator_name);
    else
        strv_addf(&words, "operator=%s impl=%s%s%s", wanted->operator_name, wanted->impl,
                  *params ? " " : "", params);
    strv_add(&words, "--seed");
    strv_addf(&words, "%lld", (long long)origin->seed);
    if (origin->script_args)
        strv_add(&words, "--");
    strv_add_all(&words, origin->script_args);
    char *command = strv_quote(words.items);
    strv_free(&words);
    free(params);
    return command;
}

void repeat_add_commands(cJSON *cases, const repeat_origin *origin, const device_info *dev)
{
    text_buffer steps = {0};
    if (origin->commit)
        text_appendf(&steps, "git checkout --recurse-submodules %.12s && ", origin->commit);
    if (origin->after_checkout)
        text_appendf(&steps, "%s && ", origin->after_checkout);
    char *before = text_take(&steps);
    cJSON *definition;
    cJSON_ArrayForEach (definition, cases) {
        const bench_case wanted = case_read(definition);
        char *command = command_for(&wanted, origin, dev);
        json_set_integer(definition, "seed", origin->seed);
        if (origin->own_seeds && !wanted.script)
            json_set_bool(definition, "own_seed", true);
        json_set_format(definition, "repeat_command", "%s%s", before, command);
        if (device_is_gpu(dev) && !wanted.script)
            json_set_format(definition, "profile_command", "%s%s --profile", before, command);
        free(command);
    }
    free(before);
}

void repeat_update_seed(cJSON *result)
{
    static const char option[] = " --seed ";
    const int64_t seed = json_integer(result, "failing_seed", json_integer(result, "seed", 0));
    const char *command = json_string(result, "repeat_command");
    const char *filter = command ? strstr(command, " --filter ") : NULL;
    const char *at = filter ? strstr(filter, option) : NULL;
    if (!at)
        return;
    at += strlen(option);
    json_set_format(result, "repeat_command", "%.*s%lld%s", (int)(at - command), command,
                    (long long)seed, at + strspn(at, "0123456789"));
}
