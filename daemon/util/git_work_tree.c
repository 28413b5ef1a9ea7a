#include "util/git_work_tree.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "util/file.h"
#include "util/git_history.h"
#include "util/iso_time.h"
#include "util/paths.h"
#include "util/strv.h"

#define ALTERNATES "objects/info/alternates"

enum { MAX_LIST_BYTES = 16 << 20, MAX_SUBMODULE_DEPTH = 16, PATHS_AT_ONCE = 200 };

static git_repo repo_at(const char *folder)
{
    return (git_repo){.folder = folder, .watch.interrupt_fd = -1};
}

static bool ask_hash(const git_repo *repo, const char *const *arguments, git_hash *found,
                     kb_error *err)
{
    return git_ask_line(repo, arguments, found->text, sizeof found->text, err);
}

static bool find_commit(const git_repo *repo, const char *prefix, const char *name, git_hash *found)
{
    char *peeled = text_format("%s%s^{commit}", prefix, name);
    const bool ok = ask_hash(repo, STRV("rev-parse", "-q", "--verify", "--end-of-options", peeled),
                             found, &(kb_error){0});
    free(peeled);
    return ok;
}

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
    const git_repo nowhere = repo_at("/");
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

static bool is_repository(const char *folder)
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

/* Variables with which git, in the user's repository, writes only to the copy. */
static strv redirect_to(const char *copy)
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

static bool tracked_files_differ(const git_repo *own)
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

void git_work_tree_describe(const char *folder, cJSON *origin)
{
    const git_repo own = repo_at(folder);
    kb_error ignored;
    git_commit head;
    if (!git_describe(&own, "HEAD", &head, &ignored))
        return;
    json_set_format(origin, "commit", "%s%s", head.id.text,
                    tracked_files_differ(&own) ? "-dirty" : "");
    if (head.time_ms)
        json_set_string(origin, "commit_time", iso_time_format(head.time_ms).text);
    char branch[256] = "";
    git_ask_line(&own, STRV("branch", "--show-current"), branch, sizeof branch, &ignored);
    json_set_string(origin, "branch", branch[0] ? branch : GIT_NO_BRANCH);
    cJSON *details = json_object_at(origin, "run_details");
    json_set_string(details, "subject", head.subject);
    json_set_string(details, "author", head.author);
    json_set_integer(details, "commit_depth", head.depth);
}

strv git_work_tree_untracked(const char *folder)
{
    const git_repo own = repo_at(folder);
    size_t length = 0;
    char *names = git_run(&own, STRV("ls-files", "-z", "--others", "--exclude-standard"), &length,
                          &(kb_error){0});
    strv found = {0};
    for (const char *name = names; names && name < names + length; name += strlen(name) + 1)
        strv_add(&found, name);
    free(names);
    return found;
}

/* Gives HEAD itself where that has this tree. */
static bool commit_tree(git_repo repo, strv *env, const git_hash *tree, git_hash *commit,
                        kb_error *err)
{
    git_hash head_tree;
    char date[64], name[128] = "unknown", subject[64];
    if (!ask_hash(&repo, STRV("rev-parse", "HEAD^{tree}"), &head_tree, err))
        return false;
    if (text_equal(tree->text, head_tree.text))
        return ask_hash(&repo, STRV("rev-parse", "HEAD"), commit, err);
    if (!git_ask_line(&repo, STRV("log", "-1", "--format=%cI"), date, sizeof date, err) ||
        !git_ask_line(&repo, STRV("log", "-1", "--abbrev=12", "--format=Uncommitted changes on %h"),
                      subject, sizeof subject, err))
        return false;
    git_ask_line(&repo, STRV("config", "user.name"), name, sizeof name, &(kb_error){0});
    git_add_identity(env, name, date);
    repo.env = env->items;
    return ask_hash(&repo,
                    STRV("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", subject, tree->text),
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
        if (is_repository(folder))
            ok =
                (snapshot(folder, copy, depth + 1, &commit, err) &&
                 git_act(repo,
                         STRV("update-index", "--cacheinfo", GIT_SUBMODULE_MODE, commit.text, path),
                         err)) ||
                error_prefix(err, "%s", path);
        free(folder);
    }
    ok = ok && (found.count == 0 || ask_hash(repo, STRV("write-tree"), tree, err));
    strv_free(&found);
    return ok;
}

