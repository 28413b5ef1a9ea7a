#include "util/git_history.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "util/iso_time.h"
#include "util/strmap.h"

enum { MIN_HASH_LENGTH = 4 };

static bool query_hash(const git_repo *repo, const char *const *arguments, git_hash *found,
                       kb_error *err)
{
    char *output = git_ask(repo, arguments, err);
    if (!output)
        return false;
    output[strspn(output, GIT_HEX_DIGITS)] = '\0';
    text_copy(found->text, sizeof found->text, output);
    free(output);
    return true;
}

cJSON *git_branches(const git_repo *repo, kb_error *err)
{
    cJSON *lines = git_ask_list(
        repo, STRV("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"),
        '\n', err);
    if (!lines)
        return NULL;
    cJSON *branches = cJSON_CreateObject();
    for (const cJSON *line = lines->child; line; line = line->next) {
        char *space = strchr(line->valuestring, ' ');
        if (!space)
            continue;
        *space = '\0';
        cJSON_AddStringToObject(branches, space + 1, line->valuestring);
    }
    cJSON_Delete(lines);
    return branches;
}

/* A star looks through an annotated tag. */
static const char REF_FORMAT[] =
    "--format=%(if)%(*objectname)%(then)%(*objecttype) %(*objectname) %(*committerdate:unix)"
    "%(else)%(objecttype) %(objectname) %(committerdate:unix)%(end) %(refname:lstrip=1)";

/* REF_FORMAT dereferences only one level of tags. `git tag -a v1.0 v1.0-rc1` makes a tag of a
 * tag. */
static bool peel_tag(const git_repo *repo, git_hash *object, double *seconds)
{
    char *peeled = text_format("%s^{commit}", object->text);
    char *line = git_ask(repo, STRV("log", "-1", "--format=%H %ct", peeled, "--"), &(kb_error){0});
    char *rest = line;
    const char *hash = strsep(&rest, " ");
    const bool found = rest != NULL;
    if (found) {
        text_copy(object->text, sizeof object->text, hash);
        *seconds = strtod(rest, NULL);
    }
    free(line);
    free(peeled);
    return found;
}

bool git_refs_read(const git_repo *repo, git_ref_list *refs, kb_error *err)
{
    cJSON *lines =
        git_ask_list(repo, STRV("for-each-ref", REF_FORMAT, "refs/heads", "refs/tags"), '\n', err);
    if (!lines)
        return false;
    for (const cJSON *line = lines->child; line; line = line->next) {
        char *rest = line->valuestring;
        const char *type = strsep(&rest, " "), *hash = strsep(&rest, " "),
                   *seconds = strsep(&rest, " "), *kind = strsep(&rest, "/");
        if (!rest)
            continue;
        git_hash commit;
        text_copy(commit.text, sizeof commit.text, hash);
        double time_s = strtod(seconds, NULL);
        if (text_equal(type, "tag") ? !peel_tag(repo, &commit, &time_s)
                                    : !text_equal(type, "commit"))
            continue;
        const double time_ms = 1000 * time_s;
        git_ref ref = {.name = text_clean_utf8(rest, strlen(rest)),
                       .commit = commit,
                       .time_ms =
                           (int64_t)fmin(fmax(time_ms, 0), (double)iso_time_max_plausible_ms()),
                       .is_tag = text_equal(kind, "tags")};
        refs->items = alloc_grow(refs->items, refs->count, &refs->capacity, sizeof ref);
        refs->items[refs->count++] = ref;
    }
    cJSON_Delete(lines);
    return true;
}

void git_refs_free(git_ref_list *refs)
{
    for (size_t i = 0; i < refs->count; i++)
        free(refs->items[i].name);
    free(refs->items);
}

