/* evidence.h: what two results record of one call's launches, code and counters, side by side. It
 * is pure. A number that a result does not give is NaN, so no comparison with it holds. */
#pragma once

#include "model/result.h"
#include "model/run.h"

/* The fields of a result that only evidence needs, ending with NULL. */
extern const char *const evidence_fields[];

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
    size_t partner; /* the same launch on the other side, or NO_PARTNER */
} call_launch;

#define NO_PARTNER SIZE_MAX

typedef struct {
    call_launch *launches;
    size_t launch_count, kernel_count;
    double host_ns;
    double work_ns;     /* the sum of its launches */
    double idle_ns;     /* between its launches */
    double unpaired_ns; /* of its launches that have no partner */
    double overlap_ns;  /* what running launches at once saves */
    bool synchronizes, cpu_bound;
    bool untraced; /* it has work that `launches` lacks */
    const char *input_hash;
    const cJSON *config;
    hardware_counters counters;
    cJSON *fields; /* what the pointers borrow from */
} call_record;

typedef struct {
    double count, threads, blocks, registers, shared_bytes;
} sm_limits;

typedef struct {
    call_record base, head;
    sm_limits sm;
    bool same_commit;
    bool same_launches; /* the machine code, its launch sizes and their order */
    bool on_cpu;        /* the slowdown is that of `host_ns`, and not of the figure */
    double slowdown_ns;
    double kernel_slowdown_ns; /* of the kernels that both sides launch */
    /* Of those, the one that slowed most; without one, both have only NaN. */
    call_launch before, after;
} evidence;

/* False where a side has no timed launches. Else the caller calls evidence_free(). */
bool evidence_read(evidence *seen, const bench_result *base, const bench_result *head, bool on_cpu);
void evidence_free(evidence *seen);

/* A kernel's name without its template arguments and parameters. */
typedef struct {
    char text[64];
} short_name;
short_name evidence_name(const call_launch *launch);
