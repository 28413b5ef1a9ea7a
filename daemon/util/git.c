#include "util/git.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "util/digest.h"
#include "util/iso_time.h"
#include "util/strmap.h"
#include "util/strv.h"

enum { MIN_HASH_LENGTH = 4, SHA1_LENGTH = 40, SHA256_LENGTH = 64, MAX_REF_BYTES = 255 };
enum { WORK_TIMEOUT_S = 1800, QUERY_TIMEOUT_S = 300, PROGRESS_LOG_PERIOD_S = 10 };

#define FOREIGN_REFS "refs/foreign"
#define HEX_DIGITS "0123456789abcdefABCDEF"

/* What git needs to reach a server, and no build or benchmark gets. */
static const char *const transport_variables[] = {
    "SSH_AUTH_SOCK",     "GIT_SSH",        "GIT_SSH_COMMAND", "GIT_ASKPASS",
    "GIT_CONFIG_GLOBAL", "GIT_SSL_CAINFO", "SSL_CERT_FILE",   "http_proxy",
    "https_proxy",       "HTTPS_PROXY",    "no_proxy",        "NO_PROXY",
};

typedef struct {
    int timeout_s, max_silence_s;
    bool is_logged;
} git_limits;

static const git_limits query_limits = {.timeout_s = QUERY_TIMEOUT_S};
static const git_limits work_limits = {.timeout_s = WORK_TIMEOUT_S, .is_logged = true};

/* For a command that talks to the server. With --progress, git prints as long as data arrives. */
static git_limits transfer_limits(const git_repo *repo)
{
    return (git_limits){WORK_TIMEOUT_S, repo->stall_s ? repo->stall_s : GIT_STALL_S, true};
}

/* Gives what it printed, which the caller frees; or NULL. */
static char *run_git(const git_repo *repo, const char *folder, const char *const *arguments,
                     git_limits limits, size_t *length, kb_error *err)
{
    strv argv = {0}, env = {0};
    if (repo->max_memory_mib) {
        strv_add_all(&argv, STRV("sh", "-c"));
        strv_addf(&argv, "ulimit -d %d && exec \"$0\" \"$@\"", repo->max_memory_mib << 10);
    }
    /* A commit that a forced push has dropped may still be the base of a comparison. */
    strv_add_all(&argv, STRV("git", "-c", "gc.pruneExpire=never", "-c", "gc.autoDetach=false", "-c",
                             "log.showSignature=false", "-c", "core.hooksPath=/dev/null"));
    /* Only a repository on this machine may name others on it as submodules. */
    if (repo->url && (repo->url[0] == '/' || text_starts_with(repo->url, "file://")))
        strv_add_all(&argv, STRV("-c", "protocol.file.allow=always"));
    /* Unless the filter is required, git silently checks out LFS pointers in place of the files. */
    if (repo->url)
        strv_add_all(&argv, STRV("-c", "filter.lfs.process=git-lfs filter-process", "-c",
                                 "filter.lfs.required=true"));
    /* Git reports no progress for a fetch of few objects, however large, if it unpacks them. */
    strv_add_all(&argv, STRV("-c", "fetch.unpackLimit=1"));
    strv_add_all(&argv, arguments);
    strv_add_all(&env, STRV("GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C"));
    for (size_t i = 0; i < COUNT_OF(transport_variables); i++) {
        const char *value = getenv(transport_variables[i]);
        if (value)
            strv_addf(&env, "%s=%s", transport_variables[i], value);
    }
    strv_add_all(&env, repo->env);
    child_watch watch = repo->watch;
    if (!limits.is_logged)
        watch.log = NULL;
    char *name = text_format("git %s", arguments[0]);
    text_buffer output = {0};
    const child_options options = {.argv = argv.items,
                                   .spares_daemons = true,
                                   .env = env.items,
                                   .directory = folder,
                                   .max_silence_s = limits.max_silence_s};
    const bool ok = child_run(name, &options, limits.timeout_s, &watch, &output, err).outcome ==
                    CHILD_SUCCEEDED;
    free(name);
    strv_free(&argv);
    strv_free(&env);
    if (length)
        *length = output.length;
    if (ok)
        return text_take(&output);
    free(output.data);
    return NULL;
}