bool git_refs_mark_merged(const git_repo *repo, git_ref_list *refs, const char *tip, kb_error *err)
{
    cJSON *names = git_ask_list(
        repo, STRV("for-each-ref", "--format=%(refname:lstrip=2)", "--merged", tip, "refs/tags"),
        '\n', err);
    if (!names)
        return false;
    strmap merged = {0};
    for (const cJSON *name = names->child; name; name = name->next)
        strmap_put(&merged, text_dup(name->valuestring), 0);
    for (git_ref *ref = refs->items; ref < refs->items + refs->count; ref++)
        ref->is_merged = ref->is_tag && strmap_get(&merged, ref->name) != STRMAP_NONE;
    strmap_free(&merged);
    cJSON_Delete(names);
    return true;
}

/* In git's own order, but among branches and tags alone. `show-ref --verify` takes a name as it
 * stands, where rev-parse would interpret it. */
static bool find_named(const git_repo *repo, const char *name, git_hash *found)
{
    bool ok = false;
    for (const char *const *prefix = STRV("", "refs/", "refs/tags/", "refs/heads/"); !ok && *prefix;
         prefix++) {
        char *full = text_format("%s%s", *prefix, name);
        ok = (text_starts_with(full, "refs/tags/") || text_starts_with(full, "refs/heads/")) &&
             query_hash(repo, STRV("show-ref", "--verify", "--hash", full), found, &(kb_error){0});
        free(full);
    }
    return ok;
}

bool git_resolve(const git_repo *repo, const char *ref, git_hash *found, kb_error *err)
{
    git_hash object = {{0}};
    /* As in git. Otherwise a branch named like a commit would be measured in its place. */
    const bool is_named =
        git_is_plain_ref(ref) && !git_is_whole_hash(ref) && find_named(repo, ref, &object);
    if (!is_named && strlen(ref) >= MIN_HASH_LENGTH && strlen(ref) < sizeof object.text &&
        !ref[strspn(ref, GIT_HEX_DIGITS)])
        text_copy(object.text, sizeof object.text, ref);
    char *peeled = text_format("%s^{commit}", object.text);
    const bool ok =
        object.text[0] && query_hash(repo, STRV("rev-parse", "--verify", peeled), found, err);
    free(peeled);
    return ok ||
           error_set(err, ERROR_NOT_FOUND,
                     "\"%s\" is not a branch or tag of the repository, or a unique commit on one",
                     ref);
}

