#include "util/git.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { SHA1_LENGTH = 40, SHA256_LENGTH = 64, MAX_REF_BYTES = 255, PROGRESS_LOG_PERIOD_S = 10 };

/* What git needs to reach a server, and no build or benchmark gets. */
static const char *const transport_variables[] = {
    "SSH_AUTH_SOCK",     "GIT_SSH",        "GIT_SSH_COMMAND", "GIT_ASKPASS",
    "GIT_CONFIG_GLOBAL", "GIT_SSL_CAINFO", "SSL_CERT_FILE",   "http_proxy",
    "https_proxy",       "HTTPS_PROXY",    "no_proxy",        "NO_PROXY",
};

char *git_run_in(const git_repo *repo, const char *folder, const char *const *arguments,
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
    return git_run_in(repo, repo->folder, arguments, GIT_WORK_LIMITS, length, err);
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

char *git_ask(const git_repo *repo, const char *const *arguments, kb_error *err)
{
    return git_run_in(repo, repo->folder, arguments, GIT_QUERY_LIMITS, NULL, err);
}

bool git_act_in(const git_repo *repo, const char *folder, const char *const *arguments,
                git_limits limits, kb_error *err)
{
    char *output = git_run_in(repo, folder, arguments, limits, NULL, err);
    const bool ok = output != NULL;
    free(output);
    return ok;
}

bool git_act(const git_repo *repo, const char *const *arguments, kb_error *err)
{
    return git_act_in(repo, repo->folder, arguments, GIT_WORK_LIMITS, err);
}

cJSON *git_ask_list(const git_repo *repo, const char *const *arguments, char separator,
                    kb_error *err)
{
    size_t length = 0;
    char *output = git_run_in(repo, repo->folder, arguments, GIT_QUERY_LIMITS, &length, err);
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

bool git_transfer(const git_repo *repo, const char *folder, const char *const *arguments,
                  git_limits limits, kb_error *err)
{
    transfer_log log = {&repo->watch,
                        clock_monotonic_ns() + PROGRESS_LOG_PERIOD_S * INT64_C(1000000000), false};
    git_repo filtered = *repo;
    filtered.watch.log = filter_progress;
    filtered.watch.log_context = &log;
    const bool ok = git_act_in(&filtered, folder, arguments, limits, err);
    /* With part of the history missing, merge bases and places in a trend would be wrong. */
    return log.is_shallow ? error_set(err, ERROR_UNAVAILABLE,
                                      "the repository is a shallow clone, and its whole history is "
                                      "needed: run `git fetch --unshallow` in it")
                          : ok;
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

git_repo git_repo_at(const char *folder)
{
    return (git_repo){.folder = folder, .watch.interrupt_fd = -1};
}

bool git_ask_hash(const git_repo *repo, const char *const *arguments, git_hash *found,
                  kb_error *err)
{
    return git_ask_line(repo, arguments, found->text, sizeof found->text, err);
}

bool git_find_commit(const git_repo *repo, const char *prefix, const char *name, git_hash *found)
{
    char *peeled = text_format("%s%s^{commit}", prefix, name);
    const bool ok =
        git_ask_hash(repo, STRV("rev-parse", "-q", "--verify", "--end-of-options", peeled), found,
                     &(kb_error){0});
    free(peeled);
    return ok;
}
