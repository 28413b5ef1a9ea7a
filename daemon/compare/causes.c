#include "compare/causes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

/* Shares of the slowdown. A cause is reported if its estimated cost reaches LIKELY_SHARE. If no
 * cause does, those that reach MIN_SHARE are reported. */
static const double LIKELY_SHARE = 0.5, MIN_SHARE = 0.15;

/* The factor by which a deterministic counter must grow. It is low, since one kernel may be a small
 * part of a call. */
static const double MORE = 1.02;

enum { WARP_THREADS = 32, SECTOR_BYTES = 32 };

#define NOTHING ((found_cause){0})

typedef struct {
    const char *what;
    double base, head;
} value_pair;

__attribute__((format(printf, 3, 4))) static found_cause because(double cost_ns, value_pair shown,
                                                                 const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *fact = text_vformat(format, args);
    va_end(args);
    char *sentence = text_format("%s%s", isnan(cost_ns) ? "perhaps because " : "", fact);
    free(fact);
    return (found_cause){NULL, sentence, shown.what, shown.base, shown.head, cost_ns};
}

#define CALL(field) ((value_pair){#field, seen->base.field, seen->head.field})
#define KERNEL(field) ((value_pair){#field, seen->before.field, seen->after.field})
#define CODE(field) ((value_pair){"sass_" #field, seen->before.code.field, seen->after.code.field})
#define COUNTER(field) ((value_pair){#field, seen->base.counters.field, seen->head.counters.field})

/* The arguments for "from %s to %s". */
#define FROM_TO(as_text, shown) as_text((shown).base).text, as_text((shown).head).text

static double rise(value_pair shown)
{
    return shown.head - shown.base;
}

static bool grew(value_pair shown, double factor)
{
    return shown.head > factor * shown.base;
}

static bool fell(value_pair shown, double factor)
{
    return shown.head < factor * shown.base;
}

static value_pair sum(const char *what, value_pair a, value_pair b)
{
    return (value_pair){what, a.base + b.base, a.head + b.head};
}

static value_pair quotient(const char *what, value_pair a, value_pair b)
{
    return (value_pair){what, a.base / b.base, a.head / b.head};
}

static value_pair scaled(value_pair shown, double factor)
{
    return (value_pair){shown.what, factor * shown.base, factor * shown.head};
}

static text_quantity size_text(double bytes)
{
    return bytes == 0 ? (text_quantity){"0"} : text_size(bytes);
}

static text_quantity time_text(double ns)
{
    return ns == 0 ? (text_quantity){"0"} : text_duration(ns);
}

static text_quantity count_text(double count)
{
    text_quantity out;
    const int power = count >= 999.5e6 ? 3 : count >= 999.5e3 ? 2 : count >= 1e4 ? 1 : 0;
    snprintf(out.text, sizeof out.text, power ? "%.3g%s" : "%.0f%s", count / pow(1000, power),
             (const char *[]){"", "k", "M", "G"}[power]);
    return out;
}

static bool has_counters(const evidence *seen)
{
    return !isnan(rise(COUNTER(sm_cycles)));
}

/* The time that the head's kernels take for this many cycles, summed over the SMs. */
static double cycles_ns(const evidence *seen, double cycles)
{
    return cycles / seen->head.counters.sm_cycles * (seen->head.work_ns - seen->head.overlap_ns);
}

/* The timeline. */

static found_cause synchronization(const evidence *seen)
{
    if (!seen->head.synchronizes || seen->base.synchronizes)
        return NOTHING;
    return because(rise(CALL(idle_ns)), CALL(idle_ns),
                   "the call now waits for the GPU, whose idle time between launches went from %s "
                   "to %s",
                   FROM_TO(time_text, CALL(idle_ns)));
}

/* A call's CPU time can double from one process to the next. So where the launches are the same,
 * only a paired run shows that the host code is to blame. */
static bool may_be_cpu_noise(const evidence *seen)
{
    return seen->same_commit ||
           (seen->same_launches && seen->head.cpu_bound && !seen->head.is_paired);
}