static bool snapshot(const char *folder, const char *copy, int depth, git_hash *commit,
                     kb_error *err)
{
    if (depth > MAX_SUBMODULE_DEPTH)
        return error_set(err, ERROR_INVALID, "submodules may be nested %d deep",
                         MAX_SUBMODULE_DEPTH);
    const git_repo own = repo_at(folder);
    char git_folder[PATH_MAX], *index = text_format("%s/index.%s", copy, random_uuid().text);
    strv env = redirect_to(copy);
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
        ask_hash(&repo, STRV("write-tree"), &tree, err) &&
        add_submodules(&repo, copy, depth, &tree, err) &&
        commit_tree(repo, &env, &tree, commit, err);
    strv_free(&unwatched);
    strv_free(&env);
    free(index);
    return ok;
}

static bool fail_for_absent(const char *ref, kb_error *err)
{
    const char *name = text_starts_with(ref, "origin/") ? ref + strlen("origin/") : ref;
    char *command = !git_is_plain_ref(ref) ? text_dup("--deepen=50")
                    : !ref[strspn(ref, "0123456789abcdef")]
                        ? text_format("origin %s", ref)
                        : text_format("origin %s:refs/remotes/origin/%s", name, name);
    error_set(err, ERROR_NOT_FOUND, "the base \"%s\" is not in this clone; fetch it: git fetch %s",
              ref, command);
    free(command);
    return false;
}

/* A branch may be known as a local one and as the remote's, and either may be behind. */
typedef struct {
    git_hash items[2];
    size_t count;
} branch_tips;

static branch_tips find_tips(const git_repo *own, const char *name, bool pushed_only)
{
    branch_tips tips = {0};
    tips.count = find_commit(own, "refs/remotes/origin/", name, &tips.items[0]);
    if (!pushed_only || tips.count == 0)
        tips.count += find_commit(own, "refs/heads/", name, &tips.items[tips.count]);
    return tips;
}

static branch_tips find_default_branch(const git_repo *own, const work_tree_request *request,
                                       work_tree_pair *pair)
{
    char *name = pair->default_branch, remote_head[sizeof pair->default_branch];
    const size_t capacity = sizeof pair->default_branch;
    text_copy(name, capacity, request->default_branch ? request->default_branch : "main");
    branch_tips tips = find_tips(own, name, request->pushed_only);
    if (tips.count || request->default_branch)
        return tips;
    const bool is_known = git_ask_line(
        own, STRV("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD"),
        remote_head, sizeof remote_head, &(kb_error){0});
    const char *other = is_known && *remote_head ? remote_head : "master";
    tips = find_tips(own, other, request->pushed_only);
    if (tips.count)
        text_copy(name, capacity, other);
    return tips;
}

/* If HEAD is already merged, it is its own merge base and would always pass. So its parent becomes
 * the base, as on a service. Untracked files do not prevent that, or a stray log or report would
 * leave the commit ungated. */
static bool step_back_if_merged(const git_repo *own, work_tree_pair *pair, kb_error *err)
{
    git_hash head;
    if (!ask_hash(own, STRV("rev-parse", "HEAD"), &head, err))
        return false;
    const bool is_clean = text_equal(pair->head.text, head.text);
    if (!text_equal(pair->base.text, head.text) || (!is_clean && tracked_files_differ(own)))
        return true;
    if ((pair->base_is_parent = find_commit(own, "", "HEAD^", &pair->base)))
        return true;
    char is_shallow[8] = "";
    git_ask_line(own, STRV("rev-parse", "--is-shallow-repository"), is_shallow, sizeof is_shallow,
                 err);
    return (!is_clean && text_equal(is_shallow, "false")) ||
           error_set(err, ERROR_NOT_FOUND,
                     "no tracked file has changed, and this clone has no commit before HEAD to "
                     "compare it with; %s",
                     text_equal(is_shallow, "false")
                         ? "edit a file, then gate again"
                         : "if it is shallow, fetch that: git fetch --deepen=1");
}

/* On the default branch itself, the change to judge is all that has not been pushed. */
static branch_tips prefer_upstream(const git_repo *own, branch_tips tips)
{
    git_hash upstream;
    if (find_commit(own, "", "@{upstream}", &upstream))
        return (branch_tips){{upstream}, 1};
    tips.count = tips.count > 0; /* The first is origin's, if the clone knows that. */
    return tips;
}

