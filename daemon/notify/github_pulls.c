/* Reads a repository's open pull requests and new comments, and decides which commits may run. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "notify/github.h"
#include "notify/github_api.h"
#include "util/child.h"
#include "util/iso_time.h"
#include "util/log.h"
#include "util/strv.h"

#define COMMAND "/kbench run"
#define STALE_MS (7 * INT64_C(86400000))

typedef struct {
    destination *to;
    const cJSON *listed; /* as GitHub has it */
    store_pull known;
} pull_request;

static int64_t time_of(const cJSON *item, const char *key)
{
    int64_t time_ms = 0;
    if (json_string(item, key))
        iso_time_parse(json_string(item, key), &time_ms, &(kb_error){0});
    return time_ms;
}

/* A pull request whose repository was deleted names none, and counts as a fork. */
static bool is_fork(const pull_request *pull)
{
    const int64_t source = json_integer(pull->listed, "head.repo.id", 0);
    return source == 0 || source != json_integer(pull->listed, "base.repo.id", 0);
}

/* Only a service that runs as root can have a `user`, so a `user` of root would isolate nothing. */
static bool may_ever_run(const pull_request *pull)
{
    const char *user = pull->to->project->user;
    child_account account;
    return !is_fork(pull) ||
           (user && child_find_user(user, &account, &(kb_error){0}) && account.uid != 0);
}

static bool explain_not_running(pull_request *pull, const char *preamble, kb_error *err)
{
    const destination *to = pull->to;
    store_pull *known = &pull->known;
    store_tx *tx = store_write(to->svc->db);
    known->handled = true;
    if (!may_ever_run(pull)) {
        github_queue_status(tx, to, known, "error", "a fork's code is not run here");
        github_queue_comment(tx, to, known,
                             "%s comes from a fork, and this service runs a fork's code only where "
                             "the project has a `user` of its own.",
                             known->head);
    } else {
        github_queue_status(tx, to, known, "pending", "waiting for " COMMAND);
        github_queue_comment(tx, to, known,
                             "%sTo measure this commit, someone with write access who has read it "
                             "comments:\n\n```\n" COMMAND " %s\n```",
                             preamble, known->head);
    }
    return github_save(pull->to, known, tx, err);
}

static bool load(pull_request *pull, kb_error *err)
{
    store_tx *tx = store_read(pull->to->svc->db);
    pull->known =
        store_pull_get(tx, pull->to->project->name, json_integer(pull->listed, "number", 0), "");
    return store_end(tx, err);
}

/* Drafts are not gated until they are ready. Nor are pull requests that were already stale at our
 * first poll. */
static bool follow_pull(pull_request *pull, int64_t now_ms, kb_error *err)
{
    const char *head = json_string(pull->listed, "head.sha");
    const char *base = json_string(pull->listed, "base.ref");
    store_pull *known = &pull->known;
    if (!github_is_full_hash(head) || !base)
        return true;
    if (!load(pull, err))
        return false;
    if (!text_equal(known->head, head) || !text_equal(known->base, base)) {
        github_cancel_run(pull->to, known->run, "a newer push to the pull request");
        store_tx *tx = store_write(pull->to->svc->db);
        if (known->run && !known->reported[0])
            github_queue_status(tx, pull->to, known, "error", "replaced before it was measured");
        text_copy(known->head, sizeof known->head, head);
        text_copy(known->base, sizeof known->base, base);
        known->seen_time_ms = now_ms;
        known->handled = false;
        known->run = 0;
        if (!github_save(pull->to, known, tx, err))
            return false;
    }
    if (known->handled || json_bool(pull->listed, "draft", false) ||
        now_ms - time_of(pull->listed, "updated_at") > STALE_MS)
        return true;
    return is_fork(pull) ? explain_not_running(pull, "", err)
                         : github_start_gate(pull->to, known, NULL, err);
}

static bool is_open(const void *pulls, const store_pull *pull)
{
    return pull->queue_branch[0] || github_find_pull(pulls, pull->number);
}

/* What follows the command on the comment's first line, or NULL where it is no command. An edited
 * comment never counts, since somebody else may have edited it. */
static char *command_argument(const cJSON *comment)
{
    const char *body = json_string(comment, "body");
    body = body ? body + strspn(body, " \t\r\n") : "";
    if (!text_starts_with(body, COMMAND) || !strchr(" \t\r\n", body[strlen(COMMAND)]) ||
        time_of(comment, "created_at") != time_of(comment, "updated_at"))
        return NULL;
    const char *rest = body + strlen(COMMAND) + strspn(body + strlen(COMMAND), " \t");
    return text_format("%.*s", (int)strcspn(rest, " \t\r\n"), rest);
}

static bool may_write(destination *to, const char *login, bool *allowed, send_error *failure)
{
    char *escaped = transfer_escape(login);
    github_reply reply;
    const bool known = github_call(to, "GET", text_format("collaborators/%s/permission", escaped),
                                   NULL, &reply, failure);
    const char *permission = json_string(reply.body, "permission");
    *allowed = text_equal(permission, "write") || text_equal(permission, "admin");
    cJSON_Delete(reply.body);
    free(escaped);
    return known || reply.status == 404;
}

