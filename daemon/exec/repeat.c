#include "exec/repeat.h"

#include <stdlib.h>

#include "suite/case.h"
#include "util/strv.h"

static char *command_for(const cJSON *definition, const repeat_origin *origin,
                         const device_info *dev)
{
    char *params = case_params_text(definition);
    strv words = {0};
    strv_add_all(&words, STRV("kbenchd", "run", origin->suite));
    strv_add_all(&words, origin->options);
    strv_add_all(&words, STRV("--device", device_is_gpu(dev) ? dev->model : "host", "--filter"));
    strv_addf(&words, "operator=%s impl=%s%s%s", json_string(definition, "operator"),
              json_string(definition, "impl"), *params ? " " : "", params);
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
        char *command = command_for(definition, origin, dev);
        json_set_format(definition, "repeat_command", "%s%s", before, command);
        if (device_is_gpu(dev) && !case_is_script(definition))
            json_set_format(definition, "profile_command", "%s%s --profile", before, command);
        free(command);
    }
    free(before);
}
