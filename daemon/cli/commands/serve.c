#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/service_parts.h"
#include "exec/project/project_confinement.h"
#include "exec/runner/protocol.h"
#include "queue/submit.h"
#include "store/auth/first_token.h"
#include "store/results/aliases.h"
#include "store/runs/future_runs.h"
#include "store/runs/runs.h"
#include "suite/folder.h"
#include "util/leftovers.h"
#include "util/log.h"
#include "util/mask.h"
#include "util/paths.h"

static const cli_option options[] = {
    {.name = "config", .value = "FILE", .help = "the configuration file (optional)"},
    {.name = "data",
     .value = "DIR",
     .help = "where the database and the first token are kept (default ./data)"},
    {.name = "suites", .value = "DIR", .help = "the folder of suites (default: the shipped ones)"},
    {.name = "listen",
     .value = "HOST:PORT",
     .help = "default " CONFIG_DEFAULT_LISTEN "; port 0 picks one"},
    {.name = "reads",
     .value = "WHO",
     .help =
         "public, or private to need a token (default: private off loopback or behind a proxy)"},
    {.name = "allow-host",
     .value = "NAME",
     .help = "a host name that a reverse proxy forwards; may be repeated",
     .repeats = true},
    {.name = "first-run",
     .value = "SUITE",
     .help = "queue this suite if there are no runs yet; implies --print-link"},
    {.name = "print-link", .help = "print the sign-in link even where stderr is not a terminal"},
    {.name = "banner", .value = "TEXT", .help = "a line to show above every page"},
    {.name = "web-dir", .value = "DIR", .help = "serve the dashboard from this folder, uncached"},
    {0},
};

static bool check_folder(const char *option, const char *path, kb_error *err)
{
    struct stat status;
    const int cause = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    return !cause || error_set(err, ERROR_INVALID, "--%s %s: %s", option, path, strerror(cause));
}

/* All that can be found wrong before anything is written. */
static bool read_settings(service_parts *parts, const cli_args *args, listen_address *address,
                          kb_error *err)
{
    service *svc = &parts->svc;
    const char *suites = cli_value(args, "suites"), *web = cli_value(args, "web-dir");
    const char *listen = cli_value(args, "listen");
    if (!config_check_reads(cli_value(args, "reads"), err))
        return error_prefix(err, "--reads");
    svc->suites_folder = suites ? text_dup(suites) : paths_share("suites");
    if (!(svc->cfg = config_read(cli_value(args, "config"), err)) ||
        !(parts->schedules = scheduler_new(svc, err)) ||
        !config_parse_listen(listen ? listen : svc->cfg->listen, address, err) ||
        !check_folder("suites", svc->suites_folder, err) ||
        (web && !check_folder("web-dir", web, err)) || !(svc->operators = runner_describe(err)))
        return false;
    svc->devices = device_discover(svc->cfg, catalog_has_kind(svc->operators, "cuda"));

    size_t host_count = 0;
    while (cli_value_at(args, "allow-host", host_count))
        host_count++;
    parts->allowed_hosts = alloc_zeroed(host_count + 1, sizeof *parts->allowed_hosts);
    for (size_t i = 0; i < host_count; i++)
        parts->allowed_hosts[i] = cli_value_at(args, "allow-host", i);
    return true;
}

static void log_what_was_found(const service *svc)
{
    for (size_t i = 0; i < svc->devices->count; i++) {
        const device_info *dev = &svc->devices->items[i];
        if (dev->problem[0])
            log_warning("device %s: %s", dev->id, dev->problem);
        else
            log_info("device %s: %s", dev->id, dev->model);
    }
    if (svc->devices->no_gpu_reason[0])
        log_info("%s", svc->devices->no_gpu_reason);
    cJSON *suites = suite_folder_list(svc->suites_folder, svc->operators, &(kb_error){0});
    const cJSON *item;
    cJSON_ArrayForEach (item, suites) {
        if (json_string(item, "error"))
            log_warning("%s", json_string(item, "error"));
    }
    cJSON_Delete(suites);
}

static bool queue_first_run(const service *svc, const char *suite_name, kb_error *err)
{
    store_tx *tx = store_read(svc->db);
    const bool has_runs = store_has_runs(tx);
    if (!store_end(tx, err))
        return false;
    if (!suite_name || has_runs)
        return true;
    cJSON *request = cJSON_CreateObject();
    json_set_string(request, "suite", suite_name);
    const run_submission submission = {.request = run_request_read(request), .source = "first-run"};
    const bool queued = run_submit(svc, &submission, err) || error_prefix(err, "--first-run");
    cJSON_Delete(request);
    return queued;
}