/* CPU time is part of the measured time only if the call synchronises with the GPU. */
static found_cause cpu_time(const evidence *seen)
{
    const bool is_timed =
        seen->base.synchronizes && seen->head.synchronizes && seen->head.cpu_bound;
    if (may_be_cpu_noise(seen) || !(seen->on_cpu || is_timed) || !grew(CALL(host_ns), 1.1))
        return NOTHING;
    return because(rise(seen->on_cpu ? CALL(host_ns) : CALL(idle_ns)), CALL(host_ns),
                   "the CPU's time for a call went from %s to %s, which is more than the GPU's",
                   FROM_TO(time_text, CALL(host_ns)));
}

static found_cause gap(const evidence *seen)
{
    if (may_be_cpu_noise(seen) || !grew(CALL(idle_ns), 1.5) ||
        seen->head.launch_count > seen->base.launch_count ||
        seen->head.synchronizes > seen->base.synchronizes)
        return NOTHING;
    return because(rise(CALL(idle_ns)), CALL(idle_ns),
                   "the GPU's idle time between launches went from %s to %s",
                   FROM_TO(time_text, CALL(idle_ns)));
}

static found_cause lost_overlap(const evidence *seen)
{
    if (seen->same_commit || !fell(CALL(overlap_ns), 0.5))
        return NOTHING;
    return because(
        -rise(CALL(overlap_ns)), CALL(overlap_ns),
        "launches that ran concurrently now run one after the other: their overlap went from "
        "%s to %s",
        FROM_TO(time_text, CALL(overlap_ns)));
}

typedef struct {
    double count, ns;
    const call_launch *longest;
} launch_tally;

/* Sums up the launches that the other side lacks: either the copies, or all the others. */
static launch_tally unpaired(const call_record *call, bool copies)
{
    launch_tally tally = {0};
    for (const call_launch *one = call->launches; one < call->launches + call->launch_count;
         one++) {
        if (one->partner != NO_PARTNER || one->is_copy != copies)
            continue;
        tally.count++;
        tally.ns += one->ns;
        if (!tally.longest || one->ns > tally.longest->ns)
            tally.longest = one;
    }
    return tally;
}

/* The net cost of added launches: their time and their share of the new gaps, less the work that
 * they may have taken over from faster or removed launches. */
static double added_ns(const evidence *seen, launch_tally added)
{
    const double gaps_ns = seen->head.synchronizes ? 0 : fmax(rise(CALL(idle_ns)), 0);
    const double all = unpaired(&seen->head, true).count + unpaired(&seen->head, false).count;
    const double replaced_ns = seen->base.unpaired_ns * added.ns / seen->head.unpaired_ns;
    return added.ns - replaced_ns + gaps_ns * added.count / all + fmin(seen->kernel_slowdown_ns, 0);
}

static found_cause added_copy(const evidence *seen)
{
    const launch_tally added = unpaired(&seen->head, true);
    const call_launch *copy = added.longest;
    if (!copy)
        return NOTHING;
    char *what =
        copy->is_kernel ? text_format("copying kernel (%s)", evidence_name(copy).text)
        : text_equal(copy->name, "memset")
            ? text_format("memset of %s", size_text(copy->bytes).text)
            : text_format("copy of %s (%s)", size_text(copy->bytes).text, evidence_name(copy).text);
    const value_pair shown = {"added_ns", 0, added.ns};
    const found_cause found = added.count > 1
                                  ? because(added_ns(seen, added), shown,
                                            "%.0f added copies take %s; the longest is a %s",
                                            added.count, time_text(added.ns).text, what)
                                  : because(added_ns(seen, added), shown, "an added %s takes %s",
                                            what, time_text(added.ns).text);
    free(what);
    return found;
}

/* Whether a kernel of the base is no longer launched as it was. */
static bool replaces_a_kernel(const evidence *seen)
{
    for (size_t i = 0; i < seen->base.launch_count; i++) {
        const call_launch *before = &seen->base.launches[i];
        if (before->is_copy || before->partner == NO_PARTNER)
            continue;
        const call_launch *after = &seen->head.launches[before->partner];
        if (before->blocks != after->blocks ||
            !(before->code_hash && after->code_hash
                  ? text_equal(before->code_hash, after->code_hash)
                  : text_equal(before->name, after->name)))
            return true;
    }
    return false;
}

