/* call_record.h: what a result records of one call: its launches, their machine code and the
 * hardware counters. A number that the result lacks is NaN, so every comparison with it is false.
 */
#pragma once

#include "model/result.h"

/* The fields of a result that only a call_record needs, ending with NULL. */
extern const char *const call_record_fields[];

/* Over the whole call. docs/reference/explain.md has their meanings. */
typedef struct {
    double instructions, threads_per_instruction, fp64_instructions, special_instructions;
    double dram_read_bytes, dram_write_bytes, l2_bytes, system_sectors;
    double load_requests, load_sectors, store_requests, store_sectors;
    double atomic_sectors, reduction_sectors, local_load_sectors, local_store_sectors;
    double shared_wavefronts, bank_conflicts, shared_atomic_wavefronts;
    double occupancy_percent, tensor_percent, barrier_percent, fence_percent;
    double sm_cycles, max_sm_cycles;
} hardware_counters;

/* Instructions in a kernel's code, however often they run. */
typedef struct {
    double all, tensor, barrier, fence, atomic, fp64, local, async_copy, loads;
    double load_bits, store_bits; /* the width that moves most of its global bytes; NaN for none */
} code_summary;

typedef struct {
    const char *name, *code_hash; /* the hash may be NULL */
    bool is_kernel;
    bool is_copy; /* a memcpy, a memset, or a kernel that is named like one */
    double start_ns, ns;
    double blocks, threads, registers, shared_bytes, local_bytes, bytes;
    const cJSON *json, *instructions; /* the latter is NULL unless it was disassembled */
    code_summary code;
    size_t partner; /* its index in the call that it is compared with, or NO_PARTNER */
} call_launch;

#define NO_PARTNER SIZE_MAX

typedef struct {
    double count, threads, blocks, registers, shared_bytes;
} sm_limits;

typedef struct {
    call_launch *launches;
    size_t launch_count, kernel_count;
    double host_ns;
    double work_ns;     /* the sum of its launches */
    double idle_ns;     /* between its launches */
    double unpaired_ns; /* of its launches that have no partner */
    double overlap_ns;  /* what running launches at once saves */
    bool synchronizes, cpu_bound;
    bool is_paired; /* it is one side of a paired run */
    bool untraced;  /* it has work that `launches` lacks */
    const char *input_hash, *commit;
    const cJSON *config;
    hardware_counters counters;
    sm_limits sm;
    cJSON *fields; /* what the pointers borrow from */
} call_record;

call_launch launch_read(const cJSON *json, const cJSON *machine_code); /* both may be NULL */

/* The `kernels` of a result, which may be NULL. The caller frees the array, which borrows from it.
 */
call_launch *launches_read(const cJSON *result, size_t *count);

hardware_counters counters_read(const cJSON *json); /* all NaN for NULL */

/* False where the result has no timed launches, or too many. Call call_record_free() either way. */
bool call_record_read(call_record *call, const bench_result *result);
void call_record_free(call_record *call);
