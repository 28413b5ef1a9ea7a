#include "exec/inspection.h"

#include <stdlib.h>

#include "util/strv.h"

/* Each takes nvdisasm a third of a second or more, while the GPU waits. */
enum { MAX_DISASSEMBLED = 8 };

static bool has_kernel(const cJSON *result, const char *hash)
{
    const cJSON *kernel;
    cJSON_ArrayForEach (kernel, json_get(result, "kernels")) {
        if (text_equal(json_string(kernel, "code_hash"), hash))
            return true;
    }
    return false;
}

/* The hash of the longest kernel that `codes` has the bytes of, or NULL. */
static const char *next_hash(const cJSON *result, const cJSON *codes, const cJSON *other)
{
    const cJSON *kernel, *longest = NULL;
    cJSON_ArrayForEach (kernel, json_get(result, "kernels")) {
        const char *hash = json_string(kernel, "code_hash");
        if (hash && json_number(kernel, "median_ns", 0) > json_number(longest, "median_ns", -1) &&
            json_string(json_get(codes, hash), "base64") &&
            !json_get(json_get(result, "machine_code"), hash) && !has_kernel(other, hash))
            longest = kernel;
    }
    return json_string(longest, "code_hash");
}

static bool ran_same_code(const cJSON *result, const cJSON *codes)
{
    const cJSON *kernel;
    cJSON_ArrayForEach (kernel, json_get(result, "kernels")) {
        const char *hash = json_string(kernel, "code_hash");
        if (hash && !json_get(codes, hash))
            return false;
    }
    return true;
}

void inspection_merge(cJSON *result, const cJSON *inspected, const cJSON *other,
                      const runner_code *code, const child_watch *watch)
{
    const cJSON *codes = json_get(inspected, "code");
    json_copy_fields(result, inspected, STRV("sm_limits"));
    if (json_string(inspected, "message"))
        json_set_string(result, "counters_error", json_string(inspected, "message"));
    else if (!ran_same_code(result, codes))
        json_set_string(result, "counters_error",
                        "the impl launched other code when it was counted than when it was timed");
    else
        json_copy_fields(result, inspected, STRV("counters", "counters_error"));
    const char *hash;
    for (int i = 0; i < MAX_DISASSEMBLED && (hash = next_hash(result, codes, other)); i++) {
        kb_error err;
        const cJSON *bytes = json_get(codes, hash);
        const char *arch = json_string(bytes, "arch");
        char *sass =
            sass_disassemble(arch ? arch : "", json_string(bytes, "base64"), code, watch, &err);
        if (!sass) {
            child_watch_note(watch, "no SASS: %s", err.message);
            return;
        }
        cJSON *entry = json_object_at(json_object_at(result, "machine_code"), hash);
        json_set(entry, "instructions", sass_count_instructions(sass));
        json_set_string(entry, "sass", sass);
        free(sass);
    }
}