static found_cause fusion_split(const evidence *seen)
{
    const launch_tally added = unpaired(&seen->head, false);
    if (!added.longest || !replaces_a_kernel(seen))
        return NOTHING;
    const value_pair kernels = {"kernels", (double)seen->base.kernel_count,
                                (double)seen->head.kernel_count};
    return because(added_ns(seen, added), kernels,
                   "the work of %.0f kernel%s is now split over %.0f", kernels.base,
                   kernels.base == 1 ? "" : "s", kernels.head);
}

static found_cause added_kernel(const evidence *seen)
{
    const launch_tally added = unpaired(&seen->head, false);
    if (!added.longest || replaces_a_kernel(seen))
        return NOTHING;
    const value_pair shown = {"added_ns", 0, added.ns};
    if (added.count > 1)
        return because(added_ns(seen, added), shown,
                       "%.0f added launches take %s; the longest is of %s", added.count,
                       time_text(added.ns).text, evidence_name(added.longest).text);
    return because(added_ns(seen, added), shown, "an added launch of %s takes %s",
                   evidence_name(added.longest).text, time_text(added.ns).text);
}

static found_cause larger_copy(const evidence *seen)
{
    value_pair bytes = {"copied_bytes", 0, 0};
    double cost_ns = 0;
    for (size_t i = 0; i < seen->head.launch_count; i++) {
        const call_launch *after = &seen->head.launches[i];
        if (after->is_kernel || after->partner == NO_PARTNER)
            continue;
        const call_launch *before = &seen->base.launches[after->partner];
        bytes = sum(bytes.what, bytes, (value_pair){NULL, before->bytes, after->bytes});
        cost_ns += after->ns - before->ns;
    }
    if (!grew(bytes, 1))
        return NOTHING;
    return because(cost_ns, bytes, "copies and memsets went from %s to %s",
                   FROM_TO(size_text, bytes));
}

/* Causes inside kernels. Each rule uses hardware counters if there are any, and else the SASS or
 * the launch parameters. */

static void append_changes(text_buffer *out, const cJSON *base, const cJSON *head, int *count)
{
    const cJSON *after;
    cJSON_ArrayForEach (after, head) {
        const cJSON *before = after->string ? json_get(base, after->string) : NULL;
        if (!before || cJSON_Compare(before, after, true))
            continue;
        if (cJSON_IsObject(before) && cJSON_IsObject(after)) {
            append_changes(out, before, after, count);
        } else if (++*count <= 4) {
            char *texts[] = {json_print(before), json_print(after)};
            text_appendf(out, "%s%.40s from %.40s to %.40s", out->length ? ", " : "", after->string,
                         texts[0], texts[1]);
            free(texts[0]);
            free(texts[1]);
        }
    }
}

static found_cause config(const evidence *seen)
{
    text_buffer changes = {0};
    int count = 0;
    append_changes(&changes, seen->base.config, seen->head.config, &count);
    const found_cause found =
        count && !seen->same_launches
            ? because(INFINITY, (value_pair){"changed_settings", 0, count},
                      "it runs with another tuned configuration: %s", changes.data)
            : NOTHING;
    free(changes.data);
    return found;
}

static found_cause host_memory(const evidence *seen)
{
    /* On an H200, each launch alone adds up to `launch_bytes` of system memory traffic. */
    const double launch_bytes = 1.3e6, pcie_bytes_per_ns = 25;
    const value_pair bytes = scaled(COUNTER(system_sectors), SECTOR_BYTES);
    const double added_bytes = rise(bytes) - launch_bytes * (double)seen->head.launch_count;
    if (!(added_bytes > 0))
        return NOTHING;
    return because(added_bytes / pcie_bytes_per_ns, COUNTER(system_sectors),
                   "kernels now use the host's memory: traffic to it went from %s to %s",
                   FROM_TO(size_text, bytes));
}

static value_pair tensor_cycles(const evidence *seen)
{
    const hardware_counters *base = &seen->base.counters, *head = &seen->head.counters;
    return (value_pair){"tensor_cycles", base->tensor_percent / 100 * base->sm_cycles,
                        head->tensor_percent / 100 * head->sm_cycles};
}

