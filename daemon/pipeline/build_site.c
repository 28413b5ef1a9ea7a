#include "pipeline/build_site.h"

#include <stdlib.h>

#include "exec/ssh_build.h"

typedef struct {
    bool here;
    const device_info *box; /* the first that the run may use; or NULL */
} sites;

static sites sites_of(const device_list *devices, const cJSON *request)
{
    sites found = {0};
    size_t count = 0;
    device_choice *choices =
        device_select(devices, json_get(request, "device"), &count, &(kb_error){0});
    for (const device_info *dev = devices->items; dev < devices->items + devices->count; dev++) {
        for (size_t i = 0; i < count; i++) {
            if (!device_may_take(dev, &choices[i]))
                continue;
            found.here |= !remote_is_box(dev->remote);
            if (remote_is_box(dev->remote) && !found.box)
                found.box = dev;
        }
    }
    free(choices);
    return found;
}

/* Over a connection of its own, since the device's is its worker's. */
static catalog *describe_on_box(const device_info *dev, const checkout *sources,
                                const child_watch *watch, kb_error *err)
{
    remote *box = remote_new(remote_settings(dev->remote), "");
    checkout built = {0};
    const box_status status = remote_acquire(box, NULL, watch, err)
                                  ? box_open(&built, box, sources, watch, err)
                                  : BOX_FAILED;
    catalog *cat = status == BOX_READY ? checkout_describe(&built, watch, err) : NULL;
    if (!cat && (status == BOX_FAILED || !remote_confirm(box, err->message, watch, err)))
        err->kind = ERROR_UNAVAILABLE;
    box_close(&built);
    remote_free(box);
    return cat;
}

bool build_site_build(stagehand *hand, const cJSON *request, const char *commit,
                      built_commit *built, kb_error *err)
{
    const sites needed = sites_of(hand->svc->devices, request);
    const child_watch *watch = &hand->watch;
    const project_home sources = project_home_for_boxes(&hand->home);
    *built = (built_commit){0};
    if (needed.box && !(built->co = build_ensure(&sources, commit, watch, err)))
        return false;
    if (needed.box && !needed.here) {
        built->operators = describe_on_box(needed.box, built->co, watch, err);
    } else {
        checkout_free(built->co);
        built->co = build_ensure(&hand->home, commit, watch, err);
        built->operators = built->co ? checkout_describe(built->co, watch, err) : NULL;
    }
    return built->operators != NULL;
}
