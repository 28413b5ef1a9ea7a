#include "exec/project/harness.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "util/git_checkout.h"
#include "util/git_history.h"

bool harness_find_lender(const git_repo *repo, const char *commit, const char *const *candidates,
                         git_hash *lender, kb_error *err)
{
    *lender = (git_hash){{0}};
    bool found;
    if (!git_has_path(repo, commit, MANIFEST_NAME, &found, err))
        return false;
    for (; !found && *candidates; candidates++) {
        if (!git_has_path(repo, *candidates, MANIFEST_NAME, &found, err))
            return false;
        if (found)
            text_copy(lender->text, sizeof lender->text, *candidates);
    }
    return true;
}

static strv lent_paths(const manifest *m)
{
    strv paths = {0};
    strv_add(&paths, MANIFEST_NAME);
    /* Suites at the top of the project must not bring all of its newer code with them. */
    const bool at_top = m->suites[strspn(m->suites, "./")] == '\0';
    strv_add_all(&paths, at_top ? STRV(":(glob)*.json", ":(glob)*.jsonc") : STRV(m->suites));
    strv_add_all(&paths, m->harness.items);
    return paths;
}

/* Reads it from git, since a file in the work tree could be a link to one of the service's own. */
static manifest *read_manifest(const git_repo *repo, const char *commit, kb_error *err)
{
    size_t length = 0;
    char *text = git_read_file(repo, commit, MANIFEST_NAME, &length, err);
    jsonc *doc = text ? jsonc_parse(MANIFEST_NAME, text, length, err) : NULL;
    manifest *m = doc ? manifest_read(doc, err) : NULL;
    jsonc_free(doc);
    free(text);
    return m;
}

bool harness_take(const git_repo *work_tree, const char *lender, kb_error *err)
{
    manifest *m = read_manifest(work_tree, lender, err);
    strv paths = m ? lent_paths(m) : (strv){0};
    const bool ok = m &&
                    (git_check_paths(work_tree, lender, m->harness.items, err) ||
                     error_prefix(err, MANIFEST_NAME ": harness")) &&
                    git_add_missing(work_tree, lender, paths.items, err);
    strv_free(&paths);
    manifest_free(m);
    return ok || error_prefix(err, "cannot take the files of %.12s", lender);
}

char *harness_command(const manifest *m, const char *lender)
{
    strv paths = lent_paths(m);
    char *quoted = strv_quote(paths.items);
    char *command = text_format("git diff -z --name-only --no-renames --diff-filter=A HEAD %.12s"
                                " -- %s | xargs -0 git checkout %.12s --",
                                lender, quoted, lender);
    free(quoted);
    strv_free(&paths);
    return command;
}