static found_cause tensor_work(const evidence *seen)
{
    const value_pair cycles = tensor_cycles(seen);
    if (!grew(cycles, 1.1) || CODE(tensor).head == 0)
        return NOTHING;
    return because(cycles_ns(seen, 2 * rise(cycles)), cycles,
                   "the tensor cores have more to do: their busy cycles went from %s to %s",
                   FROM_TO(count_text, cycles));
}

static found_cause tensor_cores(const evidence *seen)
{
    const value_pair active = COUNTER(tensor_percent);
    /* Plain half-precision arithmetic also uses the tensor pipe a little. */
    if (fell(tensor_cycles(seen), 0.1) &&
        (isnan(CODE(tensor).base) ? active.base > 10 : CODE(tensor).base > 0))
        return because(INFINITY, active,
                       "tensor cores are no longer used: their activity went from %.0f%% to %.0f%%",
                       active.base, active.head);
    const bool still_busy = MORE * tensor_cycles(seen).head >= tensor_cycles(seen).base;
    if (CODE(tensor).base > 0 && CODE(tensor).head == 0 && !still_busy)
        return because(INFINITY, CODE(tensor),
                       "tensor cores are no longer used: their instructions went from %.0f to 0",
                       CODE(tensor).base);
    return NOTHING;
}

static found_cause spills(const evidence *seen)
{
    const value_pair sectors =
        sum("local_sectors", COUNTER(local_load_sectors), COUNTER(local_store_sectors));
    if (grew(sectors, MORE))
        return because(cycles_ns(seen, rise(sectors)), sectors,
                       "local-memory traffic went from %s to %s: registers spill, or an array no "
                       "longer fits in them",
                       FROM_TO(size_text, scaled(sectors, SECTOR_BYTES)));
    if (!has_counters(seen) && grew(CODE(local), 1.2))
        return because(NAN, CODE(local),
                       "loads and stores of local memory went from %.0f to %.0f in the code: "
                       "registers spill, or an array no longer fits in them",
                       CODE(local).base, CODE(local).head);
    if (!has_counters(seen) && grew(KERNEL(local_bytes), 1.2))
        return because(NAN, KERNEL(local_bytes),
                       "local memory went from %s to %s a thread: registers spill, or an array no "
                       "longer fits in them",
                       FROM_TO(size_text, KERNEL(local_bytes)));
    return NOTHING;
}

/* For instructions that the code did not have, where no counter says what they cost. */
static found_cause new_in_code(const evidence *seen, value_pair count, const char *kind)
{
    if (has_counters(seen) || count.base != 0 || !grew(count, 1))
        return NOTHING;
    return because(NAN, count, "%s went from 0 to %.0f in the code", kind, count.head);
}

static found_cause fp64(const evidence *seen)
{
    const value_pair count = COUNTER(fp64_instructions);
    if (!grew(count, 4))
        return new_in_code(seen, CODE(fp64), "double-precision instructions");
    /* Most GPUs need 16 cycles for one. */
    return because(cycles_ns(seen, 4 * rise(count)), count,
                   "it now computes in double precision: such instructions went from %s to %s",
                   FROM_TO(count_text, count));
}

static found_cause atomics(const evidence *seen)
{
    const value_pair global =
        sum("atomic_sectors", COUNTER(atomic_sectors), COUNTER(reduction_sectors));
    if (grew(global, 1.5))
        return because(cycles_ns(seen, 32 * rise(global)), global,
                       "atomics on global memory went from %s to %s sectors",
                       FROM_TO(count_text, global));
    const value_pair shared = COUNTER(shared_atomic_wavefronts);
    if (grew(shared, 1.5))
        return because(cycles_ns(seen, 2 * rise(shared)), shared,
                       "atomics on shared memory went from %s to %s passes",
                       FROM_TO(count_text, shared));
    return new_in_code(seen, CODE(atomic), "atomics");
}

