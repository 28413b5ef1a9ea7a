/* Attention as a plain loop. A row is one query of one head. Its keys are divided among teams (see
 * team.h), and the teams' partial softmaxes are then merged. The host has one team. */
#include "kbench_math.h"
#include "sdpa_fp8.h"
#include "team.h"

typedef struct {
    sdpa_shape shape;
    kb_view q, k, v, descale_q, descale_k, descale_v, scale_o, o, amax_o, lse, amax_s;
    kb_view impls_o;
    bool for_lse_alone; /* rows are then numbered in lse's order, and v is not read */
} attention;

typedef struct {
    int64_t sequence;
    int32_t query, head;
} row;

/* A partial softmax: the largest score, Σ exp(score - peak), and Σ exp(score - peak) * v. */
typedef struct {
    kb_real peak, total, weighted[MAX_HEAD_LENGTH];
} summary;

KB_FUNCTION row row_at(const attention *a, int64_t number)
{
    const int32_t sq = a->shape.mask.sq, hq = a->shape.hq;
    const row at = {number / sq / hq, (int32_t)(a->for_lse_alone ? number % sq : number / hq % sq),
                    (int32_t)(a->for_lse_alone ? number / sq % hq : number % hq)};
    return at;
}

/* The row's offset in q and in o. */
KB_FUNCTION int64_t first_element_of(const sdpa_shape *s, row at)
{
    return ((at.sequence * s->mask.sq + at.query) * s->hq + at.head) * s->d;
}

KB_FUNCTION void summarise(const attention *a, row at, int team, int teams, summary *into)
{
    const sdpa_shape *s = &a->shape;
    const kb_real factor =
        (kb_real)s->scale * kb_load(&a->descale_q, 0) * kb_load(&a->descale_k, 0);
    kb_real query[MAX_HEAD_LENGTH / LANES], peak = -INFINITY, total = 0;
    for (int c = LANE; c < s->d; c += LANES) {
        query[c / LANES] = kb_load(&a->q, first_element_of(s, at) + c);
        into->weighted[c] = 0;
    }
    const token_range keys = mask_keys_of(s->mask, at.query, 1);
    for (int32_t key = keys.first + team; key < keys.end; key += teams) {
        const int64_t first =
            ((at.sequence * s->mask.sk + key) * s->hk + at.head / (s->hq / s->hk)) * s->d;
        kb_real dot = 0;
        for (int c = LANE; c < s->d; c += LANES)
            dot += query[c / LANES] * kb_load(&a->k, first + c);
        const kb_real score = factor * team_sum(dot);
        const kb_real kept = score > peak ? kb_exp(peak - score) : 1;
        peak = score > peak ? score : peak;
        const kb_real weight = kb_exp(score - peak);
        total = kept * total + weight;
        for (int c = LANE; !a->for_lse_alone && c < s->d; c += LANES)
            into->weighted[c] = kept * into->weighted[c] + weight * kb_load(&a->v, first + c);
    }
    if (LANE == 0) {
        into->peak = peak;
        into->total = total;
    }
}

KB_FUNCTION void merge_and_store(const attention *a, row at, const summary *parts, int teams)
{
    const sdpa_shape *s = &a->shape;
    kb_real peak = -INFINITY, total = 0, weighted[MAX_HEAD_LENGTH / LANES] = {0};
    for (int i = 0; i < teams; i++)
        peak = parts[i].peak > peak ? parts[i].peak : peak;
    for (int i = 0; i < teams && parts[i].total > 0; i++) {
        const kb_real kept = kb_exp(parts[i].peak - peak);
        total += kept * parts[i].total;
        for (int c = LANE; c < s->d; c += LANES)
            weighted[c / LANES] += kept * parts[i].weighted[c];
    }
    const kb_real largest_probability = total > 0 ? 1 / total : 0;
    const double limit = a->impls_o.dtype == KB_E4M3 ? (double)MAX_E4M3 : HUGE_VAL;
    for (int c = LANE; c < s->d; c += LANES) {
        const double value = kb_load(&a->descale_v, 0) * largest_probability * weighted[c / LANES];
        kb_store(&a->o, first_element_of(s, at) + c,
                 fmax(-limit, fmin(limit, kb_load(&a->scale_o, 0) * value)));
        raise_to(&a->amax_o, fabs(value));
    }
    kb_store(&a->lse, (at.sequence * s->hq + at.head) * s->mask.sq + at.query,
             peak + kb_log(total));
    raise_to(&a->amax_s, largest_probability);
}

