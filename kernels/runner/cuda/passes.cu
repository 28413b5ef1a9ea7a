/* The passes of passes.h as kernels. They are bound by memory or by index arithmetic, and only
 * those that run for every sample are worth a fast path. */
#include "runner/cuda/kernels.h"

constexpr int THREADS = 256;

static int blocks_for(int64_t items, int64_t most)
{
    const int64_t blocks = (items + THREADS - 1) / THREADS;
    return (int)(blocks < 1 ? 1 : blocks < most ? blocks : most);
}

static __device__ int64_t first_item()
{
    return (int64_t)blockIdx.x * THREADS + threadIdx.x;
}

static __device__ int64_t item_step()
{
    return (int64_t)gridDim.x * THREADS;
}

/* The first `vectors` 16-byte pieces are written whole, and the rest element by element. */
static __global__ void fill_elements(const __grid_constant__ kb_view view, int width,
                                     uint64_t repeated_bits, int64_t vectors)
{
    for (int64_t i = first_item(); i < vectors; i += item_step())
        ((ulonglong2 *)view.data)[i] = make_ulonglong2(repeated_bits, repeated_bits);
    for (int64_t i = vectors * 16 / width + first_item(); i < view.end; i += item_step())
        pass_fill(&view, i, width, repeated_bits);
}

void launch_fill(const kb_view *view, uint64_t bits, cudaStream_t stream)
{
    const int width = (int)kb_dtype_bytes(view->dtype);
    for (int filled = width; filled < 8; filled *= 2)
        bits |= bits << (8 * filled);
    const bool whole = view->strided_rank == 0 && (uintptr_t)view->data % 16 == 0;
    const int64_t vectors = whole ? view->end * width / 16 : 0;
    fill_elements<<<blocks_for(whole ? vectors : view->end, 1 << 16), THREADS, 0, stream>>>(
        *view, width, bits, vectors);
}

static __global__ void draw_elements(const __grid_constant__ kb_view view, kb_draw draw,
                                     uint64_t seed)
{
    for (int64_t i = first_item(); i < view.end; i += item_step())
        pass_draw(&view, i, draw, seed);
}

void launch_draw(const kb_view *view, kb_draw draw, uint64_t seed, cudaStream_t stream)
{
    draw_elements<<<blocks_for(view->end, 1 << 14), THREADS, 0, stream>>>(*view, draw, seed);
}

static __global__ void alter_elements(const __grid_constant__ kb_view view,
                                      const __grid_constant__ alteration how)
{
    for (int64_t i = first_item(); i < view.end; i += item_step())
        pass_alter(&view, i, &how);
}

void launch_alter(const kb_view *view, const alteration *how, cudaStream_t stream)
{
    alter_elements<<<blocks_for(view->end, 1 << 14), THREADS, 0, stream>>>(*view, *how);
}

/* Merges every thread's totals in a fixed order, and stores the block's. */
template <typename Totals, void merge(Totals *, const Totals *)>
static __device__ void store_block_totals(const Totals &own, Totals *per_block)
{
    __shared__ Totals shared[THREADS];
    shared[threadIdx.x] = own;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            merge(&shared[threadIdx.x], &shared[threadIdx.x + half]);
    }
    if (threadIdx.x == 0)
        per_block[blockIdx.x] = shared[0];
}

static __global__ void scan_elements(const __grid_constant__ kb_view view, scan_query query,
                                     scan_totals *partials)
{
    scan_totals totals = scan_nothing();
    for (int64_t i = first_item(); i < view.end; i += item_step())
        pass_scan(&view, i, query, &totals);
    store_block_totals<scan_totals, scan_merge>(totals, partials);
}

int launch_scan(const kb_view *view, scan_query query, scan_totals *partials, cudaStream_t stream)
{
    const int blocks = blocks_for(view->end / 8, SCAN_BLOCKS);
    scan_elements<<<blocks, THREADS, 0, stream>>>(*view, query, partials);
    return blocks;
}

static __global__ void copy_spot_elements(const __grid_constant__ spot_query query)
{
    pass_copy_spot(&query, (int)threadIdx.x);
}

void launch_copy_spots(const spot_query *query, cudaStream_t stream)
{
    copy_spot_elements<<<1, SPOT_COUNT, 0, stream>>>(*query);
}

/* blockIdx.y is the part. The first sample is read as streaming data, so that with a warm cache it
 * does not evict the impl's tensors. */
static __global__ void find_distances(const __grid_constant__ sample_comparison pair)
{
    const compared_part &part = pair.parts[blockIdx.y];
    const int per_vector = 16 / part.width;
    const int64_t vectors = part.count / per_vector;
    unsigned long long largest =
        first_item() == 0 ? pass_distance(&part, vectors * per_vector, part.count) : 0;
    for (int64_t i = first_item(); i < vectors; i += item_step()) {
        const ulonglong2 now = ((const ulonglong2 *)part.now)[i];
        const ulonglong2 first = __ldcs((const ulonglong2 *)part.first + i);
        if (now.x != first.x || now.y != first.y)
            largest = max(largest, (unsigned long long)pass_distance(&part, i * per_vector,
                                                                     (i + 1) * per_vector));
    }
    auto *current = (unsigned long long *)&pair.farthest->current[blockIdx.y];
    if (largest > 0 && largest > __ldcg(current))
        atomicMax(current, largest);
}

static __global__ void rank_sample(const __grid_constant__ sample_comparison pair)
{
    pass_rank_sample(&pair);
}

static __global__ void copy_if_farthest(const __grid_constant__ sample_comparison pair)
{
    if (pair.farthest->sample_number != pair.sample_number)
        return;
    const compared_part &part = pair.parts[blockIdx.y];
    const int64_t bytes = part.count * part.width, vectors = bytes / 16;
    for (int64_t i = first_item(); i < vectors; i += item_step())
        __stcs((ulonglong2 *)part.farthest + i, ((const ulonglong2 *)part.now)[i]);
    for (int64_t i = vectors * 16 + first_item(); i < bytes; i += item_step())
        part.farthest[i] = part.now[i];
}

void launch_keep_farthest(const sample_comparison *pair, cudaStream_t stream)
{
    int64_t vectors = 0;
    for (const compared_part *part = pair->parts; part < pair->parts + pair->count; part++)
        vectors = max(vectors, part->count * part->width / 16);
    const dim3 grid(blocks_for(vectors, 1 << 12), pair->count);
    find_distances<<<grid, THREADS, 0, stream>>>(*pair);
    rank_sample<<<1, 1, 0, stream>>>(*pair);
    copy_if_farthest<<<grid, THREADS, 0, stream>>>(*pair);
}

static __global__ void compare_block(const __grid_constant__ comparison pair, error_totals *blocks)
{
    const int64_t start = (int64_t)blockIdx.x * ERROR_BLOCK_ELEMENTS;
    const int64_t end = pass_earlier(start + ERROR_BLOCK_ELEMENTS, pair.count);
    error_totals totals = errors_nothing();
    for (int64_t i = start + threadIdx.x; i < end; i += THREADS)
        pass_compare(&pair, i, &totals);
    store_block_totals<error_totals, errors_merge>(totals, blocks);
}

void launch_compare(const comparison *pair, error_totals *blocks, cudaStream_t stream)
{
    const int64_t count = (pair->count + ERROR_BLOCK_ELEMENTS - 1) / ERROR_BLOCK_ELEMENTS;
    compare_block<<<(unsigned)count, THREADS, 0, stream>>>(*pair, blocks);
}
