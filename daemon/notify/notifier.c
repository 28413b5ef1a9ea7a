#include "notify/notifier.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/integrations.h"
#include "config/secret.h"
#include "notify/news.h"
#include "notify/sender.h"
#include "util/child_run.h"
#include "util/digest.h"
#include "util/log.h"
#include "util/strv.h"
#include "util/thread.h"

enum { STORE_RETRY_MS = 2000, PROBE_TIMEOUT_S = 30 };

struct notifier {
    const service *svc;
    destination *destinations;
    size_t count;
    wakeup news_wake;
    pthread_t *threads; /* one for each destination, then the one that files news */
    size_t started;
};

static destination *add_destination(notifier *self, const destination_kind *kind, char *name,
                                    const cJSON *settings)
{
    destination *to = &self->destinations[self->count++];
    to->kind = kind;
    to->svc = self->svc;
    to->name = name;
    to->settings = settings;
    wakeup_init(&to->wake);
    return to;
}

static void list_destinations(notifier *self)
{
    const config *cfg = self->svc->cfg;
    const size_t most = (size_t)cJSON_GetArraySize(cfg->notifications) + cfg->projects.count;
    self->destinations = alloc_zeroed(most, sizeof *self->destinations);
    self->threads = alloc_zeroed(most + 1, sizeof *self->threads);
    const cJSON *settings;
    cJSON_ArrayForEach (settings, cfg->notifications) {
        const bool slack = text_equal(json_string(settings, "kind"), slack_kind.name);
        add_destination(self, slack ? &slack_kind : &webhook_kind,
                        text_dup(json_string(settings, "name")), settings);
    }
    for (size_t i = 0; i < cfg->projects.count; i++) {
        const config_project *project = &cfg->projects.items[i];
        if (!(settings = json_get(project->node, "github")))
            continue;
        destination *to =
            add_destination(self, &github_kind, text_format("github:%s", project->name), settings);
        to->project = project;
        to->poll_ms = config_github_poll_ms(settings);
    }
}

/* Trying it as that user takes in groups, access lists and the folders above the file. */
static bool other_user_can_read(const char *user, const char *path)
{
    child_account account;
    kb_error ignored;
    return user && child_find_user(user, &account, &ignored) && account.uid != 0 &&
           child_run("test", &(child_options){.argv = STRV("test", "-r", path), .user = user},
                     PROBE_TIMEOUT_S, &(child_watch){.interrupt_fd = -1}, NULL, &ignored)
                   .outcome == CHILD_SUCCEEDED;
}

/* What a build prints reaches the run's log and its pull request. */
static bool check_hidden_from_projects(const config *cfg, const char *path, kb_error *err)
{
    for (size_t i = 0; path && i < cfg->projects.count; i++) {
        const config_project *project = &cfg->projects.items[i];
        if (other_user_can_read(project->user, path))
            return error_set(err, ERROR_INVALID,
                             "%s can be read by \"%s\", who runs the code of the project \"%s\"; "
                             "make it root's, with mode 0600",
                             path, project->user, project->name);
    }
    return true;
}

static bool check_secrets(const destination *to, kb_error *err)
{
    for (const char *const *key = to->kind->secret_keys; *key; key++) {
        const cJSON *named = json_get(to->settings, *key);
        char *secret = cJSON_IsObject(named) ? secret_read(named, err) : text_dup("");
        const bool ok =
            secret && check_hidden_from_projects(to->svc->cfg, json_string(named, "file"), err);
        free(secret);
        if (!ok)
            return jsonc_locate(to->svc->cfg->doc, named, err);
    }
    return true;
}

static bool forget_other_destinations(const notifier *self, kb_error *err)
{
    cJSON *names = cJSON_CreateArray();
    for (size_t i = 0; i < self->count; i++)
        json_append_string(names, self->destinations[i].name);
    store_tx *tx = store_write(self->svc->db);
    store_deliveries_keep_destinations(tx, names);
    cJSON_Delete(names);
    return store_end(tx, err);
}

void notifier_wake(notifier *self)
{
    for (size_t i = 0; i < self->count; i++)
        wakeup_signal(&self->destinations[i].wake);
}

