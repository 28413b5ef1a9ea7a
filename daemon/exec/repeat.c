#include "exec/repeat.h"

#include <stdlib.h>

#include "model/case.h"
#include "suite/case.h"
#include "util/strv.h"

static char *command_for(const bench_case *wanted, const repeat_origin *origin,
                         const device_info *dev)
{
    char *params = case_params_text(wanted->detail);
    strv words = {0};
    strv_add_all(&words, STRV("kbenchd", "run", origin->suite));
    strv_add_all(&words, origin->options);
    strv_add_all(&words, STRV("--device", device_is_gpu(dev) ? dev->model : "host", "--filter"));
    strv_addf(&words, "operator=%s impl=%s%s%s", wanted->operator_name, wanted->impl,
              *params ? " " : "", params);
    char *command = strv_quote(words.items);
    strv_free(&words);
    free(params);
    return command;
}

void repeat_add_commands(cJSON *cases, const repeat_origin *origin, const device_info *dev)
{
    char *before = origin->commit
                       ? text_format("git checkout --recurse-submodules %.12s && ", origin->commit)
                       : text_dup("");
    cJSON *definition;
    cJSON_ArrayForEach (definition, cases) {
        const bench_case wanted = case_read(definition);
        char *command = command_for(&wanted, origin, dev);
        json_set_format(definition, "repeat_command", "%s%s", before, command);
        if (device_is_gpu(dev) && !wanted.script)
            json_set_format(definition, "profile_command", "%s%s --profile", before, command);
        free(command);
    }
    free(before);
}
