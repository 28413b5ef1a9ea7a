/* What other programs tell the daemon. The first byte picks a row of `speakers`, and the rest is
 * their script: see fakes.h. */
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "compare/stored.h"
#include "device/slurm.h"
#include "exec/executor.h"
#include "exec/project/ssh_build.h"
#include "exec/result.h"
#include "exec/runner/protocol.h"
#include "fuzz/fakes.h"
#include "fuzz/fuzz.h"
#include "fuzz/scratch.h"
#include "notify/destination.h"
#include "report/report.h"
#include "store/results/results.h"
#include "store/runs/runs.h"
#include "suite/suite.h"
#include "util/git_fetch.h"
#include "util/git_history.h"
#include "util/git_work_tree.h"

static const service *svc;

static void check_log_line(void *context, const char *line)
{
    (void)context;
    fuzz_check_utf8(line);
}

static const child_watch watch = {.interrupt_fd = -1, .log = check_log_line};

static void renew_worn_store(void)
{
    if (scratch_is_worn()) {
        scratch_close();
        scratch_open();
    }
}

static int64_t store_alone(store_tx *tx, const cJSON *definition, const cJSON *result)
{
    const store_new_run run = {PURPOSE_HISTORY, "builtin", "fuzz", .finished = true};
    const store_result_origin origin = {.run = store_run_add(tx, &run), .identity = definition};
    cJSON *stored = store_result_get(tx, store_result_add(tx, &origin, result).id);
    fuzz_check_json(stored);
    cJSON_Delete(stored);
    return origin.run;
}

/* A result's other fields are first read when it is compared, here with a faster twin. */
static void store_and_compare(const cJSON *definition, const cJSON *result)
{
    kb_error err = {0};
    cJSON *twin = json_copy(result),
          *changes = json_parse(
              "{\"status\": \"measured\", \"verdict\": \"pass\", \"median_ns\": 1,"
              "\"kernels\": [{\"name\": \"k\", \"registers\": 8}], \"software\": {\"a\": \"c\"}}");
    json_merge(twin, changes);
    renew_worn_store();
    store_tx *tx = store_write(svc->db);
    const store_side base = {.run = store_alone(tx, definition, twin)};
    const store_side head = {.run = store_alone(tx, definition, result)};
    stored_comparison stored = compare_stored(tx, &base, &head, 0);
    fuzz_require(store_end(tx, &err), err.message);
    cJSON *report = compare_json(stored.compared, &(compare_view){0});
    fuzz_check_json(report);
    free(compare_markdown(report, (markdown_options){0}));
    free(compare_junit(report));
    free(compare_csv(report));
    cJSON_Delete(report);
    stored_comparison_free(&stored);
    cJSON_Delete(changes);
    cJSON_Delete(twin);
}

/* Whatever a runner says, the case must get a result that the store takes. */
static void run_case(const device_info *dev)
{
    kb_error err = {0};
    cJSON *definition =
        json_parse("{\"operator\": \"spin\", \"impl\": \"simple\", \"params\": {}}");
    cJSON *result = NULL;
    executor *ex = executor_new(dev, check_log_line, NULL);
    const bench_case wanted = case_read(definition);
    executor_run(ex, &wanted, &result, &err);
    executor_free(ex);
    fuzz_check_json(result);
    free(result_summary(result));
    store_and_compare(definition, result);
    cJSON_Delete(result);
    cJSON_Delete(definition);
}

static void hear_runner(void)
{
    run_case(device_find(svc->devices, "cpu"));
}

static void hear_catalog(void)
{
    static const char text[] =
        "{\"benchmarks\": [{\"operator\": \"op\", \"params\": {\"n\": [1, 2]},"
        "\"tolerance\": {\"y\": {\"atol\": 1}}}]}";
    kb_error err = {0};
    catalog *cat = runner_describe(&err);
    if (!fuzz_accepted(cat != NULL, &err))
        return;
    suite *s = suite_from_jsonc(jsonc_parse("s", text, strlen(text), &err), "s", cat, &err);
    if (fuzz_accepted(s != NULL, &err))
        cJSON_Delete(suite_expand(s, &(suite_target){"host", "cpu", "CPU"}, NULL, &err));
    suite_free(s);
    catalog_free(cat);
}

