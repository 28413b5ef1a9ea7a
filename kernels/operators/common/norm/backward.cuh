/* The backward pass. Bound by memory bandwidth: about two flops for each byte moved.
 * A persistent kernel with one CTA per SM. Each CTA takes a strip of the columns, and a cluster
 * covers whole rows. A CTA's threads form teams. Each team works through its own rows, and loads
 * the next row while it computes the current one. A thread keeps the same columns throughout, and
 * accumulates their dw and db in registers. Rows are assigned to teams statically, so the gradients
 * are deterministic. */
#ifndef KB_COMMON_NORM_BACKWARD_CUH
#define KB_COMMON_NORM_BACKWARD_CUH

#include <cooperative_groups.h>

#include "common/prefetch.cuh"
#include "partials.cuh"
#include "team_sum.cuh"

/* At 16 columns, dw, db, the current row and the next row fill a thread's 128 registers. */
constexpr int BACKWARD_MAX_THREADS = 512, THREAD_COLUMNS = 16;

template <typename T> constexpr int THREAD_CHUNKS = THREAD_COLUMNS / CHUNK_ELEMENTS<T>;

template <typename T> struct backward_args {
    const chunk *x, *dy, *w;
    const float *mu, *rstd;
    chunk *dx;
    weight_gradients<T> gradients;
    uint32_t m, row_chunks, strip_chunks; /* m * row_chunks also fits in 32 bits */
    uint32_t rows_ahead;                  /* the L2 prefetch distance; 0 for no prefetch */
    float per_n;
    bool evict_first;
};

/* The chunks of a row that a thread owns: `first`, and then every 32nd, so that loads coalesce. */
struct thread_columns {
    uint32_t in_strip, first, end;

    template <typename T>
    __device__ explicit thread_columns(const backward_args<T> &args)
        : in_strip(threadIdx.x / WARP_SIZE * WARP_SIZE * THREAD_CHUNKS<T> +
                   threadIdx.x % WARP_SIZE),
          first(blockIdx.x * args.strip_chunks + in_strip),
          end(min(args.row_chunks, (blockIdx.x + 1) * args.strip_chunks))
    {
    }
    __device__ bool has(int i) const
    {
        return first + i * WARP_SIZE < end;
    }
};

/* A thread's part of one row, still packed. Chunks past the end of the row stay zero. */
template <typename T, bool CENTRED> struct row_inputs {
    chunk x[THREAD_CHUNKS<T>], dy[THREAD_CHUNKS<T>];
    float mu, rstd;

    __device__ __forceinline__ void load(const backward_args<T> &args, thread_columns columns,
                                         uint32_t row)
    {
        if (row >= args.m)
            return;
        const uint32_t at = row * args.row_chunks + columns.first;
        const chunk *xs = args.x + at, *dys = args.dy + at;
        const uint64_t policy = l2_policy(args.evict_first);
        /* Keeps both base addresses in registers; the compiler would recompute them per load. */
        asm volatile("" : "+l"(xs), "+l"(dys));
#pragma unroll
        for (int i = 0; i < THREAD_CHUNKS<T>; i++)
            if (columns.has(i)) {
                x[i] = load_once(xs + i * WARP_SIZE, policy);
                dy[i] = load_once(dys + i * WARP_SIZE, policy);
            }
        rstd = __ldg(args.rstd + row);
        mu = CENTRED ? __ldg(args.mu + row) : 0;
    }
};

/* For one chunk's columns: z and f of the current row, and dw and db summed over the rows so
 * far. */
template <typename T, bool CENTRED> struct chunk_terms {
    widened<T> z, f, dw, db;

    /* Takes in one row, and adds the chunk's part of Σ f*z and Σ f to `sums`. */
    __device__ __forceinline__ void take(chunk x, chunk dy, chunk w, float mu, float rstd,
                                         float2 &sums)
    {
#pragma unroll
        for (int i = 0; i < CHUNK_ELEMENTS<T>; i++) {
            const float given = widen_chunk<T>(dy).at[i];
            z.at[i] = (widen_chunk<T>(x).at[i] - (CENTRED ? mu : 0)) * rstd;
            f.at[i] = given * widen_chunk<T>(w).at[i];
            dw.at[i] += given * z.at[i];
            db.at[i] += given;
            sums = {sums.x + f.at[i] * z.at[i], CENTRED ? sums.y + f.at[i] : 0};
            /* Keeps z and f in registers; the compiler would recompute both for dx. */
            asm volatile("" : "+f"(z.at[i]), "+f"(f.at[i]));
        }
    }
    __device__ __forceinline__ chunk dx(float of_f, float of_z, float offset) const
    {
        widened<T> sum;
#pragma unroll
        for (int i = 0; i < CHUNK_ELEMENTS<T>; i++)
            sum.at[i] = fmaf(z.at[i], of_z, CENTRED ? fmaf(f.at[i], of_f, offset) : f.at[i] * of_f);
        return narrow_chunk(sum);
    }
};

