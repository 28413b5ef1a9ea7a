#include "pipeline/build_site.h"

#include <stdlib.h>

#include "exec/project/checkout_build.h"
#include "exec/project/ssh_build.h"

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

bool build_site_build(stage_thread *self, const run_request *request, const char *commit,
                      built_commit *built, kb_error *err)
{
    const sites needed = sites_of(self->svc->devices, request);
    const child_watch *watch = &self->watch;
    const project_home sources = project_home_for_ssh_hosts(&self->home);
    *built = (built_commit){0};
    if (needed.ssh_host && !(built->co = build_ensure(&sources, commit, watch, err)))
        return false;
    if (needed.ssh_host && !needed.here) {
        built->operators = describe_on_ssh_host(needed.ssh_host, built->co, watch, err);
    } else {
        checkout_free(built->co);
        built->co = build_ensure(&self->home, commit, watch, err);
        built->operators = built->co ? checkout_describe(built->co, watch, err) : NULL;
    }
    return built->operators != NULL;
}