/* The time that the head loses because its warps stall for a larger share of their cycles. */
static double waiting_ns(const evidence *seen, value_pair percent)
{
    return cycles_ns(seen, rise(percent) / 100 * seen->head.counters.sm_cycles);
}

static found_cause fences(const evidence *seen)
{
    const value_pair waiting = COUNTER(fence_percent);
    if (!grew(waiting, 2) || rise(waiting) < 3)
        return new_in_code(seen, CODE(fence), "memory fences");
    return because(waiting_ns(seen, waiting), waiting,
                   "warps wait at memory fences: it went from %.0f%% to %.0f%% of their time",
                   waiting.base, waiting.head);
}

/* The loads or the stores of global memory. */
typedef struct {
    const char *name;
    value_pair bits, requests, sectors, sectors_each;
    double sector_cycles; /* at most; L2 must merge a sector that is only partly written */
} global_access;

static global_access loads_of(const evidence *seen)
{
    const value_pair requests = COUNTER(load_requests), sectors = COUNTER(load_sectors);
    return (global_access){"loads",
                           CODE(load_bits),
                           requests,
                           sectors,
                           quotient("sectors_per_load", sectors, requests),
                           4};
}

static global_access stores_of(const evidence *seen)
{
    const value_pair requests = COUNTER(store_requests), sectors = COUNTER(store_sectors);
    return (global_access){"stores",
                           CODE(store_bits),
                           requests,
                           sectors,
                           quotient("sectors_per_store", sectors, requests),
                           8};
}

static found_cause narrower(const evidence *seen, global_access access)
{
    const value_pair bits = access.bits, requests = access.requests;
    const double cost_ns =
        cycles_ns(seen, fmax(16 * rise(requests), access.sector_cycles * rise(access.sectors)));
    if (isnan(rise(bits)) && grew(requests, 1.5) && !grew(access.sectors, MORE))
        return because(
            cost_ns, requests,
            "global %s went from %s to %s requests for no more bytes: they are less vectorised",
            access.name, FROM_TO(count_text, requests));
    if (!fell(bits, 1) || (has_counters(seen) && !grew(requests, MORE)))
        return NOTHING;
    return because(cost_ns, bits,
                   "global %s went from %.0f to %.0f bits each: they are %s vectorised",
                   access.name, bits.base, bits.head, bits.head > 32 ? "less" : "no longer");
}

/* Wider accesses also raise the sectors per request, so they are ruled out first. */
static found_cause scattered(const evidence *seen, global_access access)
{
    const value_pair each = access.sectors_each;
    if (!grew(access.sectors, MORE) || !grew(each, MORE) || grew(access.bits, 1))
        return NOTHING;
    const double wasted = fmin(rise(access.sectors), rise(each) * access.requests.head);
    return because(cycles_ns(seen, access.sector_cycles * wasted), each,
                   "global %s went from %.3g to %.3g sectors a request: they are %s coalesced",
                   access.name, each.base, each.head, grew(each, 1.9) ? "no longer" : "less well");
}

/* Smaller tiles show as more blocks, which load the same data again. */
static found_cause more_traffic(const evidence *seen, global_access access)
{
    if (!grew(access.sectors, MORE) || !grew(access.requests, MORE) || fell(access.bits, 1))
        return NOTHING;
    char blocks[80] = "";
    if (grew(KERNEL(blocks), 1.5))
        snprintf(blocks, sizeof blocks, ", as %.0f blocks became %.0f", seen->before.blocks,
                 seen->after.blocks);
    const double added =
        fmin(rise(access.sectors), rise(access.requests) * access.sectors_each.head);
    return because(cycles_ns(seen, access.sector_cycles * added), access.sectors,
                   "global %s went from %s to %s%s", access.name,
                   FROM_TO(size_text, scaled(access.sectors, SECTOR_BYTES)), blocks);
}

static found_cause narrow_loads(const evidence *seen)
{
    return narrower(seen, loads_of(seen));
}

static found_cause narrow_stores(const evidence *seen)
{
    return narrower(seen, stores_of(seen));
}

static found_cause uncoalesced(const evidence *seen)
{
    return scattered(seen, loads_of(seen));
}

static found_cause uncoalesced_stores(const evidence *seen)
{
    return scattered(seen, stores_of(seen));
}

