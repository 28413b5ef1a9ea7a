#include "exec/project/checkout_build.h"

#include <signal.h>
#include <stdlib.h>

#include "exec/project/machine_check.h"
#include "exec/runner/protocol.h"
#include "exec/runner/python_env.h"
#include "util/paths.h"

/* Fails a build that took in another commit's binary: see kernels/cache_guard/guard.h. */
static const char guarded_build[] = "(eval \"shift; $1\") || exit; [ ! -s \"$KBENCH_REFUSALS\" ] "
                                    "|| ! head -n 1 \"$KBENCH_REFUSALS\" >&2";

void checkout_classify_build(const checkout *co, child_result ended, const child_watch *watch,
                             kb_error *failure)
{
    /* We send SIGKILL only at the time limit, so this one is the OOM killer's or an operator's. */
    const bool was_killed = ended.exit_status == CHILD_STATUS_SIGNALLED + SIGKILL;
    const bool is_the_commits = ended.outcome != CHILD_NOT_STARTED &&
                                ended.outcome != CHILD_INTERRUPTED && !was_killed &&
                                machine_check(co, NULL, NULL, watch, failure);
    failure->kind = is_the_commits ? ERROR_INVALID : ERROR_UNAVAILABLE;
}

double checkout_add_build(const checkout *co, const child_watch *watch, strv *argv, strv *env)
{
    const char *line = co->manifest ? co->manifest->build_command : NULL;
    if (!line)
        return MANIFEST_DEFAULT_BUILD_TIMEOUT_S;
    child_watch_note(watch, "$ %s", line);
    strv_add_all(argv, co->project->launcher.items);
    const runner_code code = checkout_code(co);
    python_env_add_home(&code, co->ssh_host, argv);
    strv_add_all(argv, code.writers_folder ? STRV("sh", "-c", guarded_build, "sh", line)
                                           : STRV("sh", "-c", line));
    char *share = paths_share("");
    strv_addf(env, "KBENCH_INCLUDE=%sinclude",
              co->ssh_host ? remote_report(co->ssh_host)->share : share);
    /* Builds are not queued for a GPU, so they must not use one. */
    strv_add(env, "CUDA_VISIBLE_DEVICES=");
    checkout_add_env(co, co->ssh_host, env);
    free(share);
    return co->manifest->build_timeout_s;
}

bool checkout_build(const checkout *co, const child_watch *watch, kb_error *err)
{
    strv argv = {0}, env = {0};
    const double timeout_s = checkout_add_build(co, watch, &argv, &env);
    const child_options how = {.argv = argv.items,
                               .env = env.items,
                               .directory = co->folder,
                               .user = co->project->user,
                               .confinement = co->confinement};
    const child_result ended = argv.count == 0
                                   ? (child_result){CHILD_SUCCEEDED, 0}
                                   : child_run("the build", &how, timeout_s, watch, NULL, err);
    const bool ok = ended.outcome == CHILD_SUCCEEDED;
    if (!ok)
        checkout_classify_build(co, ended, watch, err);
    strv_free(&env);
    strv_free(&argv);
    return ok;
}

static bool starts_without_plugins(runner_options options)
{
    runner_code bare = *options.code;
    bare.plugins = NULL;
    bare.python_path = ""; /* none of the commit's modules either */
    options.python = runner_needs_python(options.code);
    options.code = &bare;
    options.watch.log = NULL;
    catalog *cat = protocol_describe(&options, &(kb_error){0});
    const bool started = cat != NULL;
    catalog_free(cat);
    return started;
}

catalog *checkout_describe(const checkout *co, const child_watch *watch, kb_error *err)
{
    const runner_code code = checkout_code(co);
    const runner_options options = {.remote = co->ssh_host,
                                    .env = STRV("CUDA_VISIBLE_DEVICES="),
                                    .watch = *watch,
                                    .code = &code};
    catalog *cat = protocol_describe(&options, err);
    if (!cat)
        err->kind = co->plugins.count > 0 && starts_without_plugins(options) ? ERROR_INVALID
                                                                             : ERROR_UNAVAILABLE;
    return cat;
}