char *git_run(const git_repo *repo, const char *const *arguments, size_t *length, kb_error *err)
{
    return run_git(repo, repo->folder, arguments, work_limits, length, err);
}

bool git_act(const git_repo *repo, const char *const *arguments, kb_error *err)
{
    char *output = git_run(repo, arguments, NULL, err);
    const bool ok = output != NULL;
    free(output);
    return ok;
}

bool git_ask_line(const git_repo *repo, const char *const *arguments, char *line, size_t capacity,
                  kb_error *err)
{
    char *output = git_run(repo, arguments, NULL, err);
    if (!output)
        return false;
    output[strcspn(output, "\n")] = '\0';
    text_copy(line, capacity, output + strspn(output, " "));
    free(output);
    return true;
}

void git_add_identity(strv *env, const char *name, const char *date)
{
    for (const char *const *role = STRV("AUTHOR", "COMMITTER"); *role; role++) {
        strv_addf(env, "GIT_%s_NAME=%s", *role, name);
        strv_addf(env, "GIT_%s_EMAIL=", *role);
        strv_addf(env, "GIT_%s_DATE=%s", *role, date);
    }
}

static char *ask(const git_repo *repo, const char *const *arguments, kb_error *err)
{
    return run_git(repo, repo->folder, arguments, query_limits, NULL, err);
}

static bool act_within(const git_repo *repo, const char *folder, const char *const *arguments,
                       git_limits limits, kb_error *err)
{
    char *output = run_git(repo, folder, arguments, limits, NULL, err);
    const bool ok = output != NULL;
    free(output);
    return ok;
}

static bool act(const git_repo *repo, const char *folder, const char *const *arguments,
                kb_error *err)
{
    return act_within(repo, folder, arguments, work_limits, err);
}

/* The records that git printed, each ended by `separator`. */
static cJSON *ask_list(const git_repo *repo, const char *const *arguments, char separator,
                       kb_error *err)
{
    size_t length = 0;
    char *output = run_git(repo, repo->folder, arguments, query_limits, &length, err);
    if (!output)
        return NULL;
    cJSON *list = cJSON_CreateArray();
    for (char *at = output, *end; at < output + length; at = end + 1) {
        end = strchrnul(at, separator);
        *end = '\0';
        json_append_string(list, at);
    }
    free(output);
    return list;
}

static bool ask_hash(const git_repo *repo, const char *const *arguments, git_hash *found,
                     kb_error *err)
{
    char *output = ask(repo, arguments, err);
    if (!output)
        return false;
    output[strspn(output, HEX_DIGITS)] = '\0';
    text_copy(found->text, sizeof found->text, output);
    free(output);
    return true;
}

bool git_is_plain_ref(const char *ref)
{
    for (const char *at = ref; *at; at++) {
        if ((unsigned char)*at <= ' ' || strchr("~^:?*[\\\x7f", *at))
            return false;
    }
    return *ref && *ref != '-' && strlen(ref) <= MAX_REF_BYTES && !strstr(ref, "..") &&
           !strstr(ref, "@{");
}

typedef struct {
    const child_watch *watch;
    int64_t next_progress_ns;
    bool is_shallow;
} transfer_log;

/* Passes on git's complaints, and one of its many lines of progress now and then. */
static void filter_progress(void *context, const char *line)
{
    transfer_log *log = context;
    /* Git leaves such a branch out with this warning, and exits with 0. */
    log->is_shallow |= strstr(line, "shallow roots are not allowed") != NULL;
    const int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= log->next_progress_ns)
        log->next_progress_ns = now_ns + PROGRESS_LOG_PERIOD_S * INT64_C(1000000000);
    else if (!strstr(line, "warning:") && !strstr(line, "error:") && !strstr(line, "fatal:"))
        return;
    child_watch_note(log->watch, "%s", line);
}