static found_cause more_loads(const evidence *seen)
{
    return more_traffic(seen, loads_of(seen));
}

static found_cause more_stores(const evidence *seen)
{
    return more_traffic(seen, stores_of(seen));
}

static found_cause bank_conflicts(const evidence *seen)
{
    const value_pair conflicts = COUNTER(bank_conflicts), passes = COUNTER(shared_wavefronts);
    if (!grew(quotient(NULL, conflicts, passes), 1.3) || !grew(passes, MORE) ||
        rise(conflicts) < rise(passes) / 2)
        return NOTHING;
    return because(cycles_ns(seen, rise(conflicts)), conflicts,
                   "bank conflicts in shared memory went from %s to %s",
                   FROM_TO(count_text, conflicts));
}

static found_cause divergence(const evidence *seen)
{
    const value_pair threads = COUNTER(threads_per_instruction), count = COUNTER(instructions);
    if (!fell(threads, 0.9) || !grew(count, MORE))
        return NOTHING;
    return because(cycles_ns(seen, rise(count)), threads,
                   "warps diverge: active threads went from %.3g to %.3g an instruction",
                   threads.base, threads.head);
}

static found_cause pipelining(const evidence *seen)
{
    if (!(CODE(async_copy).base > 0 && CODE(async_copy).head == 0))
        return NOTHING;
    return because(INFINITY, CODE(async_copy),
                   "loads are no longer pipelined: asynchronous copies went from %.0f to 0 in the "
                   "code",
                   CODE(async_copy).base);
}

static found_cause idle_sms(const evidence *seen)
{
    const value_pair blocks = KERNEL(blocks);
    if (fell(blocks, 0.9) && blocks.head < 0.9 * seen->sm.count)
        return because(seen->after.ns * (1 - blocks.head / fmin(blocks.base, seen->sm.count)),
                       blocks, "the grid went from %.0f to %.0f blocks, too few for %.0f SMs",
                       blocks.base, blocks.head, seen->sm.count);
    const value_pair busy =
        scaled(quotient("busy_sm_percent", COUNTER(sm_cycles), COUNTER(max_sm_cycles)),
               100 / seen->sm.count);
    if (!fell(busy, 0.85))
        return NOTHING;
    return because(seen->head.work_ns * (1 - busy.head / busy.base), busy,
                   "the work is spread unevenly: the average SM went from %.0f%% to %.0f%% as "
                   "busy as the busiest",
                   busy.base, busy.head);
}

typedef struct {
    double percent;
    const char *limit;
} occupancy_bound;

/* Registers are allotted in eights, and the driver takes 1 KiB of shared memory for each block. */
static occupancy_bound bound_of(const call_launch *kernel, const sm_limits *sm)
{
    const double threads = WARP_THREADS * ceil(kernel->threads / WARP_THREADS);
    const struct {
        double blocks;
        const char *limit;
    } limits[] = {
        {fmin(floor(sm->threads / threads), sm->blocks), "threads"},
        {floor(sm->registers / (8 * ceil(kernel->registers / 8) * threads)), "registers"},
        {floor(sm->shared_bytes / (kernel->shared_bytes + 1024)), "shared"},
        {ceil(kernel->blocks / sm->count), "grid"},
    };
    size_t least = 0;
    for (size_t i = 1; i < COUNT_OF(limits); i++)
        least = limits[i].blocks < limits[least].blocks ? i : least;
    return (occupancy_bound){100 * limits[least].blocks * threads / sm->threads,
                             limits[least].limit};
}

