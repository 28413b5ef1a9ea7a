#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "cli/command.h"
#include "config/projects.h"
#include "util/embedded.h"
#include "util/names.h"
#include "util/paths.h"

extern const embedded_file embedded_starter_files[]; /* as LANGUAGE/PATH_IN_PROJECT */

static const cli_option options[] = {
    {.name = "python", .help = "a Triton kernel and PyTorch's, in place of C and CUDA"},
    {0},
};

static bool check_empty(const char *folder, kb_error *err)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return errno == ENOENT || error_set(err, ERROR_INVALID, "%s: %s", folder, strerror(errno));
    bool empty = true;
    for (const struct dirent *entry = readdir(dir); entry && empty; entry = readdir(dir)) {
        const char *name = entry->d_name;
        empty = text_equal(name, ".") || text_equal(name, "..") || text_equal(name, ".git");
    }
    closedir(dir);
    return empty ||
           error_set(err, ERROR_CONFLICT, "%s is not empty, so nothing was written", folder);
}

static void write_filled_in(FILE *file, const char *text, const char *name, const char *include)
{
    while (*text) {
        const bool is_name = text_starts_with(text, "@NAME@");
        if (is_name || text_starts_with(text, "@INCLUDE@")) {
            fputs(is_name ? name : include, file);
            text = strchr(text + 1, '@') + 1;
        } else {
            fputc(*text++, file);
        }
    }
}

static bool write_file(const char *folder, const embedded_file *source, const char *name,
                       kb_error *err)
{
    char *path = text_format("%s%s", folder, strchr(source->name, '/'));
    char *include = paths_share("include");
    char *parent = text_format("%.*s", (int)(strrchr(path, '/') - path), path);
    FILE *file = paths_make_folder(parent, err) ? fopen(path, "wx") : NULL;
    if (file)
        write_filled_in(file, source->data, name, include);
    const bool ok = (file && fclose(file) == 0) ||
                    error_set(err, ERROR_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
    free(parent);
    free(include);
    free(path);
    return ok;
}

static void print_next_steps(const char *folder, const char *name)
{
    char *absolute = realpath(folder, NULL), *quoted = strv_quote(STRV(folder));
    cJSON *path = cJSON_CreateString(absolute ? absolute : folder);
    char *repository = json_print(path);
    printf("Wrote the project %s. To measure it now:\n\n  cd %s\n  kbenchd run smoke\n\n"
           "To have a service measure every commit, run `git init -b main`, commit, and give\n"
           "`kbenchd serve --config` a file with:\n\n"
           "  {\"projects\": [{\"name\": \"%s\", \"repository\": %s, \"follow\": [{\"suite\": "
           "\"smoke\"}]}]}\n",
           name, quoted, name, repository);
    free(repository);
    cJSON_Delete(path);
    free(quoted);
    free(absolute);
}

static bool write_project(const char *folder, const char *name, const char *starter, kb_error *err)
{
    if (text_equal(name, BUILTIN_PROJECT))
        return error_set(err, ERROR_INVALID, "\"%s\" is the name of kbenchd's own operators", name);
    if (!name_check(name, err))
        return error_prefix(err, "the folder gives the project its name");
    if (!check_empty(folder, err))
        return false;
    for (const embedded_file *file = embedded_starter_files; file->name; file++) {
        if (text_starts_with(file->name, starter) && !write_file(folder, file, name, err))
            return false;
    }
    print_next_steps(folder, name);
    return true;
}

static exit_status new_project(const cli_args *args)
{
    const char *folder = cli_operand(args, 0);
    char *path = realpath(folder, NULL);
    if (!path)
        path = text_dup(folder);
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    kb_error err;
    const char *slash = strrchr(path, '/');
    const bool ok = write_project(folder, slash ? slash + 1 : path,
                                  cli_flag(args, "python") ? "python/" : "c/", &err);
    free(path);
    return ok ? EXIT_FINE : cli_fail(&err);
}

const cli_command new_command = {
    .name = "new",
    .operands = "DIR",
    .summary = "Write a small working project: an operator, its kernels and a suite",
    .details = "DIR must be new or empty, and its last part is the project's name.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = new_project,
};
