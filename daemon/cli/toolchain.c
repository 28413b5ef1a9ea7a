#include "cli/toolchain.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/build_info.h"

/* Modification times are left out, since a build that runs `pip install -e .` rewrites its own
 * programs. */
static void add_program(text_buffer *inputs, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        text_appendf(inputs, "%s %lld\n", path, (long long)status.st_size);
}

/* A dist-info folder has the package's version in its name. Packages with a direct_url.json are
 * skipped: they were installed from a checkout, perhaps by the build itself. */
static void add_package(text_buffer *inputs, const char *path)
{
    char *mark = text_format("%s/direct_url.json", path);
    if (access(mark, F_OK) != 0)
        text_appendf(inputs, "%s\n", path);
    free(mark);
}

static void add_matches(text_buffer *inputs, const char *folder, const char *pattern,
                        void (*add)(text_buffer *, const char *))
{
    char *whole = text_format("%s/%s", folder, pattern);
    glob_t matches = {0};
    glob(whole, 0, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        add(inputs, matches.gl_pathv[i]);
    globfree(&matches);
    free(whole);
}

/* `env` has the variables that the project sets. */
static const char *value_for_build(const strv *env, const char *name)
{
    const size_t length = strlen(name);
    const char *value = getenv(name);
    for (size_t i = 0; i < env->count; i++) {
        if (text_starts_with(env->items[i], name) && env->items[i][length] == '=')
            value = env->items[i] + length + 1;
    }
    return value ? value : "";
}

hex_text toolchain_digest(const checkout *co)
{
    strv env = {0};
    checkout_add_env(co, NULL, &env);
    text_buffer inputs = {0};
    text_appendf(&inputs, "%s\n", this_build.commit);
    for (const char *const *name = STRV("VIRTUAL_ENV", "CONDA_PREFIX", "KBENCHD_PYTHON",
                                        "CUDA_HOME", "LD_LIBRARY_PATH", "TORCH_CUDA_ARCH_LIST");
         *name; name++)
        text_appendf(&inputs, "%s\n", value_for_build(&env, *name));
    char *folders = text_format("%s:%s/bin:/usr/local/cuda/bin", value_for_build(&env, "PATH"),
                                value_for_build(&env, "CUDA_HOME"));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        if (folder[0] != '/') /* a relative folder is part of the commit */
            continue;
        add_matches(&inputs, folder, "*", add_program);
        add_matches(&inputs, folder, "../lib/python3*/*-packages/*.dist-info", add_package);
    }
    const hex_text digest = digest_text(inputs.data);
    free(folders);
    free(inputs.data);
    strv_free(&env);
    return digest;
}
