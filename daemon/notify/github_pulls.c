/* Reads a repository's open pull requests and new comments, and decides which commits may run. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "config/request_fields.h"
#include "notify/github.h"
#include "notify/github_api.h"
#include "queue/cancel.h"
#include "queue/request.h"
#include "queue/submit.h"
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

static bool is_full_hash(const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    return (length == 40 || length == 64) && strspn(text, "0123456789abcdef") == length;
}

/* One whose repository was deleted has none, and counts as a fork. */
static bool is_fork(const pull_request *pull)
{
    const int64_t source = json_integer(pull->listed, "head.repo.id", 0);
    return source == 0 || source != json_integer(pull->listed, "base.repo.id", 0);
}

/* Only a service that runs as root can have a `user`, so root would be no other user. */
static bool may_ever_run(const pull_request *pull)
{
    const char *user = pull->to->project->user;
    child_account account;
    return !is_fork(pull) ||
           (user && child_find_user(user, &account, &(kb_error){0}) && account.uid != 0);
}

static bool save(const pull_request *pull, store_tx *tx, kb_error *err)
{
    store_pull_put(tx, pull->to->project->name, &pull->known);
    return store_end(tx, err);
}

static cJSON *gate_request(const pull_request *pull)
{
    static const jsonc_field fields[] = {REQUEST_WORK_FIELDS, {0}};
    cJSON *request = cJSON_CreateObject();
    for (const jsonc_field *field = fields; field->key; field++)
        if (json_get(pull->to->settings, field->key))
            json_set(request, field->key, json_copy(json_get(pull->to->settings, field->key)));
    json_set_string(request, "project", pull->to->project->name);
    json_set_string(request, "commit", pull->known.head);
    json_set_format(request, "branch", "pull/%" PRId64, pull->known.number);
    json_set_string(request, "base", pull->known.base);
    json_set_bool(request, "merge_base", true);
    return request;
}

/* False where there is none or it has ended, which is as good. */
static bool cancel_run(const destination *to, int64_t run, const char *why)
{
    return run && run_cancel(to->svc, run, why, &(kb_error){0});
}

/* The run, the pull request's record and the status are stored together. */
static bool start_gate(pull_request *pull, const char *asked_by, kb_error *err)
{
    destination *to = pull->to;
    store_pull *known = &pull->known;
    cancel_run(to, known->run, "a newer run of the pull request");
    cJSON *request = gate_request(pull);
    char *ref = text_format("refs/pull/%" PRId64 "/head", known->number);
    const run_submission submission = {run_request_read(request), "github",
                                       .requested_by = asked_by, .fetch_ref = ref};
    kb_error refusal;
    run_plan *plan = run_request_check(NULL, request, &refusal)
                         ? run_plan_new(to->svc, &submission.request, &refusal)
                         : NULL;
    store_tx *tx = store_write(to->svc->db);
    known->run = plan ? run_enqueue(tx, &submission, plan)
                      : run_record_failure(tx, &submission, refusal.message);
    known->handled = true;
    known->reported[0] = '\0';
    github_queue_status(tx, to, known, "pending", "measuring");
    if (known->commented)
        github_queue_comment(tx, to, known, "Measuring %s.", known->head);
    const bool stored = save(pull, tx, err);
    if (stored)
        run_announce(to->svc, known->run);
    run_plan_free(plan);
    free(ref);
    cJSON_Delete(request);
    return stored;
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
    return save(pull, tx, err);
}

static bool load(pull_request *pull, kb_error *err)
{
    store_tx *tx = store_read(pull->to->svc->db);
    pull->known =
        store_pull_get(tx, pull->to->project->name, json_integer(pull->listed, "number", 0));
    return store_end(tx, err);
}

/* Drafts wait until they are ready, and so does what had gone stale before we first looked. */
static bool follow_pull(pull_request *pull, int64_t now_ms, kb_error *err)
{
    const char *head = json_string(pull->listed, "head.sha");
    const char *base = json_string(pull->listed, "base.ref");
    store_pull *known = &pull->known;
    if (!is_full_hash(head) || !base)
        return true;
    if (!load(pull, err))
        return false;
    if (!text_equal(known->head, head) || !text_equal(known->base, base)) {
        cancel_run(pull->to, known->run, "a newer push to the pull request");
        store_tx *tx = store_write(pull->to->svc->db);
        if (known->run && !known->reported[0])
            github_queue_status(tx, pull->to, known, "error", "replaced before it was measured");
        text_copy(known->head, sizeof known->head, head);
        text_copy(known->base, sizeof known->base, base);
        known->seen_time_ms = now_ms;
        known->handled = false;
        known->run = 0;
        if (!save(pull, tx, err))
            return false;
    }
    if (known->handled || json_bool(pull->listed, "draft", false) ||
        now_ms - time_of(pull->listed, "updated_at") > STALE_MS)
        return true;
    return is_fork(pull) ? explain_not_running(pull, "", err) : start_gate(pull, NULL, err);
}

static const cJSON *find_listed(const cJSON *pulls, int64_t number)
{
    const cJSON *listed;
    cJSON_ArrayForEach (listed, pulls)
        if (json_integer(listed, "number", 0) == number)
            return listed;
    return NULL;
}

static bool cancel_closed(destination *to, const cJSON *pulls, kb_error *err)
{
    for (store_pull known = {0};;) {
        store_tx *tx = store_read(to->svc->db);
        known = store_pull_next_with_run(tx, to->project->name, known.number);
        if (!store_end(tx, err))
            return false;
        if (!known.number)
            return true;
        if (find_listed(pulls, known.number) ||
            !cancel_run(to, known.run, "the closing of the pull request"))
            continue;
        known.handled = false; /* so that it is measured if it is opened again */
        if (!save(&(pull_request){to, NULL, known}, store_write(to->svc->db), err))
            return false;
    }
}

/* What follows the command on the comment's first line, or NULL where it is no command. An edited
 * comment is none, since somebody else may have edited it. */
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

/* The commit must be the one that they saw: named in full, since a prefix can be forged, or else
 * known to have been the head since before the comment. */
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
        return start_gate(pull, login, &failure->error);
    log_info("%s: ignored " COMMAND " on #%" PRId64 ": %s", pull->to->name, pull->known.number,
             seen ? "forks need a user" : "its head may not be the commit that was read");
    /* A run's report is not to be written over. */
    return pull->known.run ||
           explain_not_running(pull, "The last command did not name the present head in full. ",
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
            to, number ? find_listed(pulls, strtoll(number + 1, NULL, 10)) : NULL, {0}};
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
    if (ok && !mark->time_ms) { /* Commands from before the first look are not for us. */
        mark->time_ms = pulls.time_ms;
        ok = save_bookmark(to, mark, &failure->error);
    }
    for (const cJSON *listed = ok ? pulls.body->child : NULL; ok && listed; listed = listed->next)
        ok = follow_pull(&(pull_request){to, listed, {0}}, pulls.time_ms, &failure->error);
    ok = ok && read_commands(to, comments.body, pulls.body, mark, failure) &&
         cancel_closed(to, pulls.body, &failure->error);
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
