#include "cli/local_service.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/service_parts.h"
#include "cli/toolchain.h"
#include "exec/project/builds.h"
#include "exec/runner/protocol.h"
#include "store/imports/uploads.h"
#include "util/log.h"
#include "util/paths.h"

/* The two sides of this gate and of the previous one. */
enum { KEPT_BUILDS = 4 };
enum { LOCK_RETRY_MS = 50 };

#define CHECKOUT_LINK "checkout"

struct local_service {
    service_parts parts;
    int lock; /* on the data folder */
    const volatile sig_atomic_t *stop;
    hex_text socket_name, token;
    char *build_inputs;
};

static int open_lock(const char *data_folder)
{
    char *path = text_format("%s/lock", data_folder);
    const int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    return lock;
}

/* Each data folder has a link to its checkout. Once the checkout is gone, as with a temporary
 * worktree, the data folder is removed. */
static void forget_lost_checkouts(const config_project *project, const char *parent)
{
    char *pattern = text_format("%s/*/" CHECKOUT_LINK, parent);
    glob_t links = {0};
    glob(pattern, 0, NULL, &links);
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char *path = links.gl_pathv[i];
        if (access(path, F_OK) == 0 || errno != ENOENT)
            continue;
        *strrchr(path, '/') = '\0';
        const int lock = open_lock(path);
        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
            project_remove_folder(project, path, &(kb_error){0});
        if (lock >= 0)
            close(lock);
    }
    globfree(&links);
    free(pattern);
}

/* A container's user often has a home that it cannot write to. The gate then keeps nothing. */
static void prepare_cache(local_project *local)
{
    kb_error err;
    if (!local->cache_root || paths_make_folder(local->cache_root, &err))
        return;
    fprintf(stderr, "this gate's builds will not be kept: %s\n", err.message);
    free(local->cache_root);
    local->cache_root = NULL;
}

/* One for each checkout, so that gates in two of them do not wait for each other's builds. */
static char *make_data_folder(const work_tree *tree, kb_error *err)
{
    const local_project *local = &tree->local;
    const char *cache = local->cache_root, *slash = cache ? strrchr(cache, '/') : NULL;
    char *folder = cache ? text_format("%.*s/_gates/%.16s", (int)(slash - cache), cache,
                                       digest_text(local->co->folder).text)
                         : text_format("%s/data", tree->scratch);
    char *real = paths_make_folder(folder, err) ? alloc_checked(realpath(folder, NULL)) : NULL;
    if (real) {
        chmod(real, 0700); /* The folder will hold copies of files that may be private. */
        char *link = text_format("%s/" CHECKOUT_LINK, real);
        (void)!symlink(local->co->folder, link);
        free(link);
        *strrchr(folder, '/') = '\0';
        forget_lost_checkouts(&local->settings, folder);
    }
    free(folder);
    return real;
}

static bool lock_data_folder(local_service *self, kb_error *err)
{
    const char *folder = self->parts.svc.data_folder;
    self->lock = open_lock(folder);
    bool ok = self->lock >= 0 && flock(self->lock, LOCK_EX | LOCK_NB) == 0;
    if (!ok && errno == EWOULDBLOCK)
        fprintf(stderr, "waiting for another gate in this checkout to end\n");
    while (!ok && errno == EWOULDBLOCK) {
        if (*self->stop)
            return error_set(err, ERROR_UNAVAILABLE, "interrupted");
        usleep(LOCK_RETRY_MS * 1000);
        ok = flock(self->lock, LOCK_EX | LOCK_NB) == 0;
    }
    return ok || error_set(err, ERROR_UNAVAILABLE, "cannot lock %s: %s", folder, strerror(errno));
}

/* Links the cache of `kbenchd run`, so that Triton and Inductor do not compile and tune again. */
static bool prepare_home(const project_home *home, const local_project *local, kb_error *err)
{
    if (!paths_make_folder(home->builds, err) ||
        !project_remove_folder(home->project, home->repository, err))
        return false;
    if (local->cache_root)
        (void)!symlink(local->cache_root,
                       home->cache); /* The link already exists after the first gate. */
    return true;
}

/* Of the user's configuration, only the devices and the project's environment apply: no schedule
 * runs, and nobody is notified. */
