/* workspace.cuh: the data that the two kernels of `tuned` pass to each other. */
#ifndef ATTENTION_BWD_WORKSPACE_CUH
#define ATTENTION_BWD_WORKSPACE_CUH

#include "schedule.h"

/* What is added to every q.k and to every dout.v of one query: -lse / scale, and -dout.o. A wgmma
 * adds them, so each is an fp32 value split exactly into three bf16 values, followed by a zero. */
struct alignas(16) row_terms {
    uint2 of_scores, of_dp;
};
static_assert(sizeof(row_terms) == ROW_TERMS_BYTES);

/* Whether a chain's queries and keys have a mean that is large beside their spread. */
struct alignas(2) found_means {
    bool in_q, in_k;
};
static_assert(sizeof(found_means) == FOUND_MEANS_BYTES);

struct workspace {
    int *next_ticket, *turns_done;
    float *sums;
    row_terms *terms;
    found_means *means;
};

inline workspace workspace_of(const kb_call *call, const schedule &plan)
{
    char *base = static_cast<char *>(call->workspace);
    const workspace_layout at = workspace_layout_of(&plan);
    return {reinterpret_cast<int *>(base), reinterpret_cast<int *>(base) + 1,
            reinterpret_cast<float *>(base + at.sums_offset),
            reinterpret_cast<row_terms *>(base + at.terms_offset),
            reinterpret_cast<found_means *>(base + at.means_offset)};
}

/* Computes the row terms, looks for means and zeroes the counters. It also zeroes grad_q in the
 * tiles that see no key, since no work item visits them. */
kb_status open_workspace(kb_call *call, const schedule &plan);

#endif
