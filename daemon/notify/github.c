/* Sends a commit's status, and keeps the one comment on its pull request up to date. */
#include "notify/github.h"

#include <inttypes.h>
#include <stdlib.h>

#include "notify/github_api.h"
#include "util/strv.h"

static const char *context_of(const destination *to)
{
    const char *context = json_string(to->settings, "context");
    return context ? context : "kbenchd";
}

static bool send_status(destination *to, const cJSON *payload, send_error *failure)
{
    cJSON *status = json_copy(json_get(payload, "status"));
    json_set_string(status, "context", context_of(to));
    github_reply reply;
    const bool sent =
        github_call(to, "POST", text_format("statuses/%s", json_string(payload, "commit")), status,
                    &reply, failure);
    cJSON_Delete(reply.body);
    return sent;
}

/* Finds a comment whose id was lost, as after a POST that timed out. Anybody can write the marker,
 * so the author must be us. An app's token has no user, and writes as a bot. */
static bool find_own_comment(destination *to, int64_t number, const char *marker, int64_t *id,
                             send_error *failure)
{
    github_reply me, comments;
    if (!github_call(to, "GET", text_dup("/user"), NULL, &me, failure) &&
        (me.status != 403 || failure->error.kind == ERROR_UNAVAILABLE))
        return false;
    const bool listed =
        github_list(to, text_format("issues/%" PRId64 "/comments?per_page=100", number),
                    STRV("id", "body", "user.login", "user.type"), &comments, failure);
    const char *login = json_string(me.body, "login");
    const cJSON *comment;
    cJSON_ArrayForEach (comment, comments.body) {
        const char *body = json_string(comment, "body");
        const bool ours = login ? text_equal(json_string(comment, "user.login"), login)
                                : text_equal(json_string(comment, "user.type"), "Bot");
        if (ours && body && text_starts_with(body, marker))
            *id = json_integer(comment, "id", 0);
    }
    cJSON_Delete(comments.body);
    cJSON_Delete(me.body);
    return listed;
}

/* Edits the comment `*id`, or posts one and sets that. Clears it where the comment is gone. */
static bool write_comment(destination *to, int64_t number, int64_t *id, const char *text,
                          send_error *failure)
{
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "body", text);
    char *path = *id ? text_format("issues/comments/%" PRId64, *id)
                     : text_format("issues/%" PRId64 "/comments", number);
    github_reply reply;
    const bool written = github_call(to, *id ? "PATCH" : "POST", path, body, &reply, failure);
    if (written || reply.status == 404)
        *id = json_integer(reply.body, "id", 0);
    cJSON_Delete(reply.body);
    return written;
}

static bool send_comment(destination *to, const cJSON *payload, send_error *failure)
{
    const char *project = to->project->name;
    store_tx *tx = store_read(to->svc->db);
    store_pull pull = store_pull_get(tx, project, json_integer(payload, "number", 0), "");
    if (!store_end(tx, &failure->error))
        return false;
    char *marker = text_format("<!-- kbenchd %s %s -->\n", project, context_of(to));
    char *text = text_format("%s%s", marker, json_string(payload, "comment"));
    int64_t id = pull.comment_id;
    bool sent = id && write_comment(to, pull.number, &id, text, failure);
    if (!sent && !id)
        sent = find_own_comment(to, pull.number, marker, &id, failure) &&
               write_comment(to, pull.number, &id, text, failure);
    free(text);
    free(marker);
    if (!sent || id == pull.comment_id)
        return sent;
    tx = store_write(to->svc->db);
    pull = store_pull_get(tx, project, pull.number, "");
    pull.comment_id = id;
    store_pull_put(tx, project, &pull);
    return store_end(tx, &failure->error);
}

static bool deliver(destination *to, const store_delivery *delivery, send_error *failure)
{
    const cJSON *payload = delivery->payload;
    return json_get(payload, "status") ? send_status(to, payload, failure)
                                       : send_comment(to, payload, failure);
}

const destination_kind github_kind = {"github",
                                      (const char *const[]){"token", "webhook_secret", NULL},
                                      deliver, github_look, github_report_ended_runs};