static bool transfer(const git_repo *repo, const char *folder, const char *const *arguments,
                     git_limits limits, kb_error *err)
{
    transfer_log log = {&repo->watch,
                        clock_monotonic_ns() + PROGRESS_LOG_PERIOD_S * INT64_C(1000000000), false};
    git_repo filtered = *repo;
    filtered.watch.log = filter_progress;
    filtered.watch.log_context = &log;
    const bool ok = act_within(&filtered, folder, arguments, limits, err);
    /* With part of the history missing, merge bases and places in a trend would be wrong. */
    return log.is_shallow ? error_set(err, ERROR_UNAVAILABLE,
                                      "the repository is a shallow clone, and its whole history is "
                                      "needed: run `git fetch --unshallow` in it")
                          : ok;
}

static bool fetch(const git_repo *repo, const char *option, const char *const *refspecs,
                  kb_error *err)
{
    strv arguments = {0};
    strv_add_all(&arguments, STRV("fetch", "--progress", "--no-auto-gc", "--no-recurse-submodules",
                                  option, "--", repo->url));
    strv_add_all(&arguments, refspecs);
    const bool ok = transfer(repo, repo->folder, arguments.items, transfer_limits(repo), err);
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
    char *first = exists ? ask(repo, STRV("for-each-ref", "--count=1"), err) : text_dup("");
    const bool ok = first != NULL;
    *found = ok && *first;
    free(first);
    return ok;
}