static bool place_in_history(const git_repo *repo, git_commit *commit, kb_error *err)
{
    /* One commit dated far ahead must not drag all its descendants there. */
    const int64_t latest_ms = iso_time_max_plausible_ms();
    char *times =
        git_ask(repo, STRV("log", "--first-parent", "--format=%ct", commit->id.text, "--"), err);
    if (!times)
        return false;
    char *rest = NULL;
    for (char *line = strtok_r(times, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const double time_ms = 1000 * strtod(line, NULL);
        if (time_ms > (double)commit->history_time_ms && time_ms <= (double)latest_ms)
            commit->history_time_ms = (int64_t)time_ms;
        if (commit->depth++ == 0 && time_ms <= (double)latest_ms)
            commit->time_ms = (int64_t)time_ms;
    }
    free(times);
    return true;
}

bool git_describe(const git_repo *repo, const char *commit, git_commit *described, kb_error *err)
{
    cJSON *lines = git_ask_list(
        repo, STRV("log", "-1", "--encoding=UTF-8", "--format=%H%n%an%n%s", commit, "--"), '\n',
        err);
    if (!lines)
        return false;
    *described = (git_commit){0};
    const struct {
        char *text;
        size_t capacity;
    } fields[] = {{described->id.text, sizeof described->id.text},
                  {described->author, sizeof described->author},
                  {described->subject, sizeof described->subject}};
    const cJSON *line = lines->child;
    for (size_t i = 0; line && i < COUNT_OF(fields); i++, line = line->next)
        text_copy(fields[i].text, fields[i].capacity, line->valuestring);
    cJSON_Delete(lines);
    return place_in_history(repo, described, err);
}

bool git_is_ancestor(const git_repo *repo, const char *commit, const char *of_commit)
{
    return query_hash(repo, STRV("merge-base", "--is-ancestor", commit, of_commit),
                      &(git_hash){{0}}, &(kb_error){0});
}

bool git_merge_base(const git_repo *repo, const char *commit, const char *other_commit,
                    git_hash *found, kb_error *err)
{
    return query_hash(repo, STRV("merge-base", commit, other_commit), found, err) ||
           error_prefix(err, "%.12s and %.12s have no merge base", commit, other_commit);
}

bool git_first_parent(const git_repo *repo, const char *commit, git_hash *found, kb_error *err)
{
    char *parent = text_format("%s^", commit);
    const bool ok = query_hash(repo, STRV("rev-parse", "--verify", parent), found, err);
    free(parent);
    return ok || error_set(err, ERROR_NOT_FOUND, "%.12s has no parent to be compared with", commit);
}

cJSON *git_commits_between(const git_repo *repo, const char *after, const char *up_to,
                           kb_error *err)
{
    return git_ask_list(
        repo, STRV("rev-list", "--first-parent", "--reverse", up_to, "--not", after, "--"), '\n',
        err);
}

cJSON *git_last_commits(const git_repo *repo, const char *tip, int count, kb_error *err)
{
    char limit[32];
    snprintf(limit, sizeof limit, "--max-count=%d", count);
    return git_ask_list(repo, STRV("rev-list", "--first-parent", limit, tip, "--"), '\n', err);
}

/* `tip_words` come before --ignore-missing, so that a tip that git cannot read is an error. */
static cJSON *list_against(const git_repo *repo, const char *const *tip_words,
                           const cJSON *former_tips, kb_error *err)
{
    strv arguments = {0};
    strv_add(&arguments, "rev-list");
    strv_add_all(&arguments, tip_words);
    strv_add_all(&arguments, STRV("--not", "--ignore-missing"));
    strv_add_json(&arguments, former_tips);
    strv_add(&arguments, "--");
    cJSON *commits = git_ask_list(repo, arguments.items, '\n', err);
    strv_free(&arguments);
    return commits;
}

cJSON *git_commits_lost(const git_repo *repo, const cJSON *former_tips, const char *tip,
                        kb_error *err)
{
    return list_against(repo, STRV("--not", tip), former_tips, err);
}

cJSON *git_commits_gained(const git_repo *repo, const cJSON *former_tips, const char *tip,
                          kb_error *err)
{
    return list_against(repo, STRV(tip), former_tips, err);
}

cJSON *git_changed_paths(const git_repo *repo, const char *commit, const char *other_commit,
                         kb_error *err)
{
    return git_ask_list(
        repo,
        STRV("diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, other_commit, "--"),
        '\0', err);
}

cJSON *git_paths(const git_repo *repo, const char *commit, kb_error *err)
{
    return git_ask_list(repo, STRV("ls-tree", "-r", "-z", "--name-only", commit), '\0', err);
}

cJSON *git_work_tree_paths(const git_repo *repo, kb_error *err)
{
    return git_ask_list(repo, STRV("ls-files", "-z", "--cached", "--others", "--exclude-standard"),
                        '\0', err);
}

cJSON *git_branches_containing(const git_repo *repo, const char *commit, kb_error *err)
{
    return git_ask_list(
        repo,
        STRV("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads"),
        '\n', err);
}

bool git_has_path(const git_repo *repo, const char *commit, const char *path, bool *found,
                  kb_error *err)
{
    char *entry = git_ask(repo, STRV("ls-tree", commit, "--", path), err);
    const bool ok = entry != NULL;
    *found = ok && *entry;
    free(entry);
    return ok;
}

bool git_ever_had_path(const git_repo *repo, const char *commit, const char *path)
{
    git_hash last_change = {{0}};
    query_hash(repo, STRV("rev-list", "-1", commit, "--", path), &last_change, &(kb_error){0});
    return last_change.text[0];
}

char *git_read_file(const git_repo *repo, const char *commit, const char *path, size_t *length,
                    kb_error *err)
{
    char *name = text_format("%s:%s", commit, path);
    char *bytes = git_run_in(repo, repo->folder, STRV("cat-file", "blob", name), GIT_QUERY_LIMITS,
                             length, err);
    free(name);
    return bytes;
}
