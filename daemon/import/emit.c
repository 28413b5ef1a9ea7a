/* Passes results to the visitor, singly or as the median of repeated samples. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/order.h"
#include "import/fields.h"
#include "import/reader.h"
#include "model/peak_memory.h"

enum { MAX_HELD_BYTES = 64 << 20, GROUP_OVERHEAD_BYTES = 2000 };

/* Two rows that differ only in something that the file leaves out must not share a series. */
static void tell_repeats_apart(import_job *job, cJSON *result)
{
    const int64_t occurrence = ++*strmap_at(&job->seen, fields_case_key(result, false).text);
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

static void check_memory(import_job *job)
{
    if (job->group_index.count * GROUP_OVERHEAD_BYTES + job->seen.bytes > MAX_HELD_BYTES)
        import_fail(job, ERROR_TOO_LARGE, "the file has too many cases to read at once; split it");
}

void import_visit(import_job *job, cJSON *result)
{
    if (job->error.kind || !disk_map_ok(job->surveyed, &job->error) ||
        !import_complete_series(job, result, &job->error) ||
        !import_complete_outcome(job, result, &job->error))
        return;
    if (!job->format->is_native)
        tell_repeats_apart(job, result);
    warn_of_param_types(job, result);
    cJSON *memory = job->defaults->keeps_peak_memory ? NULL : peak_memory_split(result);
    job->emitted++;
    kb_error err = {0};
    if (!job->visit(job->context, result, &err) ||
        (memory && !job->visit(job->context, memory, &err)))
        job->error = err;
    cJSON_Delete(memory);
    check_memory(job);
}

void import_emit(import_job *job, cJSON *result)
{
    const bool was_ok = !job->error.kind;
    import_visit(job, result);
    const char *name = json_string(result, "operator");
    if (was_ok && job->error.kind && name) {
        char shown[120];
        text_copy(shown, sizeof shown, name);
        error_prefix(&job->error, "%.*s", (int)strcspn(shown, "\r\n\x1b"), shown);
    }
    cJSON_Delete(result);
}

static const char *figure_key(const cJSON *result)
{
    return json_get(result, "median_ns") ? "median_ns" : "value";
}

void import_add_sample(import_job *job, cJSON *result)
{
    /* This comes first, since a profiler may give each launch the unit that suits it. */
    if (!import_complete_series(job, result, &(kb_error){0})) {
        import_emit(job, result); /* which meets the error again, and names the operator */
        return;
    }
    int64_t *number = strmap_at(&job->group_index, fields_case_key(result, false).text);
    if (!*number) {
        *number = (int64_t)job->group_index.count;
        job->groups =
            alloc_grow(job->groups, *number - 1, &job->group_capacity, sizeof *job->groups);
        job->groups[*number - 1] = (import_group){0};
    }
    import_group *group = &job->groups[*number - 1];
    const double value = json_number(result, figure_key(result), NAN);
    if (!isnan(value)) {
        group->values = alloc_grow(group->values, group->count, &group->capacity, sizeof value);
        group->values[group->count++] = value;
    }
    /* If any sample failed, the case has failed. */
    const bool replaces =
        !group->result || (json_get(result, "status") && !json_get(group->result, "status"));
    cJSON_Delete(replaces ? group->result : result);
    group->result = replaces ? result : group->result;
    check_memory(job);
}

void import_emit_medians(import_job *job)
{
    for (size_t i = 0; i < job->group_index.count; i++) {
        import_group *group = &job->groups[i];
        if (group->count > 1 && !json_get(group->result, "status")) {
            json_set_number(group->result, figure_key(group->result),
                            order_median(group->values, group->count));
            json_set_integer(group->result, "samples", (int64_t)group->count);
        }
        import_emit(job, group->result);
        free(group->values);
    }
    strmap_free(&job->group_index);
}