/* A copy can fetch only from a repository with the same hash function. */
static bool make_copy(const git_repo *repo, kb_error *err)
{
    char *refs = run_git(repo, NULL, STRV("ls-remote", "--heads", "--tags", "--", repo->url),
                         transfer_limits(repo), NULL, err);
    if (!refs)
        return error_prefix(err, "git fetch");
    const bool is_sha256 = strspn(refs, HEX_DIGITS) == SHA256_LENGTH;
    free(refs);
    nftw(repo->folder, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
    return act(repo, NULL,
               STRV("init", "-q", "--bare",
                    is_sha256 ? "--object-format=sha256" : "--object-format=sha1", "--",
                    repo->folder),
               err);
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
    act(repo, repo->folder, STRV("gc", "--auto", "--quiet"), &(kb_error){0});
    return true;
}

bool git_fetch_foreign(const git_repo *repo, const char *ref, kb_error *err)
{
    if (!git_is_plain_ref(ref) || !text_starts_with(ref, "refs/"))
        return error_set(err, ERROR_INVALID, "\"%s\" is not the full name of a ref", ref);
    /* A name of its own each time, so that a commit stays foreign after a forced push drops it. */
    char *refspec = text_format("%s:" FOREIGN_REFS "/%s", ref, random_uuid().text);
    const bool ok = fetch(repo, "--no-tags", STRV(refspec), err);
    free(refspec);
    return ok;
}

bool git_check_not_foreign(const git_repo *repo, const char *commit, kb_error *err)
{
    /* Sorted by name backwards, branches and tags come before the foreign refs. */
    char *holder = ask(repo,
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

cJSON *git_branches(const git_repo *repo, kb_error *err)
{
    cJSON *lines = ask_list(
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
    char *line = ask(repo, STRV("log", "-1", "--format=%H %ct", peeled, "--"), &(kb_error){0});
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
        ask_list(repo, STRV("for-each-ref", REF_FORMAT, "refs/heads", "refs/tags"), '\n', err);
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
    cJSON *names = ask_list(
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

char *git_remote_head(const git_repo *repo)
{
    static const char prefix[] = "ref: refs/heads/";
    char *output =
        run_git(repo, repo->folder, STRV("ls-remote", "--symref", "--", repo->url, "HEAD"),
                transfer_limits(repo), NULL, &(kb_error){0});
    char *branch = NULL;
    if (output && text_starts_with(output, prefix)) {
        output[strcspn(output, "\t\n")] = '\0';
        branch = text_dup(output + strlen(prefix));
    }
    free(output);
    return branch;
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
             ask_hash(repo, STRV("show-ref", "--verify", "--hash", full), found, &(kb_error){0});
        free(full);
    }
    return ok;
}

const char *git_branch_name(const char *ref)
{
    for (const char *const *prefix = STRV("refs/heads/", "heads/"); *prefix; prefix++) {
        if (text_starts_with(ref, *prefix))
            return ref + strlen(*prefix);
    }
    return ref;
}

bool git_is_whole_hash(const char *ref)
{
    const size_t digits = strspn(ref, "0123456789abcdef");
    return !ref[digits] && (digits == SHA1_LENGTH || digits == SHA256_LENGTH);
}

bool git_resolve(const git_repo *repo, const char *ref, git_hash *found, kb_error *err)
{
    git_hash object = {{0}};
    /* As in git. Otherwise a branch named like a commit would be measured in its place. */
    const bool is_named =
        git_is_plain_ref(ref) && !git_is_whole_hash(ref) && find_named(repo, ref, &object);
    if (!is_named && strlen(ref) >= MIN_HASH_LENGTH && strlen(ref) < sizeof object.text &&
        !ref[strspn(ref, HEX_DIGITS)])
        text_copy(object.text, sizeof object.text, ref);
    char *peeled = text_format("%s^{commit}", object.text);
    const bool ok =
        object.text[0] && ask_hash(repo, STRV("rev-parse", "--verify", peeled), found, err);
    free(peeled);
    return ok ||
           error_set(err, ERROR_NOT_FOUND,
                     "\"%s\" is no branch or tag of the repository, nor one commit of theirs", ref);
}

static bool place_in_history(const git_repo *repo, git_commit *commit, kb_error *err)
{
    /* One commit dated far ahead must not drag all its descendants there. */
    const int64_t latest_ms = iso_time_max_plausible_ms();
    char *times =
        ask(repo, STRV("log", "--first-parent", "--format=%ct", commit->id.text, "--"), err);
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
    cJSON *lines =
        ask_list(repo, STRV("log", "-1", "--encoding=UTF-8", "--format=%H%n%an%n%s", commit, "--"),
                 '\n', err);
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
    return ask_hash(repo, STRV("merge-base", "--is-ancestor", commit, of_commit), &(git_hash){{0}},
                    &(kb_error){0});
}

bool git_merge_base(const git_repo *repo, const char *commit, const char *other_commit,
                    git_hash *found, kb_error *err)
{
    return ask_hash(repo, STRV("merge-base", commit, other_commit), found, err) ||
           error_prefix(err, "%.12s and %.12s have no merge base", commit, other_commit);
}

bool git_first_parent(const git_repo *repo, const char *commit, git_hash *found, kb_error *err)
{
    char *parent = text_format("%s^", commit);
    const bool ok = ask_hash(repo, STRV("rev-parse", "--verify", parent), found, err);
    free(parent);
    return ok || error_set(err, ERROR_NOT_FOUND, "%.12s has no parent to be compared with", commit);
}

cJSON *git_commits_between(const git_repo *repo, const char *after, const char *up_to,
                           kb_error *err)
{
    return ask_list(repo,
                    STRV("rev-list", "--first-parent", "--reverse", up_to, "--not", after, "--"),
                    '\n', err);
}

cJSON *git_last_commits(const git_repo *repo, const char *tip, int count, kb_error *err)
{
    char limit[32];
    snprintf(limit, sizeof limit, "--max-count=%d", count);
    return ask_list(repo, STRV("rev-list", "--first-parent", limit, tip, "--"), '\n', err);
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
    cJSON *commits = ask_list(repo, arguments.items, '\n', err);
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
    return ask_list(
        repo,
        STRV("diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, other_commit, "--"),
        '\0', err);
}

cJSON *git_paths(const git_repo *repo, const char *commit, kb_error *err)
{
    return ask_list(repo, STRV("ls-tree", "-r", "-z", "--name-only", commit), '\0', err);
}

cJSON *git_work_tree_paths(const git_repo *repo, kb_error *err)
{
    return ask_list(repo, STRV("ls-files", "-z", "--cached", "--others", "--exclude-standard"),
                    '\0', err);
}

cJSON *git_branches_containing(const git_repo *repo, const char *commit, kb_error *err)
{
    return ask_list(
        repo,
        STRV("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads"),
        '\n', err);
}

/* Git is silent while it writes a submodule's files, so a stall takes longer to tell. */
static bool update_submodules(const git_repo *repo, const char *folder, kb_error *err)
{
    return transfer(repo, folder,
                    STRV("submodule", "update", "--init", "--recursive", "--progress"),
                    (git_limits){WORK_TIMEOUT_S, QUERY_TIMEOUT_S, true}, err);
}

bool git_checkout(const git_repo *repo, const char *commit, const char *folder, kb_error *err)
{
    char *modules = text_format("%s/.gitmodules", folder);
    /* A submodule's relative URL starts from `origin`. */
    const bool ok = act(repo, NULL,
                        STRV("clone", "-q", "--shared", "--no-checkout", "--origin=origin", "--",
                             repo->folder, folder),
                        err) &&
                    act(repo, folder, STRV("config", "--", "remote.origin.url", repo->url), err) &&
                    act(repo, folder, STRV("checkout", "-q", "--detach", commit), err) &&
                    (access(modules, F_OK) != 0 || update_submodules(repo, folder, err));
    free(modules);
    if (!ok && strstr(err->message, "git-lfs"))
        error_prefix(err, "the commit has files in Git LFS, which needs git-lfs on this machine");
    return ok;
}

bool git_has_path(const git_repo *repo, const char *commit, const char *path, bool *found,
                  kb_error *err)
{
    char *entry = ask(repo, STRV("ls-tree", commit, "--", path), err);
    const bool ok = entry != NULL;
    *found = ok && *entry;
    free(entry);
    return ok;
}

bool git_ever_had_path(const git_repo *repo, const char *commit, const char *path)
{
    git_hash last_change = {{0}};
    ask_hash(repo, STRV("rev-list", "-1", commit, "--", path), &last_change, &(kb_error){0});
    return last_change.text[0];
}

char *git_read_file(const git_repo *repo, const char *commit, const char *path, size_t *length,
                    kb_error *err)
{
    char *name = text_format("%s:%s", commit, path);
    char *bytes =
        run_git(repo, repo->folder, STRV("cat-file", "blob", name), query_limits, length, err);
    free(name);
    return bytes;
}

bool git_check_paths(const git_repo *repo, const char *commit, const char *const *paths,
                     kb_error *err)
{
    strv arguments = {0};
    strv_add_all(&arguments, STRV("ls-files", "--error-unmatch", "--with-tree", commit, "--"));
    strv_add_all(&arguments, paths);
    const bool ok = !paths || act_within(repo, repo->folder, arguments.items, query_limits, err);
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
    cJSON *missing = ask_list(repo, diff.items, '\0', err);
    strv_add_all(&restore, STRV("restore", "--source", commit, "--"));
    const cJSON *file;
    cJSON_ArrayForEach (file, missing)
        strv_addf(&restore, ":(literal)%s", file->valuestring);
    const bool ok = missing && (!missing->child || act(repo, repo->folder, restore.items, err));
    cJSON_Delete(missing);
    strv_free(&restore);
    strv_free(&diff);
    return ok;
}
