#include "exec/runner/python_env.h"

#include <stdlib.h>
#include <string.h>

#include "util/paths.h"

#define DEFAULT_PYTHON_PATH ".:src"

void python_env_add(const runner_code *code, const remote *far, strv *env)
{
    char *ours = paths_lib("python"), *package = remote_lib_path(far, ours);
    text_buffer path = {0};
    if (code->directory) {
        strv_set(env, "KBENCH_PYTHON_PATH", "%s",
                 code->python_path ? code->python_path : DEFAULT_PYTHON_PATH);
        strv_set(env, "KBENCH_CHECKOUT", "%s", code->directory);
        text_appendf(&path, "%s/startup:", package);
    }
    text_appendf(&path, "%s", package);
    for (const char *const *entry = code->env; entry && *entry; entry++) {
        if (text_starts_with(*entry, "PYTHONPATH="))
            text_appendf(&path, ":%s", strchr(*entry, '=') + 1);
    }
    strv_set(env, "PYTHONPATH", "%s", path.data);
    free(path.data);
    free(package);
    free(ours);
}

void python_env_add_home(const runner_code *code, const remote *far, strv *argv)
{
    if (!code->writers_folder)
        return;
    char *ours = paths_lib("python/startup/build-home"), *wrapper = remote_lib_path(far, ours);
    char *writers = remote_shared_folder(far, code->writers_folder);
    strv_add_all(argv, STRV(wrapper, code->directory, writers));
    free(writers);
    free(wrapper);
    free(ours);
}

void python_env_add_starter(bool with_startup, const remote *far, strv *argv)
{
    char *ours = paths_lib("python/startup/run"), *starter = remote_lib_path(far, ours);
    strv_add(argv, with_startup ? starter : "env");
    free(starter);
    free(ours);
}

void python_env_inherit_path(strv *env)
{
    const char *inherited = getenv("PYTHONPATH");
    for (size_t i = 0; inherited && *inherited && i < env->count; i++) {
        if (!text_starts_with(env->items[i], "PYTHONPATH="))
            continue;
        char *ours = text_dup(strchr(env->items[i], '=') + 1);
        strv_set(env, "PYTHONPATH", "%s:%s", ours, inherited);
        free(ours);
        return;
    }
}
