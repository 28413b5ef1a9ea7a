#include "util/git_work_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "util/git_history.h"
#include "util/git_snapshot.h"
#include "util/iso_time.h"

void git_work_tree_describe(const char *folder, cJSON *origin)
{
    const git_repo own = git_repo_at(folder);
    kb_error ignored;
    git_commit head;
    if (!git_describe(&own, "HEAD", &head, &ignored))
        return;
    json_set_format(origin, "commit", "%s%s", head.id.text,
                    git_tracked_files_differ(&own) ? "-dirty" : "");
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
    const git_repo own = git_repo_at(folder);
    size_t length = 0;
    char *names = git_run(&own, STRV("ls-files", "-z", "--others", "--exclude-standard"), &length,
                          &(kb_error){0});
    strv found = {0};
    for (const char *name = names; names && name < names + length; name += strlen(name) + 1)
        strv_add(&found, name);
    free(names);
    return found;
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
    tips.count = git_find_commit(own, "refs/remotes/origin/", name, &tips.items[0]);
    if (!pushed_only || tips.count == 0)
        tips.count += git_find_commit(own, "refs/heads/", name, &tips.items[tips.count]);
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
    if (!git_ask_hash(own, STRV("rev-parse", "HEAD"), &head, err))
        return false;
    const bool is_clean = text_equal(pair->head.text, head.text);
    if (!text_equal(pair->base.text, head.text) || (!is_clean && git_tracked_files_differ(own)))
        return true;
    if ((pair->base_is_parent = git_find_commit(own, "", "HEAD^", &pair->base)))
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
    if (git_find_commit(own, "", "@{upstream}", &upstream))
        return (branch_tips){{upstream}, 1};
    tips.count = tips.count > 0; /* The first is origin's, if the clone knows that. */
    return tips;
}

static bool find_base(const git_repo *own, const work_tree_request *request, branch_tips tips,
                      work_tree_pair *pair, kb_error *err)
{
    const char *name = request->base ? request->base : pair->default_branch;
    if (request->base)
        tips.count = git_find_commit(own, "", name, &tips.items[0]) ||
                     git_find_commit(own, "refs/remotes/origin/", name, &tips.items[0]);
    else if (!request->pushed_only && text_equal(pair->branch, name))
        tips = prefer_upstream(own, tips);
    if (tips.count == 0)
        return fail_for_absent(name, err) ||
               (!request->base && error_prefix(err, "no --base was given"));
    pair->base = tips.items[0];
    if (request->base && !request->merge_base)
        return true;
    /* Given two tips, git finds the later of HEAD's merge bases with them. */
    if (!git_ask_hash(
            own, STRV("merge-base", "HEAD", tips.items[0].text, tips.items[tips.count - 1].text),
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
    strv env = git_snapshot_redirect(request->copy);
    git_repo repo = git_repo_at(request->folder);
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
    const git_repo copy = git_repo_at(folder);
    char *ref = text_format("refs/heads/%s", pair->default_branch);
    const bool ok = git_snapshot_digest_lenders(folder, &pair->repositories, err) &&
                    git_act(&copy, STRV("update-ref", ref, tip->text), err);
    free(ref);
    return ok;
}

bool git_work_tree_pair(const work_tree_request *request, work_tree_pair *pair, kb_error *err)
{
    const git_repo own = git_repo_at(request->folder);
    *pair = (work_tree_pair){0};
    if (!git_is_work_tree(request->folder))
        return error_set(err, ERROR_INVALID,
                         "%s is not the top of a git checkout; run `git init` there and commit, or "
                         "move kbench.json to the top of your repository",
                         request->folder);
    if (!git_ask_hash(&own, STRV("rev-parse", "--verify", "HEAD"), &pair->head, err))
        return error_prefix(err,
                            "the checkout needs a commit to compare with; commit your files first");
    git_ask_line(&own, STRV("branch", "--show-current"), pair->branch, sizeof pair->branch,
                 &(kb_error){0});
    const branch_tips tips = find_default_branch(&own, request, pair);
    return git_snapshot_take(request->folder, request->copy, &pair->head, err) &&
           find_base(&own, request, tips, pair, err) && count_changes(request, pair, err) &&
           finish_copy(request->copy, tips.count ? &tips.items[tips.count - 1] : &pair->base, pair,
                       err);
}

char *git_work_tree_diff(const char *copy, const work_tree_pair *pair, size_t *length,
                         kb_error *err)
{
    const git_repo repo = git_repo_at(copy);
    return git_run(&repo,
                   STRV("diff-tree", "-r", "-M", "--binary", "--full-index",
                        "--ignore-submodules=none", pair->base.text, pair->head.text),
                   length, err);
}
