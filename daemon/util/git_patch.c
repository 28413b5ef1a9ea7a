#include "util/git_patch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/file.h"

enum { APPLY_MEMORY_MIB = 256 };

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

/* A diff can inflate, or copy files, to any size. Git holds all of that in memory before it writes
 * any, so a limit on memory stops it at once. */
static bool apply(git_repo repo, const char *file, const char *base, size_t max_growth_bytes,
                  kb_error *err)
{
    repo.max_memory_mib = APPLY_MEMORY_MIB;
    if (git_act(&repo, STRV("apply", "--cached", "--whitespace=nowarn", "--", file), err))
        return true;
    if (!strcasestr(err->message, "out of memory"))
        return error_prefix(err, "the patch does not apply to %.12s", base);
    return error_set(
        err, ERROR_TOO_LARGE,
        "the files that the patch changes need over %d MiB of memory; it may add up to %zu MiB",
        APPLY_MEMORY_MIB, max_growth_bytes >> 20);
}

/* Each entry is "MODE TYPE HASH SIZE", and then its path. A submodule's size is "-". */
static bool measure_tree(const git_repo *repo, const char *tree, double *bytes, kb_error *err)
{
    size_t length = 0;
    char *entries = git_run(repo, STRV("ls-tree", "-r", "-l", "-z", tree), &length, err);
    if (!entries)
        return false;
    *bytes = 0;
    for (char *entry = entries; entry < entries + length; entry += strlen(entry) + 1)
        *bytes += strtod(memrchr(entry, ' ', strcspn(entry, "\t")), NULL);
    free(entries);
    return true;
}

static bool check_growth(const git_repo *repo, const char *base, const char *tree,
                         size_t max_growth_bytes, kb_error *err)
{
    double before, after;
    return measure_tree(repo, base, &before, err) && measure_tree(repo, tree, &after, err) &&
           (after - before <= (double)max_growth_bytes ||
            error_set(err, ERROR_TOO_LARGE,
                      "the patch adds %s to the files, and the limit is %zu MiB; push the large "
                      "ones, and name that commit as the base",
                      text_size(after - before).text, max_growth_bytes >> 20));
}

bool git_patch_commit(const git_repo *repo, const char *lender, const char *base, const char *diff,
                      size_t max_growth_bytes, const char *author, git_hash *commit, kb_error *err)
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
        apply(*repo, file, base, max_growth_bytes, err) &&
        git_ask_line(repo, STRV("write-tree"), tree.text, sizeof tree.text, err) &&
        check_changes(repo, base, tree.text, err) &&
        check_growth(repo, base, tree.text, max_growth_bytes, err) &&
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