static void redate_future_runs(const service *svc)
{
    kb_error err;
    struct stat program = {0};
    stat("/proc/self/exe", &program);
    store_tx *tx = store_write(svc->db);
    const int64_t count = store_redate_future_runs(tx, (int64_t)program.st_mtime * 1000);
    /* A disk that is full must not stop the service. */
    if (!store_end(tx, &err))
        log_warning("cannot correct the dates of runs: %s", err.message);
    else if (count > 0)
        log_warning("%" PRId64 " runs were dated over a day ahead; their logs have their new dates",
                    count);
}

/* The usual soft limit of 1,024 is less than the HTTP server's connections and the children's pipes
 * need. Children inherit the limit, and some close every number below it, hence the cap. */
static void raise_descriptor_limit(void)
{
    enum { MAX_DESCRIPTORS = 65536 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= MAX_DESCRIPTORS)
        return;
    limit.rlim_cur = limit.rlim_max < MAX_DESCRIPTORS ? limit.rlim_max : MAX_DESCRIPTORS;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static http_reads settle_reads(const service_parts *parts, const cli_args *args)
{
    const char *reads = cli_value(args, "reads") ? cli_value(args, "reads") : parts->svc.cfg->reads;
    if (reads)
        return text_equal(reads, "private") ? READS_PRIVATE : READS_PUBLIC;
    const bool is_shared = !parts->listener.loopback || parts->allowed_hosts[0];
    if (is_shared)
        log_info("other machines can reach this service, so reading needs a token; see --reads");
    return is_shared ? READS_PRIVATE : READS_PUBLIC_UNLESS_PROXIED;
}

static bool guard_secrets(service_parts *parts, const cli_args *args, const char *first_token,
                          kb_error *err)
{
    mask_add(first_token);
    mask_add_environment();
    const service_paths paths = {.data = parts->svc.data_folder,
                                 .suites = parts->svc.suites_folder,
                                 .config_file = cli_value(args, "config")};
    return projects_confine(parts->svc.cfg, &paths, err);
}

static bool start(service_parts *parts, const cli_args *args, char **first_token, kb_error *err)
{
    service *svc = &parts->svc;
    const char *data = cli_value(args, "data") ? cli_value(args, "data") : "data";
    listen_address address;
    if (!*data)
        return error_set(err, ERROR_INVALID, "--data needs a folder");
    if (!read_settings(parts, args, &address, err) || !(svc->db = store_open(data, err)) ||
        !(*first_token = first_token_ensure(svc->db, data, err)) ||
        !store_aliases_apply(svc->db, svc->cfg->device_aliases, err) ||
        !http_listen(&address, &parts->listener, err))
        return false;
    svc->data_folder = alloc_checked(realpath(data, NULL));
    leftovers_mark(svc->data_folder);
    leftovers_kill();
    if (!guard_secrets(parts, args, *first_token, err))
        return false;
    log_what_was_found(svc);
    redate_future_runs(svc);
    const http_api api = {.web_folder = cli_value(args, "web-dir"),
                          .reads = settle_reads(parts, args),
                          .banner = cli_value(args, "banner")};
    return service_parts_start(parts, api, data, err) &&
           queue_first_run(svc, cli_value(args, "first-run"), err);
}

static void announce(const service_parts *parts, const cli_args *args, const char *first_token)
{
    /* The link holds the token, so it stays out of a log unless it was asked for. */
    if (isatty(STDERR_FILENO) || cli_flag(args, "print-link") || cli_value(args, "first-run"))
        fprintf(stderr, "\nOpen the dashboard, signed in: %s/#token=%s\n\n",
                parts->listener.browser_url, first_token);
    printf("listening on %s\n", parts->listener.url);
    fflush(stdout);
}

static exit_status serve(const cli_args *args)
{
    /* Blocked before any thread starts, so that only sigwait() sees them. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    raise_descriptor_limit();
    kb_error err;
    service_parts parts = {.svc.events = event_bus_new()};
    char *first_token = NULL;
    const bool started = start(&parts, args, &first_token, &err);
    if (started) {
        announce(&parts, args, first_token);
        int received;
        sigwait(&stop_signals, &received);
        log_info("stopping; jobs in progress go on after the next start");
    }
    service_parts_stop(&parts);
    free(first_token);
    return started ? EXIT_FINE : cli_fail(&err);
}

const cli_command serve_command = {
    .name = "serve",
    .summary = "Run the service: the queue, the API and the dashboard",
    .details =
        "Prints \"listening on http://HOST:PORT\" when it is ready. SIGTERM or Ctrl-C stops it.",
    .options = options,
    .run = serve,
};
