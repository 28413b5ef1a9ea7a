#include "pipeline/build_site.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "exec/project/checkout_build.h"
#include "exec/project/ssh_build.h"
#include "store/runs/runs.h"
#include "util/thread.h"

/* An infrastructure failure stops any commit's build at about the same point. So a control build
 * that outlasts the failed one by this much has passed that point, and need not be finished. */
enum { CONTROL_TIME_FACTOR = 2, CONTROL_EXTRA_S = 10 };

typedef struct {
    bool here;
    const device_info *ssh_host; /* the first that the run may use; or NULL */
} sites;

static sites sites_of(const device_list *devices, const run_request *request)
{
    sites found = {0};
    size_t count = 0;
    device_choice *choices = device_select(devices, request->device, &count, &(kb_error){0});
    for (const device_info *dev = devices->items; dev < devices->items + devices->count; dev++) {
        for (size_t i = 0; i < count; i++) {
            if (!device_may_take(dev, &choices[i]))
                continue;
            if (!device_transport_of(dev)->has_own_files)
                found.here = true;
            else if (!found.ssh_host)
                found.ssh_host = dev;
        }
    }
    free(choices);
    return found;
}

/* Opens a second connection, since only the device's worker may use the first. */
static catalog *describe_on_ssh_host(const device_info *dev, const checkout *sources,
                                     const child_watch *watch, kb_error *err)
{
    remote *ssh_host = remote_new(remote_settings(dev->remote), "");
    checkout built = {0};
    const ssh_build_status status = remote_acquire(ssh_host, NULL, watch, err)
                                        ? ssh_build_open(&built, ssh_host, sources, watch, err)
                                        : SSH_BUILD_HOST_FAILED;
    catalog *cat = status == SSH_BUILD_READY ? checkout_describe(&built, watch, err) : NULL;
    if (!cat &&
        (status == SSH_BUILD_HOST_FAILED || !remote_confirm(ssh_host, err->message, watch, err)))
        err->kind = ERROR_UNAVAILABLE;
    ssh_build_close(&built);
    remote_free(ssh_host);
    return cat;
}

struct build_preview {
    pthread_t thread;
    bool is_running;
    child_watch watch;
    checkout *co;
    catalog *operators; /* NULL after a failure, which build() then meets again and reports */
};

static void *describe_ahead(void *context)
{
    build_preview *preview = context;
    preview->operators = checkout_describe(preview->co, &preview->watch, &(kb_error){0});
    return NULL;
}

build_preview *build_preview_start(stage_thread *self, const run_request *request,
                                   build_source source)
{
    kb_error ignored;
    const bool is_local = sites_of(self->svc->devices, request).here;
    checkout *co = is_local ? build_open(&self->home, source, &ignored) : NULL;
    if (!co)
        return NULL;
    build_preview *preview = alloc_zeroed(1, sizeof *preview);
    *preview = (build_preview){.watch.interrupt_fd = self->watch.interrupt_fd, .co = co};
    preview->is_running = thread_start(&preview->thread, describe_ahead, preview, &ignored);
    return preview;
}

static catalog *take_operators(build_preview *preview)
{
    if (!preview || !preview->is_running)
        return NULL;
    pthread_join(preview->thread, NULL);
    preview->is_running = false;
    return preview->operators;
}

void build_preview_free(build_preview *preview)
{
    if (!preview)
        return;
    catalog_free(take_operators(preview));
    checkout_free(preview->co);
    free(preview);
}

