#include "exec/repeat.h"

#include <stdlib.h>

#include "suite/case.h"
#include "util/strv.h"

static char *command_for(const cJSON *bench_case, const repeat_origin *origin,
                         const device_info *dev)
{
    char *params = case_params_text(bench_case);
    strv words = {0};
    strv_add_all(&words, STRV("kbenchd", "run", origin->suite));
    strv_add_all(&words, origin->options);
    strv_add_all(&words, STRV("--device", device_is_gpu(dev) ? dev->model : "host", "--filter"));
    strv_addf(&words, "operator=%s impl=%s%s%s", json_string(bench_case, "operator"),
              json_string(bench_case, "impl"), *params ? " " : "", params);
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
    cJSON *bench_case;
    cJSON_ArrayForEach (bench_case, cases) {
        char *command = command_for(bench_case, origin, dev);
        json_set_format(bench_case, "repeat_command", "%s%s", before, command);
        if (device_is_gpu(dev) && !case_is_script(bench_case))
            json_set_format(bench_case, "profile_command", "%s%s --profile", before, command);
        free(command);
    }
    free(before);
}
