/* JSON that a person wrote, in any encoding. The same bytes are read as a suite, a configuration,
 * a project's manifest and a request for a run. */
#include <stdlib.h>

#include "exec/project/manifest.h"
#include "fuzz/fakes.h"
#include "fuzz/fuzz.h"
#include "queue/request.h"
#include "queue/scheduler.h"
#include "suite/case.h"
#include "suite/suite.h"

static void expand(const suite *s, const char *kind)
{
    kb_error err = {0};
    cJSON *cases = suite_expand(s, &(suite_target){kind, kind, "NVIDIA H200"}, NULL, &err);
    if (fuzz_accepted(cases != NULL, &err) && cases->child) {
        fuzz_check_json(cases->child);
        free(case_label(cases->child));
        case_timing(cases->child, kind);
    }
    cJSON_Delete(cases);
}

static void read_suite(jsonc *doc)
{
    static catalog *built_in;
    built_in = built_in ? built_in : fakes_describe_built_in();
    kb_error err = {0};
    suite *s = suite_from_jsonc(doc, "input", built_in, &err);
    if (fuzz_accepted(s != NULL, &err)) {
        expand(s, "host");
        expand(s, "cuda");
    }
    suite_free(s);
}

static void read_config(jsonc *doc)
{
    kb_error err = {0};
    const service svc = {.cfg = config_from_jsonc(doc, &err)};
    if (!fuzz_accepted(svc.cfg != NULL, &err))
        return;
    scheduler *schedules = scheduler_new(&svc, &err);
    fuzz_accepted(schedules != NULL, &err);
    scheduler_free(schedules);
    device_list_free(device_discover(svc.cfg, false));
    config_free(svc.cfg);
}

void fuzz_one(char *bytes, size_t size)
{
    kb_error err = {0};
    jsonc *doc = jsonc_parse("input", bytes, size, &err);
    if (!fuzz_accepted(doc != NULL, &err))
        return;
    fuzz_check_json(jsonc_root(doc));
    manifest *m = manifest_read(doc, &err);
    fuzz_accepted(m != NULL, &err);
    manifest_free(m);
    if (fuzz_accepted(run_request_check(doc, jsonc_root(doc), &err), &err))
        run_request_digest(jsonc_root(doc));
    read_suite(doc);
    read_config(jsonc_parse("input", bytes, size, &err));
}
