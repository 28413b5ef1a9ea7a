#include "cli/upload.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "client/client.h"
#include "util/digest.h"
#include "util/git_work_tree.h"
#include "util/iso_time.h"
#include "util/paths.h"

#define SAVED_PREFIX "kbenchd-upload-"

void upload_add_result(void *upload, const cJSON *result)
{
    run_upload *self = upload;
    char *line = json_print(result);
    text_appendf(&self->lines, "%s\n", line);
    self->results++;
    free(line);
}

static void set_now(cJSON *object, const char *key)
{
    json_set_string(object, key, iso_time_format(clock_epoch_ms()).text);
}

static bool is_own_output(const char *folder, const char *name)
{
    char *path = text_format("%s/%s", folder, name);
    bool is_own = fnmatch("*" SAVED_PREFIX "*.jsonl", name, 0) == 0;
    struct stat file, stream;
    for (int fd = STDOUT_FILENO; !is_own && fd <= STDERR_FILENO; fd++)
        is_own = stat(path, &file) == 0 && fstat(fd, &stream) == 0 &&
                 file.st_dev == stream.st_dev && file.st_ino == stream.st_ino;
    free(path);
    return is_own;
}

/* A build, a suite's pattern or an import may pick up a file that git does not track. */
static void keep_edits_out_of_history(cJSON *run, const checkout *co)
{
    const char *commit = json_string(run, "commit");
    strv untracked = commit && co->manifest ? git_work_tree_untracked(co->folder) : (strv){0};
    const char *stray = NULL;
    for (size_t i = 0; !stray && i < untracked.count; i++)
        stray = is_own_output(co->folder, untracked.items[i]) ? NULL : untracked.items[i];
    const bool is_edited = commit && text_ends_with(commit, "-dirty");
    if (is_edited) {
        fprintf(stderr, "Tracked files differ from the commit");
    } else if (stray) {
        fprintf(stderr, "Git neither tracks nor ignores %s", stray);
        char *dirty = text_format("%s-dirty", commit);
        json_set_string(run, "commit", dirty);
        free(dirty);
    }
    if (is_edited || stray) {
        fprintf(
            stderr,
            ", so this run is uploaded to no branch's history. To override that, give --branch.\n");
        json_set_string(run, "branch", GIT_NO_BRANCH);
    }
    strv_free(&untracked);
}

void upload_begin(run_upload *upload, const cJSON *origin, const checkout *co, bool branch_is_named)
{
    cJSON *run = upload->run = json_copy(json_get(origin, "run_details"));
    json_copy_fields(run, origin, STRV("project", "commit", "commit_time", "branch", "time"));
    json_set_string(run, "uuid", random_uuid().text);
    json_set_string(run, "purpose", run_purpose_names[PURPOSE_HISTORY]);
    json_set_string(run, "state", run_state_names[STATE_DONE]);
    set_now(run, "started_time");
    if (!branch_is_named)
        keep_edits_out_of_history(run, co);
}

void upload_begin_job(run_upload *upload, const device_info *dev)
{
    cJSON *jobs = json_array_at(upload->run, "jobs");
    cJSON *job = upload->job = json_append(jobs, cJSON_CreateObject());
    json_set_integer(job, "id", cJSON_GetArraySize(jobs));
    json_set_string(job, "device", dev->model);
    json_set_string(job, "device_kind", dev->kind);
    json_set_string(job, "device_id", dev->id);
    set_now(job, "started_time");
}

void upload_add_to_job(run_upload *upload, const cJSON *result)
{
    cJSON *placed = json_copy(result);
    json_set_integer(json_object_at(placed, "in_job"), "job", json_integer(upload->job, "id", 0));
    upload_add_result(upload, placed);
    cJSON_Delete(placed);
}

void upload_end_job(run_upload *upload, run_state state, const char *message)
{
    cJSON *const parts[] = {upload->job, upload->run};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        set_now(parts[i], "finished_time");
        if (message)
            json_set_string(parts[i], "message", message);
        if (state != STATE_DONE || parts[i] == upload->job)
            json_set_string(parts[i], "state", run_state_names[state]);
    }
}

/* The file's path, which the caller frees; or NULL. */
static char *save_in(const char *folder, const char *uuid, const char *text, kb_error *err)
{
    char *path = text_format("%s/" SAVED_PREFIX "%.8s.jsonl", folder, uuid);
    FILE *file = fopen(path, "wxe");
    const bool written = file && fputs(text, file) >= 0;
    if (file && fclose(file) == 0 && written)
        return path;
    error_set(err, ERROR_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
    if (file)
        unlink(path);
    free(path);
    return NULL;
}

static void print_reply(const api_client *client, const transfer_reply *reply)
{
    cJSON *import = json_parse(reply->body);
    const cJSON *warnings = json_get(import, "warnings"), *runs = json_get(import, "runs"), *item;
    cJSON_ArrayForEach (item, warnings)
        fprintf(stderr, "warning: %s\n", cJSON_GetStringValue(item));
    cJSON_ArrayForEach (item, runs)
        fprintf(stderr, "uploaded: %s/#/runs/%" PRId64 "\n", client_url(client),
                (int64_t)item->valuedouble);
    cJSON_Delete(import);
}

/* The idempotency key lets the client retry once the service has answered a first request, and the
 * run's UUID keeps the service from adding the run twice. That first request also shows that the
 * URL is a service, and not a login page that would accept any POST. */
static bool send_text(const char *url, const char *uuid, const char *text, kb_error *err)
{
    api_client *client = client_new(url);
    const client_request request = {"POST", "imports?format=upload", text, strlen(text),
                                    .idempotency_key = uuid};
    transfer_reply reply;
    cJSON *greeting = client_get(client, "runs?limit=1", err);
    const bool ok = greeting && client_send(client, &request, &reply, err);
    if (ok) {
        print_reply(client, &reply);
        transfer_reply_free(&reply);
    }
    cJSON_Delete(greeting);
    client_free(client);
    return ok || error_prefix(err, "the upload failed");
}

exit_status upload_send(run_upload *upload, const char *url, exit_status status)
{
    json_set_integer(upload->run, "results", upload->results);
    const char *uuid = json_string(upload->run, "uuid");
    char *run = json_print(upload->run),
         *text = text_format("{\"upload\":%s}\n%s", run, upload->results ? upload->lines.data : "");
    /* Saved first, since CI may kill this process while it waits for the service. */
    kb_error unsaved, err;
    char *path = save_in(access(".", W_OK) == 0 ? "." : paths_temporary(), uuid, text, &unsaved);
    const bool sent = send_text(url, uuid, text, &err);
    if (!sent)
        cli_fail(&err);
    if (sent && path)
        unlink(path);
    else if (path)
        fprintf(stderr, "To send the run later: kbenchd import %s\n", path);
    else if (!sent)
        cli_fail(&unsaved);
    free(path);
    free(text);
    free(run);
    return sent || status != EXIT_FINE ? status : EXIT_UNUSABLE;
}

void upload_free(run_upload *upload)
{
    free(upload->lines.data);
    cJSON_Delete(upload->run);
}
