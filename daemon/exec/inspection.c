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

/* The hash of the longest kernel that is not yet in `chosen`, or NULL. `codes` has the bytes
 * of kernels, by hash. */
static const char *next_hash(launch_list own, launch_list other, const cJSON *codes,
                             const strv *chosen)
{
    const char *longest = NULL;
    double longest_ns = -1;
    for (size_t i = 0; i < own.count; i++) {
        const char *hash = own.items[i].code_hash;
        const double ns = fmax(own.items[i].ns, 0);
        if (hash && ns > longest_ns && json_string(json_get(codes, hash), "base64") &&
            !strv_has(chosen, hash) && !has_kernel(other, hash)) {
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
                      disassembly *kernels)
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
                        "the impl launched different code while its counters were read than while "
                        "it was timed");
    else
        json_copy_fields(result, inspected, STRV("counters", "counters_error"));
    strv chosen = {0};
    for (const char *hash;
         chosen.count < MAX_DISASSEMBLED && (hash = next_hash(own, others, codes, &chosen));) {
        const cJSON *bytes = json_get(codes, hash);
        const char *arch = json_string(bytes, "arch");
        disassembly_add(kernels, result, hash, arch ? arch : "", json_string(bytes, "base64"));
        strv_add(&chosen, hash);
    }
    strv_free(&chosen);
    free(own.items);
    free(others.items);
}
