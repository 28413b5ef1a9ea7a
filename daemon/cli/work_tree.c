#include "cli/work_tree.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/query.h"
#include "exec/project/builds.h"
#include "suite/folder.h"
#include "util/paths.h"

static char *make_scratch(kb_error *err)
{
    const char *parent = paths_temporary();
    char *folder = text_format("%s/kbenchd-gate-XXXXXX", parent);
    if (mkdtemp(folder))
        return folder;
    error_set(err, ERROR_UNAVAILABLE, "cannot make a folder in %s: %s", parent, strerror(errno));
    free(folder);
    return NULL;
}

bool work_tree_open(work_tree *tree, const cli_args *args, kb_error *err)
{
    *tree = (work_tree){.here.cfg = config_read(cli_value(args, "config"), err)};
    if (!tree->here.cfg || !local_open(&tree->local, &tree->here, NULL, args, err))
        return false;
    if (!tree->local.co->manifest)
        return error_set(err, ERROR_INVALID,
                         "there is no " MANIFEST_NAME " in this folder or above it in the "
                         "checkout; run `kbenchd new` at the top of your repository to add one");
    return (tree->scratch = make_scratch(err)) != NULL;
}

void work_tree_close(work_tree *tree)
{
    if (tree->scratch)
        project_remove_folder(&tree->local.settings, tree->scratch, &(kb_error){0});
    free(tree->scratch);
    local_close(&tree->local);
    setup_close(&tree->here);
}

char *work_tree_default_suite(const work_tree *tree, kb_error *err)
{
    strv names = {0};
    if (!suite_folder_names(tree->local.co->suites_folder, &names, err))
        return NULL;
    char *name = text_dup(names.count == 1            ? names.items[0]
                          : strv_has(&names, "smoke") ? "smoke"
                                                      : NULL);
    char *listed = names.count ? strv_quote(names.items) : text_dup("none");
    if (!name)
        error_set(err, ERROR_INVALID, "name one suite; the project has: %s", listed);
    free(listed);
    strv_free(&names);
    return name;
}

bool work_tree_pair_up(work_tree *tree, const cli_args *args, const char *copy, kb_error *err)
{
    const work_tree_request request = {.folder = tree->local.co->folder,
                                       .copy = copy,
                                       .base = cli_value(args, "base"),
                                       .merge_base = cli_flag(args, "merge-base"),
                                       .pushed_only = cli_flag(args, "patch"),
                                       .default_branch = tree->local.settings.default_branch};
    work_tree_pair *pair = &tree->pair;
    if (!git_work_tree_pair(&request, pair, err))
        return false;
    fprintf(stderr, "the working tree against %.12s%s: %s\n", pair->base.text,
            pair->base_is_parent ? " (HEAD's parent, since no tracked file is edited)" : "",
            pair->changes[0] ? pair->changes : "no file differs");
    return true;
}

static char *patch_path(const work_tree *tree, const cli_args *args, const cJSON *request)
{
    text_buffer path = {0}, devices = {0};
    text_appendf(&path, "patches");
    for (const char *const *key = STRV("project", "suite", "filter"); *key; key++)
        query_add(&path, *key, json_string(request, *key));
    for (size_t i = 0; cli_value_at(args, "device", i); i++)
        text_appendf(&devices, "%s%s", i ? "," : "", cli_value_at(args, "device", i));
    query_add(&path, "device", devices.data);
    query_add(&path, "base", tree->pair.base.text);
    query_add(&path, "ignore_paths", cli_flag(args, "ignore-paths") ? "true" : NULL);
    free(devices.data);
    return path.data;
}

bool work_tree_make_patch(work_tree *tree, const cli_args *args, const cJSON *request, char **path,
                          char **diff, kb_error *err)
{
    char *copy = text_format("%s/repository.git", tree->scratch);
    size_t length = 0;
    if (work_tree_pair_up(tree, args, copy, err))
        *diff = git_work_tree_diff(copy, &tree->pair, &length, err);
    free(copy);
    if (!*diff)
        return false;
    if (length == 0)
        return error_set(err, ERROR_INVALID,
                         "there is no patch to send: no file differs from the base");
    if (length > MAX_PATCH_BYTES)
        return error_set(err, ERROR_TOO_LARGE,
                         "the patch has %s, and the limit is %d MiB; see what `git status` lists, "
                         "or name a later base that has been pushed",
                         text_size((double)length).text, MAX_PATCH_BYTES >> 20);
    if (strlen(*diff) != length)
        return error_set(err, ERROR_INVALID,
                         "a file that git treats as text contains a NUL byte; mark it `binary` in "
                         ".gitattributes, or ignore it");
    *path = patch_path(tree, args, request);
    return true;
}