static void hear_agent(const device_info *dev)
{
    kb_error err = {0};
    if (fuzz_accepted(remote_acquire(dev->remote, NULL, &watch, &err), &err)) {
        cJSON_Delete(remote_placement(dev->remote));
        run_case(dev);
    }
    if (device_transport_of(dev)->has_own_files && remote_is_held(dev->remote)) {
        text_buffer file = {0};
        const checkout built = {.ssh_host = dev->remote};
        fuzz_accepted(ssh_build_take_file(&built, "file", &file, &watch, &err), &err);
        free(file.data);
        if (fuzz_accepted(remote_confirm(dev->remote, err.message, &watch, &err), &err))
            cJSON_Delete(remote_placement(dev->remote));
    }
    remote_release(dev->remote);
}

static void hear_ssh_host(void)
{
    hear_agent(device_find(svc->devices, "box"));
}

static void hear_pool(void)
{
    hear_agent(device_find(svc->devices, "pool"));
    slurm_job_is_running("7", &watch, &(kb_error){0});
}

static void hear_git(void)
{
    const git_repo repo = {.folder = "/nonexistent", .url = "/nonexistent", .watch = watch};
    kb_error err = {0};
    git_commit commit;
    fuzz_accepted(git_describe(&repo, "HEAD", &commit, &err), &err);
    fuzz_accepted(git_resolve(&repo, "abcd", &commit.id, &err), &err);
    fuzz_accepted(git_check_not_foreign(&repo, "abcd", &err), &err);
    free(git_remote_head(&repo));
    cJSON_Delete(git_branches(&repo, &err));
    cJSON_Delete(git_paths(&repo, "abcd", &err));
    cJSON *origin = cJSON_CreateObject();
    git_work_tree_describe(repo.folder, origin);
    fuzz_check_json(origin);
    cJSON_Delete(origin);
}

static void hear_destination(const destination_kind *kind)
{
    static unsigned count;
    setenv("FUZZ_SECRET", "https://example.invalid/secret", true);
    cJSON *settings = json_parse(
        "{\"url\": {\"env\": \"FUZZ_SECRET\"}, \"secret\": {\"env\": \"FUZZ_SECRET\"},"
        "\"token\": {\"env\": \"FUZZ_SECRET\"}, \"api_url\": \"https://example.invalid\","
        "\"repository\": \"a/b\", \"suite\": \"smoke\"}");
    const store_delivery delivery = {
        .payload = json_parse("{\"text\": \"news\", \"number\": 1, \"comment\": \"news\"}")};
    renew_worn_store();
    /* Bookmarks go by the name, so a new one makes each input start afresh. */
    destination to = {kind, svc, text_format("to %u", count++), settings,
                      .project = config_project_find(&svc->cfg->projects, "lib", &(kb_error){0})};
    send_error failure = {0};
    for (int looks = 0; kind->look && looks < 2; looks++)
        fuzz_accepted(kind->look(&to, &failure), &failure.error);
    fuzz_accepted(kind->deliver(&to, &delivery, &failure), &failure.error);
    fuzz_require(failure.wait_ms >= 0, "a wait is negative");
    free(to.name);
    cJSON_Delete(delivery.payload);
    cJSON_Delete(settings);
}

static void hear_github(void)
{
    hear_destination(&github_kind);
}

static void hear_webhooks(void)
{
    hear_destination(&slack_kind);
    hear_destination(&webhook_kind);
}

static void pass_over(void *context, const cJSON *item)
{
    (void)context, (void)item;
}

static void hear_service(void)
{
    kb_error err = {0};
    api_client *client = client_new("http://example.invalid");
    client_each(client, "results", pass_over, NULL, &err);
    cJSON_Delete(client_wait_for_run(client, 1, &err));
    client_free(client);
}

static const struct {
    char key;
    void (*hear)(void);
} speakers[] = {
    {'r', hear_runner}, {'c', hear_catalog}, {'b', hear_ssh_host}, {'p', hear_pool},
    {'g', hear_git},    {'h', hear_github},  {'w', hear_webhooks}, {'k', hear_service},
};

void fuzz_one(char *bytes, size_t size)
{
    svc = svc ? svc : scratch_open();
    for (size_t i = 0; size > 0 && i < COUNT_OF(speakers); i++) {
        if (bytes[0] != speakers[i].key)
            continue;
        fakes_play(bytes + 1, size - 1);
        speakers[i].hear();
        fakes_play(NULL, 0);
    }
}