static found_cause occupancy(const evidence *seen)
{
    const occupancy_bound before = bound_of(&seen->before, &seen->sm),
                          after = bound_of(&seen->after, &seen->sm);
    const value_pair bound = {"occupancy_limit_percent", before.percent, after.percent};
    const value_pair shown = has_counters(seen) ? COUNTER(occupancy_percent) : bound;
    if (!fell(bound, 0.9) || !fell(shown, 0.9))
        return NOTHING;
    char *why =
        text_equal(after.limit, "registers") && grew(KERNEL(registers), 1)
            ? text_format("registers went from %.0f to %.0f a thread", seen->before.registers,
                          seen->after.registers)
        : text_equal(after.limit, "shared") && grew(KERNEL(shared_bytes), 1)
            ? text_format("shared memory went from %s to %s a block",
                          FROM_TO(size_text, KERNEL(shared_bytes)))
            : text_format("%.0f blocks of %.0f threads became %.0f of %.0f", seen->before.blocks,
                          seen->before.threads, seen->after.blocks, seen->after.threads);
    const found_cause found =
        because(has_counters(seen) ? seen->after.ns * (1 - shown.head / shown.base) : NAN, shown,
                "occupancy went from %.0f%% to %.0f%%, as %s", shown.base, shown.head, why);
    free(why);
    return found;
}

static found_cause barriers(const evidence *seen)
{
    const value_pair waiting = COUNTER(barrier_percent), count = CODE(barrier);
    if (!has_counters(seen) && grew(count, 1.5))
        return because(NAN, count, "barriers went from %.0f to %.0f in the code", count.base,
                       count.head);
    if (!grew(waiting, 1.5) || rise(waiting) < 3 || count.head <= count.base)
        return NOTHING;
    return because(2 * waiting_ns(seen, waiting), waiting,
                   "warps wait at barriers: it went from %.0f%% to %.0f%% of their time",
                   waiting.base, waiting.head);
}

static found_cause shared_traffic(const evidence *seen)
{
    const value_pair passes = COUNTER(shared_wavefronts);
    if (!grew(passes, 1.25) || rise(COUNTER(bank_conflicts)) >= rise(passes) / 2)
        return NOTHING;
    return because(cycles_ns(seen, rise(passes)), passes,
                   "accesses to shared memory and shuffles went from %s to %s passes",
                   FROM_TO(count_text, passes));
}

/* The sectors requested from L1, including those of spills and atomics. */
static value_pair asked_sectors(const evidence *seen)
{
    const value_pair parts[] = {COUNTER(store_sectors), COUNTER(atomic_sectors),
                                COUNTER(reduction_sectors), COUNTER(local_load_sectors),
                                COUNTER(local_store_sectors)};
    value_pair all = COUNTER(load_sectors);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        all = sum(NULL, all, parts[i]);
    return all;
}

static found_cause unrolling(const evidence *seen)
{
    const value_pair loads = CODE(loads);
    const double warps = seen->after.blocks * ceil(seen->after.threads / WARP_THREADS);
    const bool loops = seen->head.counters.load_requests > warps * loads.head;
    if (!has_counters(seen) || !loops || !fell(loads, 0.51) || fell(COUNTER(load_requests), 0.9) ||
        grew(asked_sectors(seen), MORE))
        return NOTHING;
    return because(INFINITY, loads,
                   "a loop is less unrolled, so fewer loads are in flight: they went from %.0f to "
                   "%.0f in the code",
                   loads.base, loads.head);
}

static found_cause cache_misses(const evidence *seen)
{
    const value_pair dram = COUNTER(dram_read_bytes), l2 = COUNTER(l2_bytes);
    const value_pair bytes = grew(dram, 1.25) ? dram : l2;
    if (!grew(bytes, 1.25) || rise(bytes) < 1e6 || grew(asked_sectors(seen), 1.15))
        return NOTHING;
    return because(cycles_ns(seen, rise(bytes) / 16), bytes,
                   "less is reused from the caches: %s went from %s to %s",
                   grew(dram, 1.25) ? "reads from DRAM" : "traffic to L2",
                   FROM_TO(size_text, bytes));
}

static found_cause instructions(const evidence *seen)
{
    const value_pair count = COUNTER(instructions);
    if (!has_counters(seen) && grew(CODE(all), 1.25))
        return because(NAN, CODE(all), "the code grew from %.0f to %.0f instructions",
                       CODE(all).base, CODE(all).head);
    if (!grew(count, MORE))
        return NOTHING;
    /* An SM issues up to 4 instructions per cycle, and one special-function instruction every other
     * cycle. */
    const double cycles = fmax(rise(count) / 2, 2 * rise(COUNTER(special_instructions)));
    return because(cycles_ns(seen, cycles), count,
                   "it does more work: instructions executed went from %s to %s",
                   FROM_TO(count_text, count));
}