/* The commit must be the one that the commenter saw: named in full, since a prefix can be forged,
 * or else known to have been the head since before the comment. */
static bool obey(pull_request *pull, const cJSON *comment, const char *argument,
                 send_error *failure)
{
    const char *login = json_string(comment, "user.login");
    bool allowed = false;
    if (login && !may_write(pull->to, login, &allowed, failure))
        return false;
    if (!allowed) {
        log_info("%s: ignored " COMMAND " from somebody without write access", pull->to->name);
        return true;
    }
    if (!load(pull, &failure->error))
        return false;
    const bool seen = *argument ? text_equal(argument, pull->known.head)
                                : pull->known.seen_time_ms < time_of(comment, "created_at");
    if (!pull->known.head[0])
        return true;
    if (seen && may_ever_run(pull))
        return github_start_gate(pull->to, &pull->known, login, &failure->error);
    log_info("%s: ignored " COMMAND " on #%" PRId64 ": %s", pull->to->name, pull->known.number,
             seen ? "forks need a user" : "its head may not be the commit that was read");
    /* A comment that holds a run's report must not be overwritten. */
    return pull->known.run ||
           explain_not_running(pull, "The last command did not give the current head's full hash. ",
                               &failure->error);
}

typedef struct {
    char *id_name, *time_name;
    int64_t id, time_ms;
} comment_bookmark;

static bool save_bookmark(const destination *to, const comment_bookmark *mark, kb_error *err)
{
    store_tx *tx = store_write(to->svc->db);
    store_bookmark_set(tx, mark->id_name, mark->id);
    store_bookmark_set(tx, mark->time_name, mark->time_ms);
    return store_end(tx, err);
}

static bool read_commands(destination *to, const cJSON *comments, const cJSON *pulls,
                          comment_bookmark *mark, send_error *failure)
{
    const cJSON *comment;
    cJSON_ArrayForEach (comment, comments) {
        const int64_t id = json_integer(comment, "id", 0), time_ms = time_of(comment, "created_at");
        if (id <= mark->id || time_ms < mark->time_ms)
            continue;
        const char *issue = json_string(comment, "issue_url");
        const char *number = issue ? strrchr(issue, '/') : NULL;
        pull_request pull = {
            to, number ? github_find_pull(pulls, strtoll(number + 1, NULL, 10)) : NULL, {0}};
        char *argument = pull.listed ? command_argument(comment) : NULL;
        const bool ok = !argument || obey(&pull, comment, argument, failure);
        free(argument);
        mark->id = id;
        mark->time_ms = time_ms;
        if (!ok || !save_bookmark(to, mark, &failure->error))
            return false;
    }
    return true;
}

/* Comments are listed first: a head that is the same afterwards was the head when they were made.
 */
static bool look_since(destination *to, comment_bookmark *mark, send_error *failure)
{
    github_reply comments = {0}, pulls = {0};
    bool ok =
        !mark->time_ms ||
        github_list(to,
                    text_format("issues/comments?sort=created&direction=asc&per_page=100&since=%s",
                                iso_time_format(mark->time_ms).text),
                    STRV("id", "body", "user.login", "issue_url", "created_at", "updated_at"),
                    &comments, failure);
    ok = ok && github_list(to, text_dup("pulls?state=open&direction=asc&per_page=100"),
                           STRV("number", "draft", "updated_at", "head.sha", "head.repo.id",
                                "base.ref", "base.repo.id"),
                           &pulls, failure);
    if (ok && !mark->time_ms) { /* Commands from before the first poll are ignored. */
        mark->time_ms = pulls.time_ms;
        ok = save_bookmark(to, mark, &failure->error);
    }
    for (const cJSON *listed = ok ? pulls.body->child : NULL; ok && listed; listed = listed->next)
        ok = follow_pull(&(pull_request){to, listed, {0}}, pulls.time_ms, &failure->error);
    ok = ok && read_commands(to, comments.body, pulls.body, mark, failure) &&
         github_cancel_unwanted(to, is_open, pulls.body, "the closing of the pull request",
                                &failure->error) &&
         github_look_at_merge_queues(to, pulls.body, failure);
    cJSON_Delete(comments.body);
    cJSON_Delete(pulls.body);
    return ok;
}

bool github_look(destination *to, send_error *failure)
{
    comment_bookmark mark = {.id_name = text_format("%s comment", to->name),
                             .time_name = text_format("%s comment time", to->name)};
    store_tx *tx = store_read(to->svc->db);
    mark.id = store_bookmark(tx, mark.id_name);
    mark.time_ms = store_bookmark(tx, mark.time_name);
    const bool ok = store_end(tx, &failure->error) && look_since(to, &mark, failure);
    free(mark.id_name);
    free(mark.time_name);
    return ok || error_prefix(&failure->error, "reading pull requests");
}
