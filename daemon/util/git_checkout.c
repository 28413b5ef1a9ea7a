#include "util/git_checkout.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

/* Git is silent while it writes a submodule's files, so a stall takes longer to tell. */
static bool update_submodules(const git_repo *repo, const char *folder, kb_error *err)
{
    return git_transfer(repo, folder,
                        STRV("submodule", "update", "--init", "--recursive", "--progress"),
                        (git_limits){GIT_WORK_TIMEOUT_S, GIT_QUERY_TIMEOUT_S, true}, err);
}

bool git_checkout(const git_repo *repo, const char *commit, const char *folder, kb_error *err)
{
    char *modules = text_format("%s/.gitmodules", folder);
    /* A submodule's relative URL starts from `origin`. */
    const bool ok = git_act_in(repo, NULL,
                               STRV("clone", "-q", "--shared", "--no-checkout", "--origin=origin",
                                    "--", repo->folder, folder),
                               GIT_WORK_LIMITS, err) &&
                    git_act_in(repo, folder, STRV("config", "--", "remote.origin.url", repo->url),
                               GIT_WORK_LIMITS, err) &&
                    git_act_in(repo, folder, STRV("checkout", "-q", "--detach", commit),
                               GIT_WORK_LIMITS, err) &&
                    (access(modules, F_OK) != 0 || update_submodules(repo, folder, err));
    free(modules);
    if (!ok && strstr(err->message, "git-lfs"))
        error_prefix(err, "the commit has files in Git LFS, which needs git-lfs on this machine");
    return ok;
}

bool git_check_paths(const git_repo *repo, const char *commit, const char *const *paths,
                     kb_error *err)
{
    strv arguments = {0};
    strv_add_all(&arguments, STRV("ls-files", "--error-unmatch", "--with-tree", commit, "--"));
    strv_add_all(&arguments, paths);
    const bool ok =
        !paths || git_act_in(repo, repo->folder, arguments.items, GIT_QUERY_LIMITS, err);
    strv_free(&arguments);
    return ok;
}

bool git_add_missing(const git_repo *repo, const char *commit, const char *const *paths,
                     kb_error *err)
{
    strv diff = {0}, restore = {0};
    strv_add_all(&diff, STRV("diff-tree", "-r", "-z", "--name-only", "--no-renames",
                             "--diff-filter=A", "HEAD", commit, "--"));
    strv_add_all(&diff, paths);
    cJSON *missing = git_ask_list(repo, diff.items, '\0', err);
    strv_add_all(&restore, STRV("restore", "--source", commit, "--"));
    const cJSON *file;
    cJSON_ArrayForEach (file, missing)
        strv_addf(&restore, ":(literal)%s", file->valuestring);
    const bool ok = missing && (!missing->child || git_act_in(repo, repo->folder, restore.items,
                                                              GIT_WORK_LIMITS, err));
    cJSON_Delete(missing);
    strv_free(&restore);
    strv_free(&diff);
    return ok;
}