static found_cause launch_size(const evidence *seen)
{
    if (!(fabs(rise(KERNEL(blocks))) + fabs(rise(KERNEL(threads))) > 0))
        return NOTHING;
    return because(NAN, KERNEL(blocks), "%.0f blocks of %.0f threads became %.0f of %.0f",
                   seen->before.blocks, seen->before.threads, seen->after.blocks,
                   seen->after.threads);
}

typedef enum { IN_TIMELINE, IN_KERNELS } cause_place;

/* A cause comes before its effects: spills also add instructions, for example. */
static const struct {
    const char *cause;
    found_cause (*find)(const evidence *seen);
    cause_place place;
} RULES[] = {
    /* One to a line: the order is the ranking. */
    {"synchronization", synchronization, IN_TIMELINE},
    {"lost_overlap", lost_overlap, IN_TIMELINE},
    {"fusion_split", fusion_split, IN_TIMELINE},
    {"added_copy", added_copy, IN_TIMELINE},
    {"added_kernel", added_kernel, IN_TIMELINE},
    {"larger_copy", larger_copy, IN_TIMELINE},
    {"config", config, IN_KERNELS},
    {"host_memory", host_memory, IN_KERNELS},
    {"tensor_cores", tensor_cores, IN_KERNELS},
    {"spills", spills, IN_KERNELS},
    {"fp64", fp64, IN_KERNELS},
    {"atomics", atomics, IN_KERNELS},
    {"fences", fences, IN_KERNELS},
    {"uncoalesced", uncoalesced, IN_KERNELS},
    {"uncoalesced_stores", uncoalesced_stores, IN_KERNELS},
    {"narrow_loads", narrow_loads, IN_KERNELS},
    {"narrow_stores", narrow_stores, IN_KERNELS},
    {"bank_conflicts", bank_conflicts, IN_KERNELS},
    {"pipelining", pipelining, IN_KERNELS},
    {"idle_sms", idle_sms, IN_KERNELS},
    {"divergence", divergence, IN_KERNELS},
    {"occupancy", occupancy, IN_KERNELS},
    {"barriers", barriers, IN_KERNELS},
    {"tensor_work", tensor_work, IN_KERNELS},
    {"more_loads", more_loads, IN_KERNELS},
    {"more_stores", more_stores, IN_KERNELS},
    {"cache_misses", cache_misses, IN_KERNELS},
    {"shared_traffic", shared_traffic, IN_KERNELS},
    {"unrolling", unrolling, IN_KERNELS},
    {"instructions", instructions, IN_KERNELS},
    {"launch_size", launch_size, IN_KERNELS},
    {"cpu_time", cpu_time, IN_TIMELINE},
    {"gap", gap, IN_TIMELINE},
};

size_t causes_find(const evidence *seen, found_cause found[MAX_CAUSES])
{
    found_cause all[COUNT_OF(RULES)];
    double shares[COUNT_OF(RULES)];
    if (!(seen->slowdown_ns > 0))
        return 0;
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        all[i] = RULES[i].find(seen);
        all[i].cause = RULES[i].cause;
        double share = isnan(all[i].cost_ns) ? MIN_SHARE : all[i].cost_ns / seen->slowdown_ns;
        if (RULES[i].place == IN_KERNELS)
            share = fmin(share, seen->kernel_slowdown_ns / seen->slowdown_ns);
        shares[i] = all[i].sentence ? fmin(share, LIKELY_SHARE) : 0;
    }
    size_t count = 0;
    for (double least = MIN_SHARE; count < MAX_CAUSES; count++) {
        size_t best = 0;
        for (size_t i = 1; i < COUNT_OF(RULES); i++)
            best = shares[i] > shares[best] ? i : best;
        if (shares[best] < least)
            break;
        least = shares[best] < LIKELY_SHARE ? MIN_SHARE : LIKELY_SHARE;
        found[count] = all[best];
        all[best].sentence = NULL;
        shares[best] = 0;
    }
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        free(all[i].sentence);
    return count;
}
