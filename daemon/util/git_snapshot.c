#include "util/git_snapshot.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "util/file.h"
#include "util/paths.h"

#define ALTERNATES "objects/info/alternates"

enum { MAX_LIST_BYTES = 16 << 20, MAX_SUBMODULE_DEPTH = 16, PATHS_AT_ONCE = 200 };

static bool append_text(const char *folder, const char *name, const char *text, kb_error *err)
{
    char *path = text_format("%s/%s", folder, name);
    const bool ok = file_write_text(path, "ae", text, err);
    free(path);
    return ok;
}

/* Lets the repository in `borrower` use the objects of another. `lender` is that one's git folder,
 * whose file `shallow` lists the commits at which its history ends. */
static bool borrow(const char *borrower, const char *lender, kb_error *err)
{
    char *objects = text_format("%s/objects\n", lender), *path = text_format("%s/shallow", lender);
    const bool is_shallow = access(path, F_OK) == 0;
    char *ends = is_shallow ? file_read_text(path, MAX_LIST_BYTES, err) : NULL;
    const bool ok = append_text(borrower, ALTERNATES, objects, err) &&
                    (!is_shallow || (ends && append_text(borrower, "shallow", ends, err)));
    free(ends);
    free(path);
    free(objects);
    return ok;
}

static bool make_repository(const char *folder, bool bare, const char *a_hash, kb_error *err)
{
    const git_repo nowhere = git_repo_at("/");
    const bool is_sha256 = strlen(a_hash) == sizeof(git_hash) - 1;
    return git_act(&nowhere,
                   STRV("init", "-q", "--template=", bare ? "--bare" : "--no-bare",
                        is_sha256 ? "--object-format=sha256" : "--object-format=sha1", "--",
                        folder),
                   err);
}

/* Adds the commit and then the path of each submodule of the tree. */
static bool list_submodules(const git_repo *repo, const char *tree, strv *found, kb_error *err)
{
    static const char start[] = GIT_SUBMODULE_MODE " commit ";
    size_t length = 0;
    char *entries = git_run(repo, STRV("ls-tree", "-r", "-z", tree), &length, err);
    if (!entries)
        return false;
    for (const char *entry = entries; entry < entries + length; entry += strlen(entry) + 1) {
        if (!text_starts_with(entry, start))
            continue;
        const char *commit = entry + strlen(start), *tab = strchr(commit, '\t');
        strv_addf(found, "%.*s", (int)(tab - commit), commit);
        strv_add(found, tab + 1);
    }
    free(entries);
    return true;
}

bool git_is_work_tree(const char *folder)
{
    char *git = text_format("%s/.git", folder);
    const bool found = access(git, F_OK) == 0;
    free(git);
    return found;
}

/* Copies the user's index, which knows the unchanged files and those that are tracked although
 * ignored. Its mtime is kept, since git uses that to detect files that changed just as they were
 * indexed. */
static bool copy_index(const git_repo *own, const char *to, kb_error *err)
{
    char from[PATH_MAX];
    if (!git_ask_line(own, STRV("rev-parse", "--path-format=absolute", "--git-path", "index"), from,
                      sizeof from, err))
        return false;
    return access(from, F_OK) != 0 ||
           child_run("cp", &(child_options){.argv = STRV("cp", "-p", "--", from, to)}, GIT_STALL_S,
                     &own->watch, NULL, err)
                   .outcome == CHILD_SUCCEEDED;
}

/* Variables with which git looks at every file, refuses none, and writes no second index. */
static strv own_settings(const char *lfs_storage)
{
    const char *const settings[][2] = {
        {"core.splitIndex", "false"},     {"core.fsmonitor", ""},
        {"core.ignoreStat", "false"},     {"core.safecrlf", "false"},
        {"core.sparseCheckout", "false"}, {"lfs.storage", lfs_storage},
    };
    strv env = {0};
    size_t count = 0;
    for (; count < COUNT_OF(settings) && settings[count][1]; count++) {
        strv_addf(&env, "GIT_CONFIG_KEY_%zu=%s", count, settings[count][0]);
        strv_addf(&env, "GIT_CONFIG_VALUE_%zu=%s", count, settings[count][1]);
    }
    strv_addf(&env, "GIT_CONFIG_COUNT=%zu", count);
    return env;
}

strv git_snapshot_redirect(const char *copy)
{
    char *lfs_storage = text_format("%s/lfs", copy);
    strv env = own_settings(lfs_storage);
    strv_addf(&env, "GIT_OBJECT_DIRECTORY=%s/objects", copy);
    free(lfs_storage);
    return env;
}

