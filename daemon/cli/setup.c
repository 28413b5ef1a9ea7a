#include "cli/setup.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "exec/runner/protocol.h"
#include "util/paths.h"

bool setup_open(setup *here, const cli_args *args, kb_error *err)
{
    const char *suites = cli_value(args, "suites");
    *here = (setup){.suites = suites ? text_dup(suites) : paths_share("suites")};
    here->cfg = config_read(cli_value(args, "config"), err);
    here->cat = here->cfg ? runner_describe(err) : NULL;
    if (here->cat)
        here->devices = device_discover(here->cfg, catalog_has_kind(here->cat, "cuda"));
    return here->cat != NULL;
}

void setup_close(setup *here)
{
    device_list_free(here->devices);
    catalog_free(here->cat);
    config_free(here->cfg);
    free(here->suites);
}

suite_target setup_target(const device_info *dev)
{
    return (suite_target){.kind = dev->kind, .id = dev->id, .model = dev->model};
}

void setup_note_unknown_devices(const setup *here, const suite *s)
{
    const cJSON *name;
    cJSON_ArrayForEach (name, suite_device_names(s)) {
        bool known = false;
        for (size_t i = 0; i < here->devices->count; i++) {
            const suite_target target = setup_target(&here->devices->items[i]);
            known |= suite_target_is(&target, name->valuestring);
        }
        if (!known)
            fprintf(stderr,
                    "note: the suite %s names \"%s\", which is neither a kind (cuda, host) nor the "
                    "id or model of a device here\n",
                    suite_name(s), name->valuestring);
    }
}
