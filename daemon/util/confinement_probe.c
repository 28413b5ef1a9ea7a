#include "util/confinement_probe.h"

#include <string.h>

#include "util/child_run.h"

enum { PROBE_TIMEOUT_S = 60 };

static bool works_by(confinement *c, confined_by method, kb_error *err)
{
    c->method = method;
    const child_options how = {.argv = STRV("/bin/sh", "-c", ":"), .confinement = c};
    if (child_run("sh", &how, PROBE_TIMEOUT_S, &(child_watch){.interrupt_fd = -1}, NULL, err)
            .outcome != CHILD_SUCCEEDED)
        c->method = CONFINED_BY_NOTHING;
    return c->method == method;
}

static const char *cause_of(const kb_error *err)
{
    const char *colon = strstr(err->message, ": ");
    return colon ? colon + strlen(": ") : err->message;
}

bool confinement_choose_method(confinement *c, kb_error *err)
{
    kb_error namespaces, landlock;
    return works_by(c, CONFINED_BY_NAMESPACES, &namespaces) ||
           works_by(c, CONFINED_BY_LANDLOCK, &landlock) ||
           error_set(err, ERROR_UNAVAILABLE, "%s; %s", cause_of(&namespaces), cause_of(&landlock));
}
