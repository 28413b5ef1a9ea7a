#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/command.h"
#include "cli/script_suite.h"
#include "config/projects.h"
#include "exec/project/manifest.h"
#include "util/embedded.h"
#include "util/file.h"
#include "util/git_history.h"
#include "util/names.h"
#include "util/paths.h"

#define SCRIPTS_SUITE "benchmarks"

extern const embedded_file embedded_starter_files[]; /* as LANGUAGE/PATH_IN_PROJECT */

static const cli_option options[] = {
    {.name = "python", .help = "a Triton kernel and PyTorch's, in place of C and CUDA"},
    {0},
};

static bool has_files(const char *folder)
{
    DIR *dir = opendir(folder);
    bool found = false;
    for (const struct dirent *entry; dir && !found && (entry = readdir(dir));) {
        const char *name = entry->d_name;
        found = !text_equal(name, ".") && !text_equal(name, "..") && !text_equal(name, ".git");
    }
    if (dir)
        closedir(dir);
    return found;
}

static bool has_entry(const char *folder, const char *name)
{
    char *path = text_format("%s/%s", folder, name);
    const bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* Takes `text`. It never replaces a file. */
static bool write_file(const char *folder, const char *name, char *text, kb_error *err)
{
    char *path = text_format("%s/%s", folder, name);
    char *parent = text_format("%.*s", (int)(strrchr(path, '/') - path), path);
    const bool ok = paths_make_folder(parent, err) && file_write_text(path, "wx", text, err);
    free(parent);
    free(path);
    free(text);
    return ok;
}

static char *fill_in(const char *text, const char *name)
{
    char *include = paths_share("include");
    text_buffer out = {0};
    while (*text) {
        const bool is_name = text_starts_with(text, "@NAME@");
        if (is_name || text_starts_with(text, "@INCLUDE@")) {
            text_appendf(&out, "%s", is_name ? name : include);
            text = strchr(text + 1, '@') + 1;
        } else {
            text_append(&out, text++, 1);
        }
    }
    free(include);
    return text_take(&out);
}

static void print_next_steps(const char *folder, const char *name, const char *suite)
{
    char *absolute = realpath(folder, NULL), *quoted = strv_quote(STRV(folder));
    cJSON *path = cJSON_CreateString(absolute ? absolute : folder);
    char *repository = json_print(path);
    printf("To measure it now:\n\n");
    if (!text_equal(folder, "."))
        printf("  cd %s\n", quoted);
    printf("  kbenchd run %s\n\n"
           "To have a service measure every commit, %scommit the files, and give\n"
           "`kbenchd serve --config` a file with:\n\n"
           "  {\"projects\": [{\"name\": \"%s\", \"repository\": %s, \"follow\": [{\"suite\": "
           "\"%s\"}]}]}\n",
           suite, has_entry(folder, ".git") ? "" : "run `git init -b main`, ", name, repository,
           suite);
    free(repository);
    cJSON_Delete(path);
    free(quoted);
    free(absolute);
}

static bool write_starter(const char *folder, const char *name, const char *language, kb_error *err)
{
    if (!name_check(name, err))
        return error_prefix(err, "the folder gives the project its name");
    for (const embedded_file *file = embedded_starter_files; file->name; file++) {
        if (text_starts_with(file->name, language) &&
            !write_file(folder, file->name + strlen(language), fill_in(file->data, name), err))
            return false;
    }
    printf("Wrote the project %s. ", name);
    print_next_steps(folder, name, "smoke");
    return true;
}

static bool has_match(const cJSON *paths, const char *pattern, int flags)
{
    for (const cJSON *path = paths->child; path; path = path->next) {
        if (fnmatch(pattern, path->valuestring, flags) == 0)
            return true;
    }
    return false;
}

static char *manifest_text(const char *name, const char *suites, const cJSON *paths)
{
    const bool in_python = has_match(paths, "python/*/__init__.py", FNM_PATHNAME);
    return text_format("{\n  \"name\": \"%s\",\n%s  \"suites\": \"%s\"\n}\n", name,
                       in_python ? "  \"python_path\": [\".\", \"src\", \"python\"],\n" : "",
                       suites);
}

static bool write_for_scripts(const char *folder, const char *name, const found_scripts *scripts,
                              const cJSON *paths, kb_error *err)
{
    size_t usable = 0;
    for (const found_script *at = scripts->items; at < scripts->items + scripts->count; at++) {
        if (at->obstacle)
            printf("Left out %s, since %s.\n", at->path, at->obstacle);
        usable += !at->obstacle;
    }
    if (!usable)
        return error_set(err, ERROR_NOT_FOUND,
                         "%s is not empty, and has no script that times with do_bench, "
                         "bench_gpu_time or torch.utils.benchmark and runs as it is, so nothing "
                         "was written. For a sample project, name a new folder",
                         folder);
    /* Every JSON file in the suites folder is read as a suite. */
    const char *suites = has_entry(folder, "suites") ? "kbench_suites" : "suites";
    char *suite = text_format("%s/" SCRIPTS_SUITE ".jsonc", suites);
    const bool ok = write_file(folder, suite, script_suite_text(scripts, paths), err) &&
                    write_file(folder, MANIFEST_NAME, manifest_text(name, suites, paths), err);
    if (ok) {
        printf("Wrote " MANIFEST_NAME " and %s, which has %zu benchmark script%s.\n", suite, usable,
               usable == 1 ? "" : "s");
        if (has_match(paths, "*.cu", 0))
            puts("If they need compiled code, give " MANIFEST_NAME " a \"build\" command.");
        print_next_steps(folder, name, SCRIPTS_SUITE);
    }
    free(suite);
    return ok;
}

static bool add_to_repository(const char *folder, const char *folder_name, kb_error *err)
{
    if (has_entry(folder, MANIFEST_NAME))
        return error_set(err, ERROR_CONFLICT, "%s is not empty: it has a " MANIFEST_NAME " already",
                         folder);
    if (!has_entry(folder, ".git"))
        return error_set(err, ERROR_CONFLICT,
                         "%s is not empty, nor the top of a git repository, so nothing was written",
                         folder);
    cJSON *paths =
        git_work_tree_paths(&(git_repo){.folder = folder, .watch.interrupt_fd = -1}, err);
    if (!paths)
        return false;
    const found_scripts scripts = script_search(folder, paths);
    char *name = name_make_valid(folder_name);
    const bool ok = write_for_scripts(folder, name, &scripts, paths, err);
    free(name);
    free(scripts.items);
    cJSON_Delete(paths);
    return ok;
}

static bool write_project(const char *folder, const char *name, const cli_args *args, kb_error *err)
{
    if (text_equal(name, BUILTIN_PROJECT))
        return error_set(err, ERROR_INVALID, "\"%s\" is the name of kbenchd's own operators", name);
    return has_files(folder)
               ? add_to_repository(folder, name, err)
               : write_starter(folder, name, cli_flag(args, "python") ? "python/" : "c/", err);
}

static exit_status new_project(const cli_args *args)
{
    const char *folder = cli_operand(args, 0) ? cli_operand(args, 0) : ".";
    char *path = realpath(folder, NULL);
    if (!path)
        path = text_dup(folder);
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    kb_error err;
    const bool ok = write_project(folder, paths_name(path), args, &err);
    free(path);
    return ok ? EXIT_FINE : cli_fail(&err);
}

const cli_command new_command = {
    .name = "new",
    .operands = "[DIR]",
    .summary = "Write a sample project, or add kbenchd to a repository with benchmark scripts",
    .details =
        "A new or empty DIR gets an operator, its kernels and a suite. A git repository gets\n"
        "only kbench.json and a suite of its scripts. DIR is this folder by default, and\n"
        "its last part is the project's name.",
    .options = options,
    .max_operands = 1,
    .run = new_project,
};
