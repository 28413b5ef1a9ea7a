#include "exec/inspection.h"

#include <math.h>
#include <stdlib.h>

#include "model/call_record.h"
#include "util/strv.h"

/* Each takes nvdisasm a third of a second or more, while the GPU waits. */
enum { MAX_DISASSEMBLED = 8 };

typedef struct {
    call_launch *items;
    size_t count;
} launch_list;

static bool has_kernel(launch_list launches, const char *hash)
{
    for (size_t i = 0; i < launches.count; i++) {
        if (text_equal(launches.items[i].code_hash, hash))
            return true;
    }
    return false;
}

/* The hash of the longest kernel that is still to be disassembled, or NULL. `codes` has the bytes
 * of kernels, and `done` the SASS so far, both by hash. */
static const char *next_hash(launch_list own, launch_list other, const cJSON *codes,
                             const cJSON *done)
{
    const char *longest = NULL;
    double longest_ns = -1;
    for (size_t i = 0; i < own.count; i++) {
        const char *hash = own.items[i].code_hash;
        const double ns = fmax(own.items[i].ns, 0);
        if (hash && ns > longest_ns && json_string(json_get(codes, hash), "base64") &&
            !json_get(done, hash) && !has_kernel(other, hash)) {
            longest = hash;
            longest_ns = ns;
        }
    }
    return longest;
}

static bool ran_same_code(launch_list timed, const cJSON *codes)
{
    for (size_t i = 0; i < timed.count; i++) {
        if (timed.items[i].code_hash && !json_get(codes, timed.items[i].code_hash))
            return false;
    }
    return true;
}

void inspection_merge(cJSON *result, const cJSON *inspected, const cJSON *other,
                      const runner_code *code, const child_watch *watch)
{
    const cJSON *codes = json_get(inspected, "code");
    const char *failure = json_string(inspected, "message");
    launch_list own, others;
    own.items = launches_read(result, &own.count);
    others.items = launches_read(other, &others.count);
    json_copy_fields(result, inspected, STRV("sm_limits"));
    if (failure)
        json_set_string(result, "counters_error", failure);
    else if (!ran_same_code(own, codes))
        json_set_string(result, "counters_error",
                        "the impl launched other code when it was counted than when it was timed");
    else
        json_copy_fields(result, inspected, STRV("counters", "counters_error"));
    for (int i = 0; i < MAX_DISASSEMBLED; i++) {
        const char *hash = next_hash(own, others, codes, json_get(result, "machine_code"));
        if (!hash)
            break;
        kb_error err;
        const cJSON *bytes = json_get(codes, hash);
        const char *arch = json_string(bytes, "arch");
        char *sass =
            sass_disassemble(arch ? arch : "", json_string(bytes, "base64"), code, watch, &err);
        if (!sass) {
            child_watch_note(watch, "no SASS: %s", err.message);
            break;
        }
        cJSON *entry = json_object_at(json_object_at(result, "machine_code"), hash);
        json_set(entry, "instructions", sass_count_instructions(sass));
        json_set_string(entry, "sass", sass);
        free(sass);
    }
    free(own.items);
    free(others.items);
}