/* The files whose edits git does not see, since they are marked assume-unchanged or skip-worktree.
 * One of the second kind that is absent is outside a sparse checkout, and was not deleted. */
static bool list_unwatched(const git_repo *own, strv *paths, kb_error *err)
{
    size_t length = 0;
    char *entries = git_run(own, STRV("ls-files", "-v", "-z"), &length, err);
    if (!entries)
        return false;
    for (const char *entry = entries; entry < entries + length; entry += strlen(entry) + 1) {
        if (strlen(entry) < 3 || !strchr("hSs", entry[0]))
            continue;
        char *path = text_format("%s/%s", own->folder, entry + 2);
        if (entry[0] == 'h' || lstat(path, &(struct stat){0}) == 0)
            strv_add(paths, entry + 2);
        free(path);
    }
    free(entries);
    return true;
}

/* `repo` has an index of its own. */
static bool watch_again(const git_repo *repo, const strv *paths, kb_error *err)
{
    bool ok = true;
    for (const char *const *option = STRV("--no-assume-unchanged", "--no-skip-worktree"); *option;
         option++) {
        for (size_t done = 0; ok && done < paths->count;) {
            strv words = {0};
            strv_add_all(&words, STRV("update-index", *option, "--"));
            while (done < paths->count && words.count < PATHS_AT_ONCE)
                strv_add(&words, paths->items[done++]);
            ok = git_act(repo, words.items, err);
            strv_free(&words);
        }
    }
    return ok;
}

bool git_tracked_files_differ(const git_repo *own)
{
    kb_error ignored;
    strv unwatched = {0}, env = own_settings(NULL);
    char *index = text_format("%s/kbenchd-index-%s", paths_temporary(), random_uuid().text);
    strv_addf(&env, "GIT_INDEX_FILE=%s", index);
    git_repo repo = *own;
    bool ok = list_unwatched(own, &unwatched, &ignored);
    if (ok && unwatched.count) {
        repo.env = env.items;
        ok = copy_index(own, index, &ignored) && watch_again(&repo, &unwatched, &ignored);
    }
    char first[8];
    ok = ok && git_ask_line(&repo, STRV("status", "--porcelain", "--untracked-files=no"), first,
                            sizeof first, &ignored);
    unlink(index);
    free(index);
    strv_free(&env);
    strv_free(&unwatched);
    return !ok || first[0];
}

/* Gives HEAD itself where that has this tree. */
static bool commit_tree(git_repo repo, strv *env, const git_hash *tree, git_hash *commit,
                        kb_error *err)
{
    git_hash head_tree;
    char date[64], name[128] = "unknown", subject[64];
    if (!git_ask_hash(&repo, STRV("rev-parse", "HEAD^{tree}"), &head_tree, err))
        return false;
    if (text_equal(tree->text, head_tree.text))
        return git_ask_hash(&repo, STRV("rev-parse", "HEAD"), commit, err);
    if (!git_ask_line(&repo, STRV("log", "-1", "--format=%cI"), date, sizeof date, err) ||
        !git_ask_line(&repo, STRV("log", "-1", "--abbrev=12", "--format=Uncommitted changes on %h"),
                      subject, sizeof subject, err))
        return false;
    git_ask_line(&repo, STRV("config", "user.name"), name, sizeof name, &(kb_error){0});
    git_add_identity(env, name, date);
    repo.env = env->items;
    return git_ask_hash(
        &repo, STRV("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", subject, tree->text),
        commit, err);
}

static bool snapshot(const char *folder, const char *copy, int depth, git_hash *commit,
                     kb_error *err);

static bool add_submodules(const git_repo *repo, const char *copy, int depth, git_hash *tree,
                           kb_error *err)
{
    strv found = {0};
    bool ok = list_submodules(repo, tree->text, &found, err);
    for (size_t i = 0; ok && i < found.count; i += 2) {
        const char *path = found.items[i + 1];
        char *folder = text_format("%s/%s", repo->folder, path);
        git_hash commit;
        if (git_is_work_tree(folder))
            ok =
                (snapshot(folder, copy, depth + 1, &commit, err) &&
                 git_act(repo,
                         STRV("update-index", "--cacheinfo", GIT_SUBMODULE_MODE, commit.text, path),
                         err)) ||
                error_prefix(err, "%s", path);
        free(folder);
    }
    ok = ok && (found.count == 0 || git_ask_hash(repo, STRV("write-tree"), tree, err));
    strv_free(&found);
    return ok;
}

