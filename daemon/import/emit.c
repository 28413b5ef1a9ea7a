/* Passes results to the visitor, singly or as the median of repeated samples. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"
#include "import/reader.h"
#include "import/units.h"
#include "model/peak_memory.h"

enum { MAX_HELD_BYTES = 64 << 20, GROUP_OVERHEAD_BYTES = 2000 };

hex_text import_case_key(const cJSON *result)
{
    static const char *const parts[] = {"operator", "impl",   "params", "device",   "metric",
                                        "unit",     "commit", "time",   "run_uuid", "device_id",
                                        "project",  "branch", "timing", "side",     "attempt"};
    text_buffer key = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const cJSON *part = json_get(result, parts[i]);
        char *printed = !part || cJSON_IsString(part) ? NULL : json_print(part);
        const char *text = printed ? printed : part ? part->valuestring : "";
        text_append(&key, text, strlen(text));
        text_append(&key, "\n", 1);
        free(printed);
    }
    const hex_text digest = digest_text(key.data);
    free(key.data);
    return digest;
}

/* Two rows that differ only in something that the file leaves out must not share a series. */
static void tell_repeats_apart(import_job *job, cJSON *result)
{
    const int64_t occurrence = ++*strmap_at(&job->seen, import_case_key(result).text);
    if (occurrence == 1)
        return;
    json_set_integer(json_get(result, "params"), "occurrence", occurrence);
    import_warn(job,
                "a case of %.200s occurs more than once; the param `occurrence` tells the "
                "later ones apart",
                json_string(result, "operator"));
}

/* "4096" and 4096 are two series that print alike. */
static void warn_of_param_types(import_job *job, const cJSON *result)
{
    enum { AS_NUMBER = 1, AS_TEXT = 2, WARNED = 4 };
    strmap *types = job->defaults->param_types ? job->defaults->param_types : &job->param_types;
    const cJSON *params = json_get(result, "params"), *param;
    cJSON_ArrayForEach (param, params) {
        const double number = import_number(param);
        if (isnan(number) || types->bytes > MAX_HELD_BYTES)
            continue;
        int64_t *seen = strmap_at(types, param->string);
        if ((*seen |= cJSON_IsString(param) ? AS_TEXT : AS_NUMBER) != (AS_NUMBER | AS_TEXT))
            continue;
        *seen |= WARNED;
        import_warn(job,
                    "the param %.80s is text in some results and a number in others: \"%.15g\" and "
                    "%.15g are different series",
                    param->string, number, number);
    }
}

static bool check_memory(const import_job *job, kb_error *err)
{
    return job->held_bytes + job->seen.bytes <= MAX_HELD_BYTES ||
           error_set(err, ERROR_TOO_LARGE, "the file has too many cases to read at once; split it");
}

bool import_visit(import_job *job, cJSON *result, kb_error *err)
{
    if (!import_complete(job, result, err))
        return false;
    if (!job->format->is_native)
        tell_repeats_apart(job, result);
    warn_of_param_types(job, result);
    cJSON *memory = job->defaults->keeps_peak_memory ? NULL : peak_memory_split(result);
    job->emitted++;
    const bool ok = check_memory(job, err) && job->visit(job->context, result, err) &&
                    (!memory || job->visit(job->context, memory, err));
    cJSON_Delete(memory);
    return ok;
}

bool import_emit(import_job *job, cJSON *result, kb_error *err)
{
    const char *name = json_string(result, "operator");
    char shown[120];
    text_copy(shown, sizeof shown, name ? name : "a result");
    shown[strcspn(shown, "\r\n\x1b")] = '\0';
    const bool ok = import_visit(job, result, err) || error_prefix(err, "%s", shown);
    cJSON_Delete(result);
    return ok;
}

bool import_add_sample(import_job *job, cJSON *result, kb_error *err)
{
    /* A profiler may give each launch the unit that suits it. */
    const double ns = unit_in_ns(json_string(result, "unit"));
    if (text_equal(json_string(result, "metric"), "time") && ns > 0) {
        import_set_figure(result, NULL, json_number(result, "value", NAN) * ns, "ns");
    } else if (json_get(result, "status") && !json_get(result, "unit") &&
               !json_get(result, "metric")) {
        import_set_figure(result, "time", NAN, "ns");
    }
    int64_t *number = strmap_at(&job->group_index, import_case_key(result).text);
    if (!*number) {
        job->groups =
            alloc_grow(job->groups, job->group_count, &job->group_capacity, sizeof *job->groups);
        job->groups[job->group_count] = (import_group){0};
        *number = (int64_t)++job->group_count;
        job->held_bytes += GROUP_OVERHEAD_BYTES;
    }
    import_group *group = &job->groups[*number - 1];
    const double value = json_number(result, "value", NAN);
    if (!isnan(value)) {
        group->values = alloc_grow(group->values, group->count, &group->capacity, sizeof value);
        group->values[group->count++] = value;
    }
    /* If any sample failed, the case has failed. */
    if (!group->result || (json_get(result, "status") && !json_get(group->result, "status"))) {
        cJSON_Delete(group->result);
        group->result = result;
    } else {
        cJSON_Delete(result);
    }
    return check_memory(job, err);
}

bool import_emit_medians(import_job *job, kb_error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < job->group_count; i++) {
        import_group *group = &job->groups[i];
        if (group->count > 1 && json_get(group->result, "value")) {
            json_set_number(group->result, "value", order_median(group->values, group->count));
            json_set_integer(group->result, "samples", (int64_t)group->count);
        }
        ok = import_emit(job, group->result, err);
        group->result = NULL;
    }
    import_drop_samples(job);
    return ok;
}

void import_drop_samples(import_job *job)
{
    for (size_t i = 0; i < job->group_count; i++) {
        cJSON_Delete(job->groups[i].result);
        free(job->groups[i].values);
    }
    free(job->groups);
    job->groups = NULL;
    job->group_count = job->group_capacity = job->held_bytes = 0;
    strmap_free(&job->group_index);
}