static bool find_base(const git_repo *own, const work_tree_request *request, branch_tips tips,
                      work_tree_pair *pair, kb_error *err)
{
    const char *name = request->base ? request->base : pair->default_branch;
    if (request->base)
        tips.count = find_commit(own, "", name, &tips.items[0]) ||
                     find_commit(own, "refs/remotes/origin/", name, &tips.items[0]);
    else if (!request->pushed_only && text_equal(pair->branch, name))
        tips = prefer_upstream(own, tips);
    if (tips.count == 0)
        return fail_for_absent(name, err) ||
               (!request->base && error_prefix(err, "no --base was given"));
    pair->base = tips.items[0];
    if (request->base && !request->merge_base)
        return true;
    /* Given two tips, git finds the later of HEAD's merge bases with them. */
    if (!ask_hash(own,
                  STRV("merge-base", "HEAD", tips.items[0].text, tips.items[tips.count - 1].text),
                  &pair->base, err))
        return error_set(err, ERROR_NOT_FOUND,
                         "this clone lacks the commit at which HEAD left \"%s\"; fetch it with "
                         "`git fetch --unshallow`, or name a base with --base",
                         name);
    return step_back_if_merged(own, pair, err);
}

/* In a partial clone this also downloads the base's files, into the copy. */
static bool count_changes(const work_tree_request *request, work_tree_pair *pair, kb_error *err)
{
    strv env = redirect_to(request->copy);
    git_repo repo = repo_at(request->folder);
    repo.env = env.items;
    const bool ok = git_ask_line(
        &repo, STRV("diff-tree", "-r", "--shortstat", pair->base.text, pair->head.text),
        pair->changes, sizeof pair->changes, err);
    strv_free(&env);
    return ok;
}

static bool finish_copy(const char *folder, const git_hash *tip, work_tree_pair *pair,
                        kb_error *err)
{
    const git_repo copy = repo_at(folder);
    char *ref = text_format("refs/heads/%s", pair->default_branch),
         *path = text_format("%s/" ALTERNATES, folder);
    char *lenders = file_read_text(path, MAX_LIST_BYTES, err);
    const bool ok = lenders && git_act(&copy, STRV("update-ref", ref, tip->text), err);
    if (ok)
        pair->repositories = digest_text(lenders);
    free(lenders);
    free(path);
    free(ref);
    return ok;
}

bool git_work_tree_pair(const work_tree_request *request, work_tree_pair *pair, kb_error *err)
{
    const git_repo own = repo_at(request->folder);
    *pair = (work_tree_pair){0};
    if (!is_repository(request->folder))
        return error_set(err, ERROR_INVALID,
                         "%s is not the top of a git checkout; run `git init` there and commit, or "
                         "move kbench.json to the top of your repository",
                         request->folder);
    if (!ask_hash(&own, STRV("rev-parse", "--verify", "HEAD"), &pair->head, err))
        return error_prefix(err,
                            "the checkout needs a commit to compare with; commit your files first");
    git_ask_line(&own, STRV("branch", "--show-current"), pair->branch, sizeof pair->branch,
                 &(kb_error){0});
    const branch_tips tips = find_default_branch(&own, request, pair);
    return make_repository(request->copy, true, pair->head.text, err) &&
           snapshot(request->folder, request->copy, 0, &pair->head, err) &&
           find_base(&own, request, tips, pair, err) && count_changes(request, pair, err) &&
           finish_copy(request->copy, tips.count ? &tips.items[tips.count - 1] : &pair->base, pair,
                       err);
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
        if (!is_repository(source))
            child_watch_note(&repo->watch, "the submodule %s is not checked out, and stays empty",
                             source);
        else if (find_commit(repo, "", its_commit, &(git_hash){{0}}))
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

bool git_work_tree_checkout(const git_repo *repo, const char *commit, const char *folder,
                            kb_error *err)
{
    return check_out(repo, commit, folder, repo->url, err);
}

char *git_work_tree_diff(const char *copy, const work_tree_pair *pair, size_t *length,
                         kb_error *err)
{
    const git_repo repo = repo_at(copy);
    return git_run(&repo,
                   STRV("diff-tree", "-r", "-M", "--binary", "--full-index",
                        "--ignore-submodules=none", pair->base.text, pair->head.text),
                   length, err);
}
