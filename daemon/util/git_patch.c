#include "util/git_patch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/file.h"

/* Each change is ":OLD_MODE NEW_MODE OLD_HASH NEW_HASH STATUS", and then its path. */
static bool check_changes(const git_repo *repo, const char *base, const char *tree, kb_error *err)
{
    size_t length = 0;
    char *changes = git_run(
        repo, STRV("diff-tree", "-r", "-z", "--ignore-submodules=none", base, tree), &length, err);
    bool ok = changes != NULL;
    for (const char *change = changes, *path; ok && change < changes + length;
         change = path + strlen(path) + 1) {
        path = change + strlen(change) + 1;
        const bool is_submodule = text_starts_with(change, ":" GIT_SUBMODULE_MODE) ||
                                  text_starts_with(strchr(change, ' '), " " GIT_SUBMODULE_MODE);
        if (is_submodule || text_equal(path, ".gitmodules") || text_equal(path, ".lfsconfig"))
            ok = error_set(err, ERROR_FORBIDDEN,
                           "a patch may not change submodules, .gitmodules or .lfsconfig, and this "
                           "one changes \"%.200s\"; push that change, and name it as the base",
                           path);
    }
    free(changes);
    return ok;
}

bool git_patch_commit(const git_repo *repo, const char *lender, const char *base, const char *diff,
                      const char *author, git_hash *commit, kb_error *err)
{
    git_repo nowhere = *repo, own = *repo;
    nowhere.folder = "/";
    char date[64], *file = text_format("%s/patch.diff", repo->folder),
                   *subject = text_format("A patch on %.12s", base);
    git_hash tree;
    strv env = {0};
    bool ok =
        git_act(&nowhere, STRV("clone", "-q", "--bare", "--shared", "--", lender, repo->folder),
                err) &&
        file_write_text(file, "we", diff, err) && git_act(repo, STRV("read-tree", base), err) &&
        (git_act(repo, STRV("apply", "--cached", "--whitespace=nowarn", "--", file), err) ||
         error_prefix(err, "the patch does not apply to %.12s", base)) &&
        git_ask_line(repo, STRV("write-tree"), tree.text, sizeof tree.text, err) &&
        check_changes(repo, base, tree.text, err) &&
        git_ask_line(repo, STRV("log", "-1", "--format=%cI", base, "--"), date, sizeof date, err);
    if (ok) {
        git_add_identity(&env, author, date);
        own.env = env.items;
        ok = git_ask_line(
            &own, STRV("commit-tree", "--no-gpg-sign", "-p", base, "-m", subject, tree.text),
            commit->text, sizeof commit->text, err);
    }
    strv_free(&env);
    free(subject);
    free(file);
    return ok;
}