static bool build(stage_thread *self, const project_home *home, const run_request *request,
                  build_source source, build_preview *preview, built_commit *built, kb_error *err)
{
    const sites needed = sites_of(self->svc->devices, request);
    const child_watch *watch = &self->watch;
    const project_home sources = project_home_for_ssh_hosts(home);
    *built = (built_commit){0};
    if (home->is_patch && needed.ssh_host && !device_check_patches(needed.ssh_host, err)) {
        err->kind = ERROR_UNAVAILABLE;
        return false;
    }
    if (needed.ssh_host && !(built->co = build_ensure(&sources, source, watch, err)))
        return false;
    if (needed.ssh_host && !needed.here) {
        built->operators = describe_on_ssh_host(needed.ssh_host, built->co, watch, err);
    } else {
        checkout_free(built->co);
        built->co = build_ensure(home, source, watch, err);
        if (built->co && !(built->operators = take_operators(preview)))
            built->operators = checkout_describe(built->co, watch, err);
    }
    return built->operators != NULL;
}

static double seconds_since(int64_t start_ns)
{
    return (double)(clock_monotonic_ns() - start_ns) / 1e9;
}

/* False if the commit fails to build, or to load its plug-ins, within `limit_s`. */
static bool survives_a_build(stage_thread *self, const run_request *request, build_source source,
                             double limit_s, kb_error *err)
{
    const sites needed = sites_of(self->svc->devices, request);
    const bool on_ssh_host = needed.ssh_host && !needed.here;
    const child_watch *watch = &self->watch;
    const project_home home = on_ssh_host ? project_home_for_ssh_hosts(&self->home) : self->home;
    checkout *co = build_scratch_open(&home, source, watch, err);
    if (!co)
        return err->kind ==
               ERROR_INVALID; /* Without a kbench.json it says nothing of the machine. */
    if (limit_s < co->manifest->build_timeout_s)
        co->manifest->build_timeout_s = limit_s;
    const int64_t start_ns = clock_monotonic_ns();
    catalog *cat = on_ssh_host ? describe_on_ssh_host(needed.ssh_host, co, watch, err)
                   : checkout_build(co, watch, err) ? checkout_describe(co, watch, err)
                                                    : NULL;
    const bool outlasted = seconds_since(start_ns) >= limit_s;
    const bool survived = cat || (outlasted && err->kind == ERROR_INVALID);
    catalog_free(cat);
    build_scratch_close(co);
    return survived;
}

/* The run's own commit is to blame only if its base, or else the last commit that built, still
 * builds from scratch. */
static void check_blame(stage_thread *self, build_source source, double failed_after_s,
                        kb_error *failure)
{
    store_tx *tx = store_read(self->svc->db);
    store_run run = store_run_load(tx, self->run);
    char *control = run.base ? text_dup(run.base) : store_run_last_built_commit(tx, run.id);
    kb_error cause;
    if (!store_end(tx, &cause)) {
        error_set(failure, ERROR_UNAVAILABLE, "%s", cause.message);
    } else if (control && text_equal(source.commit, run.commit)) {
        child_watch_note(&self->watch, "building %.12s afresh, to see if the machine is at fault",
                         control);
        const double limit_s = CONTROL_TIME_FACTOR * failed_after_s + CONTROL_EXTRA_S;
        const build_source control_source = {control, run.harness_commit[SIDE_BASE]};
        if (survives_a_build(self, &run.request, control_source, limit_s, &cause))
            child_watch_note(&self->watch, "the machine is not at fault");
        else
            error_set(failure, ERROR_UNAVAILABLE,
                      "%s (%.12s) does not build here either: %.400s\nbefore that, %s",
                      run.base ? "the base" : "the last commit that built", control, cause.message,
                      failure->message);
    }
    free(control);
    store_run_free(&run);
}

bool build_site_build(stage_thread *self, const project_home *home, const run_request *request,
                      build_source source, build_preview *preview, built_commit *built,
                      kb_error *err)
{
    const int64_t start_ns = clock_monotonic_ns();
    const bool ok = build(self, home, request, source, preview, built, err);
    if (!ok && err->kind == ERROR_INVALID)
        check_blame(self, source, seconds_since(start_ns), err);
    if (!ok && err->kind == ERROR_INVALID && source.harness_commit)
        error_prefix(err, "with the " MANIFEST_NAME " and `harness` of %.12s",
                     source.harness_commit);
    return ok;
}