static config *configure(const work_tree *tree, const char *name, kb_error *err)
{
    const local_project *local = &tree->local;
    cJSON *root = cJSON_CreateObject();
    json_copy_fields(root, jsonc_root(tree->here.cfg->doc), STRV("devices", "busy_wait"));
    cJSON *project = json_append(json_array_at(root, "projects"), cJSON_CreateObject());
    json_copy_fields(project, local->settings.node, STRV("env", "launcher"));
    json_set_string(project, "name", name);
    json_set_string(project, "repository", local->co->folder);
    json_set_string(project, "default_branch", tree->pair.default_branch);
    json_set_integer(project, "keep_builds", KEPT_BUILDS);
    if (local->settings.python)
        json_set_string(project, "python", local->settings.python);
    char *text = json_print(root);
    jsonc *doc = jsonc_parse("the configuration", text, strlen(text), err);
    config *cfg = doc ? config_from_jsonc(doc, err) : NULL;
    if (cfg)
        cfg->path = text_dup(tree->here.cfg->path);
    free(text);
    cJSON_Delete(root);
    return cfg;
}

static bool set_up_project(local_service *self, work_tree *tree, const cli_args *args,
                           kb_error *err)
{
    service *svc = &self->parts.svc;
    const config_project *settings = &tree->local.settings;
    prepare_cache(&tree->local);
    if (!(svc->data_folder = make_data_folder(tree, err)) || !lock_data_folder(self, err))
        return false;
    const project_home home = project_home_of(settings, svc->data_folder);
    if (!prepare_home(&home, &tree->local, err) ||
        !work_tree_pair_up(tree, args, home.repository, err) ||
        !(svc->cfg = configure(tree, settings->name, err)))
        return false;
    config_project *project = &svc->cfg->projects.items[svc->cfg->projects.count - 1];
    project->is_work_tree = true;
    project->build_inputs = self->build_inputs =
        text_format("%s %s", tree->pair.repositories.text, toolchain_digest(tree->local.co).text);
    return true;
}

static bool start(local_service *self, const char *scratch, kb_error *err)
{
    service_parts *parts = &self->parts;
    service *svc = &parts->svc;
    if (!(parts->schedules = scheduler_new(svc, err)) || !(svc->operators = runner_describe(err)) ||
        !(svc->db = store_open(scratch, err)))
        return false;
    svc->devices = device_discover(svc->cfg, catalog_has_kind(svc->operators, "cuda"));
    store_tx *tx = store_write(svc->db);
    store_token_put(tx, "local", self->token.text, "write");
    if (!store_end(tx, err) || !http_listen_unix(self->socket_name.text, &parts->listener, err))
        return false;
    /* Signals are for the thread that waits for the run. */
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const bool ok = service_parts_start(parts, (http_api){.reads = READS_PRIVATE}, scratch, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

local_service *local_service_start(work_tree *tree, const cli_args *args, cJSON *request,
                                   const volatile sig_atomic_t *stop, kb_error *err)
{
    local_service *self = alloc_zeroed(1, sizeof *self);
    *self = (local_service){
        .parts = {.svc = {.events = event_bus_new(), .suites_folder = paths_share("suites")},
                  .allowed_hosts = alloc_zeroed(1, sizeof(char *))},
        .lock = -1,
        .stop = stop,
        .socket_name = random_uuid(),
        .token = random_secret()};
    log_errors_only(); /* The run's log says the rest. */
    if (!set_up_project(self, tree, args, err) || !start(self, tree->scratch, err)) {
        local_service_stop(self);
        return NULL;
    }
    const char *no_gpu_reason = self->parts.svc.devices->no_gpu_reason;
    if (*no_gpu_reason && !tree->here.cfg->only_keeps_results && !cli_value(args, "device"))
        fprintf(stderr, "%s This gate measures the CPU.\n", no_gpu_reason);
    json_set_string(request, "project", tree->local.name);
    json_set_string(request, "commit", tree->pair.head.text);
    json_set_string(request, "base", tree->pair.base.text);
    cJSON_DeleteItemFromObjectCaseSensitive(request, "merge_base");
    if (!cli_value(args, "branch") && tree->pair.branch[0])
        json_set_string(request, "branch", tree->pair.branch);
    return self;
}

void local_service_stop(local_service *self)
{
    if (!self)
        return;
    service_parts_stop(&self->parts);
    if (self->lock >= 0)
        close(self->lock);
    free(self->build_inputs);
    free(self);
}

api_client *local_service_client(const local_service *self)
{
    return client_new_unix(self->socket_name.text, self->token.text);
}

bool local_service_export(const local_service *self, int64_t run, run_upload *upload, kb_error *err)
{
    store_tx *tx = store_read(self->parts.svc.db);
    upload->run = store_upload_describe(tx, run);
    store_upload_each_result(tx, run, upload_add_result, upload);
    return store_end(tx, err);
}
