#include "compare/evidence.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/strv.h"

enum { MAX_LAUNCHES = 2000 }; /* pairing them takes quadratic time */

const char *const evidence_fields[] = {"kernels",   "machine_code", "counters",
                                       "sm_limits", "input_hash",   "counters_error",
                                       "commit",    "synchronizes", NULL};

static hardware_counters read_counters(const cJSON *json)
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

/* Of every width. */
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

static call_launch read_launch(const cJSON *json, const cJSON *code)
{
    const char *name = json_string(json, "name"), *hash = json_string(json, "code_hash");
    const cJSON *instructions = hash ? json_get(json_get(code, hash), "instructions") : NULL;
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

static bool read_call(call_record *call, const bench_result *result)
{
    cJSON *fields = call->fields = cJSON_CreateObject();
    for (const char *const *key = evidence_fields; *key; key++)
        json_set(fields, *key, result_copy_detail(result, *key));
    const cJSON *kernels = json_get(fields, "kernels"), *kernel;
    const int count = cJSON_GetArraySize(kernels);
    if (count == 0 || count > MAX_LAUNCHES)
        return false;
    call->launches = alloc_zeroed((size_t)count, sizeof *call->launches);
    cJSON_ArrayForEach (kernel, kernels) {
        const call_launch launch = read_launch(kernel, json_get(fields, "machine_code"));
        call->kernel_count += !launch.is_copy;
        call->launches[call->launch_count++] = launch;
    }
    measure_timeline(call);
    call->host_ns = result->host.ns;
    call->synchronizes = json_bool(fields, "synchronizes", false);
    call->cpu_bound = result_has_flag(result, FLAG_CPU_BOUND);
    call->untraced = result_has_flag(result, FLAG_UNTRACED_WORK);
    call->input_hash = json_string(fields, "input_hash");
    call->config = json_get(result->detail, "config");
    call->counters = read_counters(json_get(fields, "counters"));
    return call->work_ns > 0;
}

static bool is_same_launch(const call_launch *a, const call_launch *b)
{
    for (const char *const *key = STRV("grid", "block", "cluster", "shared_bytes", "bytes"); *key;
         key++) {
        const cJSON *ours = json_get(a->json, *key), *theirs = json_get(b->json, *key);
        if ((ours || theirs) && !cJSON_Compare(ours, theirs, true))
            return false;
    }
    return a->is_kernel ? a->code_hash && text_equal(a->code_hash, b->code_hash)
                        : text_equal(a->name, b->name);
}

static bool has_same_name(const call_launch *a, const call_launch *b)
{
    return text_equal(a->name, b->name);
}

static bool does_same_job(const call_launch *a, const call_launch *b)
{
    return a->is_copy == b->is_copy;
}

static bool is_same_template(const call_launch *a, const call_launch *b)
{
    return does_same_job(a, b) && text_equal(evidence_name(a).text, evidence_name(b).text);
}

static bool is_same_kind(const call_launch *a, const call_launch *b)
{
    return a->is_kernel == b->is_kernel;
}

static size_t next_unpaired(const call_record *call, size_t from)
{
    while (from < call->launch_count && call->launches[from].partner != NO_PARTNER)
        from++;
    return from;
}

/* Pairs all of the launches that are left, if they are alike one by one. A length says little about
 * which launch is which, since one of them has changed. */
static void pair_in_order(evidence *seen, bool (*alike)(const call_launch *, const call_launch *))
{
    call_record *base = &seen->base, *head = &seen->head;
    size_t i = 0, j = 0;
    for (;; i++, j++) {
        i = next_unpaired(base, i);
        j = next_unpaired(head, j);
        if (i == base->launch_count || j == head->launch_count ||
            !alike(&base->launches[i], &head->launches[j]))
            break;
    }
    if (i < base->launch_count || j < head->launch_count)
        return;
    for (i = j = 0; (i = next_unpaired(base, i)) < base->launch_count;) {
        j = next_unpaired(head, j);
        base->launches[i].partner = j;
        head->launches[j].partner = i;
    }
}

/* Gives each launch of the base that has none yet the partner that is nearest in length. */
static void pair_up(evidence *seen, bool (*alike)(const call_launch *, const call_launch *))
{
    call_launch *ours = seen->base.launches, *theirs = seen->head.launches;
    for (size_t i = 0; i < seen->base.launch_count; i++) {
        size_t best = NO_PARTNER;
        for (size_t j = 0; ours[i].partner == NO_PARTNER && j < seen->head.launch_count; j++) {
            if (theirs[j].partner == NO_PARTNER &&
                (best == NO_PARTNER ||
                 fabs(log(theirs[j].ns / ours[i].ns)) < fabs(log(theirs[best].ns / ours[i].ns))) &&
                alike(&ours[i], &theirs[j]))
                best = j;
        }
        if (best != NO_PARTNER) {
            ours[i].partner = best;
            theirs[best].partner = i;
        }
    }
}

static void pair_launches(evidence *seen)
{
    call_launch *ours = seen->base.launches, *theirs = seen->head.launches;
    bool in_step = seen->base.launch_count == seen->head.launch_count;
    seen->same_launches = in_step;
    for (size_t i = 0; in_step && i < seen->base.launch_count; i++) {
        const bool same = is_same_launch(&ours[i], &theirs[i]);
        seen->same_launches &= same;
        in_step = same || has_same_name(&ours[i], &theirs[i]);
    }
    for (size_t i = 0; in_step && i < seen->base.launch_count; i++)
        ours[i].partner = theirs[i].partner = i;
    pair_up(seen, is_same_launch);
    pair_up(seen, has_same_name);
    pair_in_order(seen, is_same_template);
    pair_up(seen, is_same_template);
    pair_in_order(seen, is_same_kind);
    pair_up(seen, does_same_job);
}

static void find_slowed_kernel(evidence *seen)
{
    double most_ns = 0;
    seen->before = seen->after = read_launch(NULL, NULL);
    for (size_t i = 0; i < seen->head.launch_count; i++) {
        const call_launch *after = &seen->head.launches[i];
        if (after->partner == NO_PARTNER || !after->is_kernel)
            continue;
        const call_launch *before = &seen->base.launches[after->partner];
        seen->kernel_slowdown_ns += after->ns - before->ns;
        if (after->ns - before->ns > most_ns) {
            most_ns = after->ns - before->ns;
            seen->before = *before;
            seen->after = *after;
        }
    }
}

static double unpaired_ns(const call_record *call)
{
    double ns = 0;
    for (size_t i = 0; i < call->launch_count; i++)
        ns += call->launches[i].partner == NO_PARTNER ? call->launches[i].ns : 0;
    return ns;
}

bool evidence_read(evidence *seen, const bench_result *base, const bench_result *head, bool on_cpu)
{
    *seen = (evidence){0};
    if (!read_call(&seen->base, base) || !read_call(&seen->head, head)) {
        evidence_free(seen);
        return false;
    }
    const cJSON *sm = json_get(seen->head.fields, "sm_limits");
    seen->sm = (sm_limits){json_number(sm, "count", NAN), json_number(sm, "threads", NAN),
                           json_number(sm, "blocks", NAN), json_number(sm, "registers", NAN),
                           json_number(sm, "shared_bytes", NAN)};
    const char *commit = json_string(seen->base.fields, "commit");
    seen->same_commit = commit && !text_ends_with(commit, "-dirty") &&
                        text_equal(commit, json_string(seen->head.fields, "commit"));
    seen->on_cpu = on_cpu;
    seen->slowdown_ns = on_cpu ? head->host.ns - base->host.ns : head->value - base->value;
    pair_launches(seen);
    find_slowed_kernel(seen);
    seen->base.unpaired_ns = unpaired_ns(&seen->base);
    seen->head.unpaired_ns = unpaired_ns(&seen->head);
    /* Counters cover the whole call, so those of added launches would be blamed on the others. */
    if (seen->base.unpaired_ns + seen->head.unpaired_ns > fabs(seen->kernel_slowdown_ns) / 2)
        seen->base.counters = seen->head.counters = read_counters(NULL);
    return true;
}

void evidence_free(evidence *seen)
{
    free(seen->base.launches);
    free(seen->head.launches);
    cJSON_Delete(seen->base.fields);
    cJSON_Delete(seen->head.fields);
}

short_name evidence_name(const call_launch *launch)
{
    static const char anonymous[] = "(anonymous namespace)::", type_end[] = ">::type ";
    const char *name = launch->name + (text_starts_with(launch->name, "void ") ? 5 : 0);
    if (text_starts_with(name, "std::enable_if<") && strstr(name, type_end))
        name = strstr(name, type_end) + strlen(type_end);
    size_t length = strcspn(name, "<(");
    if (text_starts_with(name + length, anonymous)) {
        name += length + strlen(anonymous);
        length = strcspn(name, "<(");
    }
    short_name brief;
    text_copy(brief.text, length < sizeof brief.text ? length + 1 : sizeof brief.text, name);
    return brief;
}