#ifdef __CUDACC__
enum { TEAM_THREADS = 32, MAX_TEAMS = 32, KEYS_FOR_A_TEAM = 128 };

static __global__ void __launch_bounds__(TEAM_THREADS *MAX_TEAMS)
    attend_block_per_row(const __grid_constant__ attention a, kb_range rows)
{
    extern __shared__ summary parts[];
    for (int64_t i = blockIdx.x; i < rows.count; i += gridDim.x) {
        const row at = row_at(&a, rows.first + i);
        summarise(&a, at, (int)threadIdx.y, (int)blockDim.y, &parts[threadIdx.y]);
        __syncthreads();
        if (threadIdx.y == 0)
            merge_and_store(&a, at, parts, (int)blockDim.y);
        __syncthreads();
    }
}
#endif

static kb_status attend(kb_call *call, const attention *a, kb_range rows)
{
#ifdef __CUDACC__
    if (call->device->kind == KB_CUDA) {
        const int teams = min(MAX_TEAMS, 1 + sdpa_widest_row(a->shape.mask) / KEYS_FOR_A_TEAM);
        attend_block_per_row<<<(unsigned)fmin((double)rows.count, 0x1p20),
                               dim3(TEAM_THREADS, teams), teams * sizeof(summary),
                               (cudaStream_t)call->stream>>>(*a, rows);
        return kb_cuda_status(call, cudaGetLastError());
    }
#endif
    (void)call;
    for (int64_t i = 0; i < rows.count; i++) {
        summary whole;
        const row at = row_at(a, rows.first + i);
        summarise(a, at, 0, 1, &whole);
        merge_and_store(a, at, &whole, 1);
    }
    return KB_OK;
}

KB_FUNCTION void clear_maximum(const attention *a, int64_t which)
{
    kb_store(which == 0 ? &a->amax_o : &a->amax_s, 0, 0);
}

/* When the reference computes only a sample of rows, the largest |O| is unlikely to be in the
 * sample. So amax_o is compared with the maximum over the impl's own o, which is itself checked on
 * the sampled rows. */
KB_FUNCTION void take_maximum_from_o(const attention *a, int64_t number)
{
    double largest = 0;
    for (int c = 0; c < a->shape.d; c++)
        largest = fmax(largest, fabs((double)kb_load(&a->impls_o, number * a->shape.d + c)));
    raise_to(&a->amax_o, largest / kb_load(&a->scale_o, 0));
}

KB_DEFINE_LOOP(clear_maxima, attention, clear_maximum)
KB_DEFINE_LOOP(take_maxima_from_o, attention, take_maximum_from_o)

kb_status KB_MATH(sdpa_fp8)(kb_call *call)
{
    const int wanted = call->window ? call->window->tensor : TENSOR_COUNT;
    const attention a = {.shape = sdpa_shape_of(call),
                         .q = kb_reader(call, Q),
                         .k = kb_reader(call, K),
                         .v = kb_reader(call, V),
                         .descale_q = kb_reader(call, DESCALE_Q),
                         .descale_k = kb_reader(call, DESCALE_K),
                         .descale_v = kb_reader(call, DESCALE_V),
                         .scale_o = kb_reader(call, SCALE_O),
                         .o = kb_writer(call, O),
                         .amax_o = kb_writer(call, AMAX_O),
                         .lse = kb_writer(call, LSE),
                         .amax_s = kb_writer(call, AMAX_S),
                         .impls_o = kb_reader(call, O),
                         .for_lse_alone = wanted == LSE};
    const kb_range all = {0, (int64_t)a.shape.batch * a.shape.mask.sq * a.shape.hq}, both = {0, 2};
    if (wanted == O || wanted == LSE)
        return attend(call, &a, kb_units(call, all.count, 1));
    const kb_status status = clear_maxima(call, &a, both);
    if (status != KB_OK)
        return status;
    return wanted == AMAX_O && sdpa_checked_share(&a.shape) < 1 ? take_maxima_from_o(call, &a, all)
                                                                : attend(call, &a, all);
}
