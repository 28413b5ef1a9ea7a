#include "util/git_fetch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "util/digest.h"

#define FOREIGN_REFS "refs/foreign"

/* For a command that talks to the server. With --progress, git prints as long as data arrives. */
static git_limits transfer_limits(const git_repo *repo)
{
    return (git_limits){GIT_WORK_TIMEOUT_S, repo->stall_s ? repo->stall_s : GIT_STALL_S, true};
}

static bool fetch(const git_repo *repo, const char *option, const char *const *refspecs,
                  kb_error *err)
{
    strv arguments = {0};
    strv_add_all(&arguments, STRV("fetch", "--progress", "--no-auto-gc", "--no-recurse-submodules",
                                  option, "--", repo->url));
    strv_add_all(&arguments, refspecs);
    const bool ok = git_transfer(repo, repo->folder, arguments.items, transfer_limits(repo), err);
    strv_free(&arguments);
    return ok;
}

/* What a git that was killed leaves: locks that would fail every later fetch, and partial packs.
 * Git allows no ref whose name ends in ".lock". */
static int remove_if_left_over(const char *path, const struct stat *status, int type,
                               struct FTW *place)
{
    (void)status;
    const char *name = path + place->base;
    const bool is_partial_pack =
        text_starts_with(name, "tmp_") && place->level == 3 && strstr(path, "/objects/pack/tmp_");
    if (type == FTW_F && (text_ends_with(name, ".lock") || is_partial_pack))
        unlink(path);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

enum { WALK_DESCRIPTORS = 16 };

static bool has_refs(const git_repo *repo, bool *found, kb_error *err)
{
    char *objects = text_format("%s/objects", repo->folder);
    const bool exists = access(objects, F_OK) == 0;
    free(objects);
    char *first = exists ? git_ask(repo, STRV("for-each-ref", "--count=1"), err) : text_dup("");
    const bool ok = first != NULL;
    *found = ok && *first;
    free(first);
    return ok;
}

/* A copy can fetch only from a repository with the same hash function. */
static bool make_copy(const git_repo *repo, kb_error *err)
{
    char *refs = git_run_in(repo, NULL, STRV("ls-remote", "--heads", "--tags", "--", repo->url),
                            transfer_limits(repo), NULL, err);
    if (!refs)
        return error_prefix(err, "git fetch");
    const bool is_sha256 = strspn(refs, GIT_HEX_DIGITS) == sizeof(git_hash) - 1;
    free(refs);
    nftw(repo->folder, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
    return git_act_in(repo, NULL,
                      STRV("init", "-q", "--bare",
                           is_sha256 ? "--object-format=sha256" : "--object-format=sha1", "--",
                           repo->folder),
                      GIT_WORK_LIMITS, err);
}

bool git_fetch(const git_repo *repo, kb_error *err)
{
    nftw(repo->folder, remove_if_left_over, WALK_DESCRIPTORS, FTW_PHYS);
    bool is_filled;
    if (!has_refs(repo, &is_filled, err) || (!is_filled && !make_copy(repo, err)) ||
        !fetch(repo, "--prune", STRV("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"),
               err))
        return false;
    /* Apart from the fetch, where its silence would look like a stall. It may fail harmlessly. */
    git_act_in(repo, repo->folder, STRV("gc", "--auto", "--quiet"), GIT_WORK_LIMITS,
               &(kb_error){0});
    return true;
}

bool git_fetch_foreign(const git_repo *repo, const char *ref, kb_error *err)
{
    if (!git_is_plain_ref(ref) || !text_starts_with(ref, "refs/"))
        return error_set(err, ERROR_INVALID, "\"%s\" is not the full name of a ref", ref);
    /* A new name each time, so that a commit stays foreign after a forced push drops it. */
    char *refspec = text_format("%s:" FOREIGN_REFS "/%s", ref, random_uuid().text);
    const bool ok = fetch(repo, "--no-tags", STRV(refspec), err);
    free(refspec);
    return ok;
}

bool git_check_not_foreign(const git_repo *repo, const char *commit, kb_error *err)
{
    /* Sorted by name backwards, branches and tags come before the foreign refs. */
    char *holder =
        git_ask(repo,
                STRV("for-each-ref", "--count=1", "--sort=-refname", "--format=%(refname)",
                     "--contains", commit, "refs/tags", "refs/heads", FOREIGN_REFS),
                err);
    const bool ok = holder && (!text_starts_with(holder, FOREIGN_REFS) ||
                               error_set(err, ERROR_FORBIDDEN,
                                         "%.12s is only in a pull request, and in no branch or tag "
                                         "of the repository",
                                         commit));
    free(holder);
    return ok;
}

char *git_remote_head(const git_repo *repo)
{
    static const char prefix[] = "ref: refs/heads/";
    char *output =
        git_run_in(repo, repo->folder, STRV("ls-remote", "--symref", "--", repo->url, "HEAD"),
                   transfer_limits(repo), NULL, &(kb_error){0});
    char *branch = NULL;
    if (output && text_starts_with(output, prefix)) {
        output[strcspn(output, "\t\n")] = '\0';
        branch = text_dup(output + strlen(prefix));
    }
    free(output);
    return branch;
}
