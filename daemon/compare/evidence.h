/* evidence.h: the calls of two results side by side, with each launch of the base paired with its
 * counterpart in the head. It is pure. */
#pragma once

#include "model/call_record.h"
#include "model/run.h"

typedef struct {
    call_record base, head;
    sm_limits sm;
    bool same_commit;
    bool same_launches; /* the machine code, its launch sizes and their order */
    bool on_cpu;        /* the slowdown is that of `host_ns`, and not of the GPU time */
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