static bool snapshot(const char *folder, const char *copy, int depth, git_hash *commit,
                     kb_error *err)
{
    if (depth > MAX_SUBMODULE_DEPTH)
        return error_set(err, ERROR_INVALID, "submodules may be nested %d deep",
                         MAX_SUBMODULE_DEPTH);
    const git_repo own = git_repo_at(folder);
    char git_folder[PATH_MAX], *index = text_format("%s/index.%s", copy, random_uuid().text);
    strv env = git_snapshot_redirect(copy);
    strv_addf(&env, "GIT_INDEX_FILE=%s", index);
    git_repo repo = own;
    repo.env = env.items;
    git_hash tree;
    strv unwatched = {0};
    const bool ok =
        git_ask_line(&own, STRV("rev-parse", "--path-format=absolute", "--git-common-dir"),
                     git_folder, sizeof git_folder, err) &&
        borrow(copy, git_folder, err) && copy_index(&own, index, err) &&
        list_unwatched(&own, &unwatched, err) && watch_again(&repo, &unwatched, err) &&
        git_act(&repo, STRV("add", "--all"), err) &&
        git_ask_hash(&repo, STRV("write-tree"), &tree, err) &&
        add_submodules(&repo, copy, depth, &tree, err) &&
        commit_tree(repo, &env, &tree, commit, err);
    strv_free(&unwatched);
    strv_free(&env);
    free(index);
    return ok;
}

bool git_snapshot_take(const char *folder, const char *copy, git_hash *commit, kb_error *err)
{
    return make_repository(copy, true, commit->text, err) && snapshot(folder, copy, 0, commit, err);
}

bool git_snapshot_digest_lenders(const char *copy, hex_text *digest, kb_error *err)
{
    char *path = text_format("%s/" ALTERNATES, copy);
    char *lenders = file_read_text(path, MAX_LIST_BYTES, err);
    const bool ok = lenders != NULL;
    if (ok)
        *digest = digest_text(lenders);
    free(lenders);
    free(path);
    return ok;
}

/* Git LFS looks for its files in a repository's direct alternates only, so the lender's alternates
 * are added too. */
static bool borrow_from_lenders_of(const char *borrower, const char *lender, kb_error *err)
{
    char *path = text_format("%s/" ALTERNATES, lender);
    char *lenders = file_read_text(path, MAX_LIST_BYTES, err);
    const bool ok = lenders && append_text(borrower, ALTERNATES, lenders, err);
    free(lenders);
    free(path);
    return ok;
}

/* `original` is the same folder in the work tree. */
static bool check_out(const git_repo *repo, const char *commit, const char *folder,
                      const char *original, kb_error *err)
{
    git_repo made = *repo;
    made.folder = folder;
    char *git_folder = text_format("%s/.git", folder);
    strv found = {0};
    bool ok = make_repository(folder, false, commit, err) &&
              borrow(git_folder, repo->folder, err) &&
              borrow_from_lenders_of(git_folder, repo->folder, err) &&
              git_act(&made, STRV("checkout", "-q", "--detach", commit), err) &&
              list_submodules(&made, commit, &found, err);
    /* For builds that take their version from `git describe`. */
    if (ok)
        git_act(&made,
                STRV("fetch", "-q", "--no-auto-gc", "--no-recurse-submodules", "--", original,
                     "refs/tags/*:refs/tags/*"),
                &(kb_error){0});
    for (size_t i = 0; ok && i < found.count; i += 2) {
        const char *its_commit = found.items[i], *path = found.items[i + 1];
        char *inner = text_format("%s/%s", folder, path),
             *source = text_format("%s/%s", original, path);
        if (!git_is_work_tree(source))
            child_watch_note(&repo->watch, "the submodule %s is not checked out, and stays empty",
                             source);
        else if (git_find_commit(repo, "", its_commit, &(git_hash){{0}}))
            ok = check_out(repo, its_commit, inner, source, err);
        else
            ok = error_set(err, ERROR_NOT_FOUND,
                           "a submodule lacks its commit; fetch it: git -C %s fetch origin %s",
                           source, its_commit);
        free(source);
        free(inner);
    }
    strv_free(&found);
    free(git_folder);
    return ok;
}

bool git_snapshot_checkout(const git_repo *repo, const char *commit, const char *folder,
                           kb_error *err)
{
    return check_out(repo, commit, folder, repo->url, err);
}
