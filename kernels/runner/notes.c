#include "runner/notes.h"

#include <stdlib.h>

#include "base/text.h"

void notes_flag_omitted(const operands *memory, outcome *out)
{
    text_buffer names = {0};
    for (int i = 0; i < memory->count; i++)
        if (memory->tensors[i].omitted)
            text_appendf(&names, "%s%s", names.data ? ", " : "", memory->tensors[i].name);
    if (names.data)
        outcome_flag(out, "partial_outputs",
                     "the impl does not produce %s, so it does less work than the operator's byte "
                     "and FLOP counts assume",
                     names.data);
    free(names.data);
}

void notes_add_report(const char *report, outcome *out)
{
    if (!report)
        return;
    cJSON *parsed = json_parse(report);
    if (!cJSON_IsObject(parsed))
        outcome_error(out, "exception", "the impl's report is not a JSON object: %.200s", report);
    for (const char *const *key = (const char *const[]){"config", "packages", NULL}; *key; key++) {
        if (cJSON_IsObject(json_get(parsed, *key)))
            json_set(out->result, *key, json_copy(json_get(parsed, *key)));
    }
    if (cJSON_IsNumber(json_get(parsed, "peak_memory_bytes")))
        json_set_number(out->result, "peak_memory_bytes",
                        json_number(parsed, "peak_memory_bytes", 0));

    const cJSON *versions = json_get(parsed, "software"), *flags = json_get(parsed, "flags"), *item;
    cJSON *software = json_get(out->result, "software");
    cJSON_ArrayForEach (item, versions) {
        if (item->string && cJSON_IsString(item) && !json_get(software, item->string))
            json_set_string(software, item->string, item->valuestring);
    }
    cJSON_ArrayForEach (item, flags) {
        if (json_string(item, "code") && json_string(item, "message"))
            outcome_flag(out, json_string(item, "code"), "%s", json_string(item, "message"));
    }
    cJSON_Delete(parsed);
}