template <typename T>
__device__ __forceinline__ void prefetch_row(const backward_args<T> &args, uint32_t row)
{
    if (row < args.m) {
        prefetch_to_l2(args.x + row * args.row_chunks, args.row_chunks * sizeof(chunk));
        prefetch_to_l2(args.dy + row * args.row_chunks, args.row_chunks * sizeof(chunk));
    }
}

/* Without this, a row already prefetched into L2 would still wait on DRAM for its mu and rstd. */
template <bool CENTRED, typename T>
__device__ __forceinline__ void prefetch_statistics(const backward_args<T> &args)
{
    constexpr uint32_t MAX_ROWS = 16384;
    if (const uint32_t bytes = min(args.m, MAX_ROWS) / VECTOR * sizeof(float4)) {
        prefetch_to_l2(args.rstd, bytes);
        if constexpr (CENTRED)
            prefetch_to_l2(args.mu, bytes);
    }
}

template <typename T, bool CENTRED>
__device__ __forceinline__ void
write_weight_gradients(const backward_args<T> &args, thread_columns columns,
                       const chunk_terms<T, CENTRED> (&terms)[THREAD_CHUNKS<T>])
{
    constexpr int GRADIENTS = 1 + CENTRED;
    extern __shared__ float4 dynamic_memory[];
    float *const of_teams = reinterpret_cast<float *>(dynamic_memory);
    const int strip = args.strip_chunks * CHUNK_ELEMENTS<T>;
#pragma unroll
    for (int i = 0; i < THREAD_CHUNKS<T>; i++)
        if (columns.has(i)) {
            float *const own = of_teams + threadIdx.y * GRADIENTS * strip +
                               (columns.in_strip + i * WARP_SIZE) * CHUNK_ELEMENTS<T>;
            store_widened(own, terms[i].dw);
            if constexpr (CENTRED)
                store_widened(own + strip, terms[i].db);
        }
    __syncthreads();
    add_up_teams<GRADIENTS>(args.gradients, of_teams, strip);
    cooperative_groups::this_grid().sync();
    add_up_clusters<GRADIENTS>(args.gradients);
}

/* The grid is (CTAs per cluster, clusters), and a CTA is (threads per team, teams). */
template <typename T, bool CENTRED>
static __global__ void __launch_bounds__(BACKWARD_MAX_THREADS, 1)
    norm_backward(const backward_args<T> args)
{
    constexpr int CHUNKS = THREAD_CHUNKS<T>;
    __shared__ team_sums<BACKWARD_MAX_THREADS> team;
    __shared__ chunk weights[CHUNKS][BACKWARD_MAX_THREADS];
    const thread_columns columns(args);
    const uint32_t thread = threadIdx.y * blockDim.x + threadIdx.x, step = blockDim.y * gridDim.y;
    const bool leads = threadIdx.x == 0 && blockIdx.x == 0, prefetches = leads && args.rows_ahead;
    uint32_t row = threadIdx.y * gridDim.y + blockIdx.y;

    row_inputs<T, CENTRED> next = {};
    next.load(args, columns, row);
    chunk w[CHUNKS] = {};
#pragma unroll
    for (int i = 0; i < CHUNKS; i++)
        if (columns.has(i))
            w[i] = __ldg(args.w + columns.first + i * WARP_SIZE);
    if (leads && row == 0)
        prefetch_statistics<CENTRED>(args);
#pragma unroll 1
    for (uint32_t early = row; prefetches && early < args.rows_ahead; early += step)
        prefetch_row(args, early + step);
    team.open(gridDim.x);
#pragma unroll
    for (int i = 0; i < CHUNKS; i++)
        weights[i][thread] = w[i];

    chunk_terms<T, CENTRED> terms[CHUNKS] = {};
    for (unsigned round = 0; row < args.m; row += step, round++) {
        const float rstd = next.rstd;
        float2 sums = {};
#pragma unroll
        for (int i = 0; i < CHUNKS; i++)
            terms[i].take(next.x[i], next.dy[i], weights[i][thread], next.mu, rstd, sums);
        next.load(args, columns, row + step);
        if (prefetches)
            prefetch_row(args, row + step + args.rows_ahead);
        sums = team.sum(sums, round, blockIdx.x, gridDim.x);
        const float of_sum = -rstd * args.per_n;
        chunk *const dx = args.dx + (row * args.row_chunks + columns.first);
#pragma unroll
        for (int i = 0; i < CHUNKS; i++)
            if (columns.has(i))
                dx[i * WARP_SIZE] = terms[i].dx(rstd, of_sum * sums.x, of_sum * sums.y);
    }
    write_weight_gradients(args, columns, terms);
}

#endif