void notifier_retry(notifier *self, const char *name)
{
    for (size_t i = 0; i < self->count; i++) {
        if (text_equal(self->destinations[i].name, name))
            self->destinations[i].retry_asked = true;
    }
    notifier_wake(self);
}

static void on_event(void *context, const service_event *event)
{
    notifier *self = context;
    wakeup_signal(&self->news_wake);
    if (event->kinds & EVENT_RUN_CHANGED)
        notifier_wake(self);
}

static void *file_news(void *context)
{
    notifier *self = context;
    bool ok = true;
    do {
        kb_error err;
        bool filed_any = false;
        ok = news_file(self->svc, &filed_any, &err);
        if (!ok)
            log_error("notifications: %s; trying again", err.message);
        if (filed_any)
            notifier_wake(self);
    } while (wakeup_wait(&self->news_wake, ok ? WAKEUP_FOREVER : STORE_RETRY_MS));
    return NULL;
}

static bool start_thread(notifier *self, void *(*run)(void *), void *context, kb_error *err)
{
    const bool started = thread_start(&self->threads[self->started], run, context, err);
    self->started += started;
    return started;
}

notifier *notifier_start(const service *svc, kb_error *err)
{
    notifier *self = alloc_zeroed(1, sizeof *self);
    self->svc = svc;
    wakeup_init(&self->news_wake);
    list_destinations(self);
    events_listen(svc->events, EVENT_RUN_CHANGED | EVENT_ALERTS_CHANGED, on_event, self);
    bool ok = true;
    for (size_t i = 0; ok && i < self->count; i++)
        ok = check_secrets(&self->destinations[i], err);
    ok = ok && forget_other_destinations(self, err);
    for (size_t i = 0; ok && i < self->count; i++)
        ok = start_thread(self, sender_run, &self->destinations[i], err);
    if (ok && start_thread(self, file_news, self, err))
        return self;
    notifier_stop(self);
    return NULL;
}

void notifier_stop(notifier *self)
{
    if (!self)
        return;
    events_forget(self->svc->events, self);
    wakeup_stop(&self->news_wake);
    for (size_t i = 0; i < self->count; i++)
        wakeup_stop(&self->destinations[i].wake);
    for (size_t i = 0; i < self->started; i++)
        pthread_join(self->threads[i], NULL);
    for (size_t i = 0; i < self->count; i++) {
        wakeup_destroy(&self->destinations[i].wake);
        free(self->destinations[i].name);
    }
    wakeup_destroy(&self->news_wake);
    free(self->threads);
    free(self->destinations);
    free(self);
}

bool notifier_has_destination(const notifier *self, const char *name)
{
    for (size_t i = 0; i < self->count; i++)
        if (text_equal(self->destinations[i].name, name))
            return true;
    return false;
}

cJSON *notifier_describe_destinations(const notifier *self, store_tx *tx)
{
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < self->count; i++) {
        cJSON *item = store_destination_get(tx, self->destinations[i].name);
        if (item)
            json_set_string(json_append(list, item), "kind", self->destinations[i].kind->name);
    }
    return list;
}

bool notifier_take_github_hint(notifier *self, const char *project, const char *signature,
                               const text_buffer *body, kb_error *err)
{
    destination *to = self->destinations, *end = to + self->count;
    while (to < end && !(to->project && text_equal(to->project->name, project)))
        to++;
    const cJSON *named = to < end ? json_get(to->settings, "webhook_secret") : NULL;
    if (!named)
        return error_set(err, ERROR_NOT_FOUND, "no project of this name has a webhook_secret");
    char *secret = secret_read(named, err);
    if (!secret) {
        log_error("%s: %s", to->name, err->message);
        return error_set(err, ERROR_UNAVAILABLE, "the webhook_secret cannot be read");
    }
    const bool genuine =
        signature && text_starts_with(signature, "sha256=") &&
        digest_matches(digest_sign(secret, body->data ? body->data : "", body->length),
                       signature + strlen("sha256="));
    free(secret);
    if (!genuine)
        return error_set(err, ERROR_UNAUTHORIZED, "X-Hub-Signature-256 is missing or wrong");
    to->nudged = true;
    wakeup_signal(&to->wake);
    return true;
}
