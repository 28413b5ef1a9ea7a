#include "model/call_record.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/strv.h"

enum { MAX_LAUNCHES = 2000 }; /* pairing them takes quadratic time */

const char *const call_record_fields[] = {
    "kernels",        "machine_code", "counters",     "sm_limits", "input_hash",
    "counters_error", "commit",       "synchronizes", "side",      NULL};

hardware_counters counters_read(const cJSON *json)
{
#define COUNTER(name) .name = json_number(json, #name, NAN)
    return (hardware_counters){
        COUNTER(instructions),         COUNTER(threads_per_instruction),
        COUNTER(fp64_instructions),    COUNTER(dram_read_bytes),
        COUNTER(dram_write_bytes),     COUNTER(l2_bytes),
        COUNTER(system_sectors),       COUNTER(load_requests),
        COUNTER(load_sectors),         COUNTER(store_requests),
        COUNTER(store_sectors),        COUNTER(atomic_sectors),
        COUNTER(reduction_sectors),    COUNTER(local_load_sectors),
        COUNTER(local_store_sectors),  COUNTER(shared_wavefronts),
        COUNTER(bank_conflicts),       COUNTER(shared_atomic_wavefronts),
        COUNTER(occupancy_percent),    COUNTER(tensor_percent),
        COUNTER(barrier_percent),      COUNTER(fence_percent),
        COUNTER(special_instructions), COUNTER(sm_cycles),
        COUNTER(max_sm_cycles),
    };
#undef COUNTER
}

/* The instructions of one kind, summed over all access widths. */
static double count_of(const cJSON *instructions, const char *kind)
{
    double count = instructions ? 0 : NAN;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, instructions) {
        if (entry->string && text_starts_with(entry->string, kind))
            count += entry->valuedouble;
    }
    return count;
}

static double main_width(const cJSON *instructions, const char *kind)
{
    double width = NAN, most_bits = 0;
    for (int bits = 8; bits <= 256; bits *= 2) {
        char key[32];
        snprintf(key, sizeof key, "%s_%d", kind, bits);
        const double moved_bits = bits * json_number(instructions, key, 0);
        if (moved_bits > 0 && moved_bits >= most_bits) {
            width = bits;
            most_bits = moved_bits;
        }
    }
    return width;
}

static code_summary summarize(const cJSON *instructions)
{
    return (code_summary){.all = count_of(instructions, "all"),
                          .tensor = count_of(instructions, "tensor"),
                          .barrier = count_of(instructions, "barrier"),
                          .fence = count_of(instructions, "fence"),
                          .atomic = count_of(instructions, "atomic"),
                          .fp64 = count_of(instructions, "fp64"),
                          .local = count_of(instructions, "local_"),
                          .async_copy = count_of(instructions, "async_copy") +
                                        count_of(instructions, "bulk_copy"),
                          .loads = count_of(instructions, "global_load"),
                          .load_bits = main_width(instructions, "global_load"),
                          .store_bits = main_width(instructions, "global_store")};
}

static double product_of(const cJSON *sizes)
{
    double product = cJSON_IsArray(sizes) ? 1 : NAN;
    const cJSON *size;
    cJSON_ArrayForEach (size, sizes)
        product *= cJSON_GetNumberValue(size);
    return product;
}

static bool is_named_like_a_copy(const char *name)
{
    for (const char *const *word =
             STRV("copy_", "_copy", "Copy", "FillFunctor", "memcpy", "memset");
         *word; word++)
        if (strstr(name, *word))
            return true;
    return false;
}

call_launch launch_read(const cJSON *json, const cJSON *machine_code)
{
    const char *name = json_string(json, "name"), *hash = json_string(json, "code_hash");
    const cJSON *instructions =
        hash ? json_get(json_get(machine_code, hash), "instructions") : NULL;
    const bool is_kernel = text_equal(json_string(json, "kind"), "kernel");
    return (call_launch){.name = name ? name : "",
                         .code_hash = hash,
                         .is_kernel = is_kernel,
                         .is_copy = !is_kernel || (name && is_named_like_a_copy(name)),
                         .start_ns = json_number(json, "start_ns", NAN),
                         .ns = json_number(json, "median_ns", NAN),
                         .blocks = product_of(json_get(json, "grid")),
                         .threads = product_of(json_get(json, "block")),
                         .registers = json_number(json, "registers", NAN),
                         .shared_bytes = json_number(json, "shared_bytes", NAN),
                         .local_bytes = hash ? json_number(json, "local_bytes", NAN) : NAN,
                         .bytes = json_number(json, "bytes", NAN),
                         .json = json,
                         .instructions = instructions,
                         .code = summarize(instructions),
                         .partner = NO_PARTNER};
}

call_launch *launches_read(const cJSON *result, size_t *count)
{
    const cJSON *kernels = json_get(result, "kernels"), *code = json_get(result, "machine_code");
    call_launch *launches = alloc_zeroed((size_t)cJSON_GetArraySize(kernels) + 1, sizeof *launches);
    const cJSON *kernel;
    *count = 0;
    cJSON_ArrayForEach (kernel, kernels)
        launches[(*count)++] = launch_read(kernel, code);
    return launches;
}

static sm_limits sm_limits_read(const cJSON *json)
{
    return (sm_limits){json_number(json, "count", NAN), json_number(json, "threads", NAN),
                       json_number(json, "blocks", NAN), json_number(json, "registers", NAN),
                       json_number(json, "shared_bytes", NAN)};
}

static int by_start(const void *left, const void *right)
{
    const call_launch *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void measure_timeline(call_record *call)
{
    const size_t size = call->launch_count * sizeof *call->launches;
    call_launch *sorted = memcpy(alloc_zeroed(1, size), call->launches, size);
    qsort(sorted, call->launch_count, sizeof *sorted, by_start);
    double end_ns = 0;
    for (const call_launch *next = sorted; next < sorted + call->launch_count; next++) {
        const double gap_ns = next->start_ns - end_ns;
        call->work_ns += next->ns;
        call->idle_ns += gap_ns < 0 ? 0 : gap_ns;
        end_ns = fmax(end_ns, next->start_ns + next->ns);
    }
    const double overlap_ns = call->work_ns + call->idle_ns - end_ns;
    call->overlap_ns = overlap_ns < 0 ? 0 : overlap_ns;
    free(sorted);
}

bool call_record_read(call_record *call, const bench_result *result)
{
    cJSON *fields = cJSON_CreateObject();
    *call = (call_record){.fields = fields};
    for (const char *const *key = call_record_fields; *key; key++)
        json_set(fields, *key, result_copy_detail(result, *key));
    call->launches = launches_read(fields, &call->launch_count);
    if (call->launch_count == 0 || call->launch_count > MAX_LAUNCHES)
        return false;
    for (size_t i = 0; i < call->launch_count; i++)
        call->kernel_count += !call->launches[i].is_copy;
    measure_timeline(call);
    call->host_ns = result->host.ns;
    call->synchronizes = json_bool(fields, "synchronizes", false);
    call->is_paired = json_string(fields, "side") != NULL;
    call->cpu_bound = result_has_flag(result, FLAG_CPU_BOUND);
    call->untraced = result_has_flag(result, FLAG_UNTRACED_WORK);
    call->input_hash = json_string(fields, "input_hash");
    call->config = json_get(result->detail, "config");
    call->commit = json_string(fields, "commit");
    call->counters = counters_read(json_get(fields, "counters"));
    call->sm = sm_limits_read(json_get(fields, "sm_limits"));
    return call->work_ns > 0;
}

void call_record_free(call_record *call)
{
    free(call->launches);
    cJSON_Delete(call->fields);
}
