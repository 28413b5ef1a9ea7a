/* Bound by memory bandwidth: under one flop for each byte moved.
 * A thread takes WIDTH adjacent pairs at one position in HEADS heads, so it reads its part of cos
 * and sin once for all of those heads. The heads of k are numbered after those of q, so that one
 * launch covers both tensors. */
#include <algorithm>

#include "common/lanes.cuh"
#include "common/vectors.cuh"
#include "kbench_math.h"
#include "rope.h"

/* The warps of a CTA take different heads at the same positions, so they share cos and sin in
 * L1. */
constexpr int BLOCK_WARPS = 5;

/* Divides any number below 2^31 with one multiplication, so that the loads are issued sooner. */
struct divisor {
    uint32_t value;
    uint64_t reciprocal;

    explicit divisor(int64_t by) : value(uint32_t(by)), reciprocal((1ULL << 63) / by + 1)
    {
    }
    __device__ uint32_t into(uint32_t number) const
    {
        return uint32_t(__umul64hi(2 * number, reciprocal));
    }
};

template <typename T> struct rope_args {
    const T *cos, *sin, *q, *k;
    T *q_out, *k_out;
    uint32_t hq, hk, head_elements, half;
    uint32_t runs_per_head; /* a run is WIDTH pairs */
    divisor runs_per_row, head_groups;
    bool backward;
};

template <typename T, int WIDTH> struct alignas(sizeof(T) * WIDTH) run {
    T at[WIDTH];
};

template <typename T, int WIDTH> struct halves {
    run<T, WIDTH> low, high;
};

template <int WIDTH, typename T>
static __device__ __forceinline__ halves<T, WIDTH> load_halves(const T *low, uint32_t half)
{
    return {*reinterpret_cast<const run<T, WIDTH> *>(low),
            *reinterpret_cast<const run<T, WIDTH> *>(low + half)};
}

template <typename T, int WIDTH>
static __device__ __forceinline__ halves<T, WIDTH>
rotate(const halves<T, WIDTH> &x, const halves<T, WIDTH> &cos, const halves<T, WIDTH> &crossing,
       float sign)
{
    halves<T, WIDTH> y;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        const float low = float(x.low.at[i]), high = float(x.high.at[i]);
        y.low.at[i] = T(low * float(cos.low.at[i]) - high * (sign * float(crossing.low.at[i])));
        y.high.at[i] = T(high * float(cos.high.at[i]) + low * (sign * float(crossing.high.at[i])));
    }
    return y;
}

template <typename T, int WIDTH, int HEADS>
static __global__ void rope_rotate_heads(const rope_args<T> args)
{
    const uint32_t tile = args.head_groups.into(blockIdx.x);
    const uint32_t group = blockIdx.x - tile * args.head_groups.value;
    const uint32_t own_run = tile * blockDim.x + threadIdx.x;
    if (own_run >= args.runs_per_head)
        return;
    const uint32_t in_head = own_run * WIDTH + args.runs_per_row.into(own_run) * args.half;
    const uint32_t first_head = (group * blockDim.y + threadIdx.y) * HEADS,
                   heads = args.hq + args.hk;
    const auto offset_of = [&](uint32_t head) {
        const uint32_t index =
            head < args.hq ? blockIdx.y * args.hq + head : blockIdx.y * args.hk + head - args.hq;
        return uint64_t(index) * args.head_elements + in_head;
    };

    halves<T, WIDTH> x[HEADS];
#pragma unroll
    for (uint32_t i = 0, head = first_head; i < HEADS; i++, head++)
        if (head < heads)
            x[i] =
                load_halves<WIDTH>((head < args.hq ? args.q : args.k) + offset_of(head), args.half);
    const uint64_t entry = uint64_t(blockIdx.y) * args.head_elements + in_head;
    const auto cos = load_halves<WIDTH>(args.cos + entry, args.half);
    /* The backward pass is the forward pass with the halves of sin swapped and negated. */
    const halves<T, WIDTH> crossing = {*reinterpret_cast<const run<T, WIDTH> *>(
                                           args.sin + entry + (args.backward ? args.half : 0)),
                                       *reinterpret_cast<const run<T, WIDTH> *>(
                                           args.sin + entry + (args.backward ? 0 : args.half))};
    keep_loads_above();

#pragma unroll
    for (uint32_t i = 0, head = first_head; i < HEADS; i++, head++)
        if (head < heads) {
            const auto y = rotate(x[i], cos, crossing, args.backward ? -1.0F : 1.0F);
            T *const low = (head < args.hq ? args.q_out : args.k_out) + offset_of(head);
            *reinterpret_cast<run<T, WIDTH> *>(low) = y.low;
            *reinterpret_cast<run<T, WIDTH> *>(low + args.half) = y.high;
        }
}

template <typename T, int WIDTH, int HEADS> static kb_status launch(kb_call *call)
{
    const rope_shape s = rope_shape_of(call);
    const kb_tensor *tensors = call->tensors;
    const uint32_t rows = std::min<uint32_t>(BLOCK_WARPS, (s.hq + s.hk + HEADS - 1) / HEADS);
    const dim3 block(BLOCK_WARPS / rows * WARP_SIZE, rows);
    const uint32_t block_heads = block.y * HEADS;
    const rope_args<T> args = {.cos = static_cast<const T *>(tensors[COS].data),
                               .sin = static_cast<const T *>(tensors[SIN].data),
                               .q = static_cast<const T *>(tensors[s.q].data),
                               .k = static_cast<const T *>(tensors[s.k].data),
                               .q_out = static_cast<T *>(tensors[s.q_out].data),
                               .k_out = static_cast<T *>(tensors[s.k_out].data),
                               .hq = uint32_t(s.hq),
                               .hk = uint32_t(s.hk),
                               .head_elements = uint32_t(s.t * s.d),
                               .half = uint32_t(s.d / 2),
                               .runs_per_head = uint32_t(s.t * s.d / 2 / WIDTH),
                               .runs_per_row = divisor(s.d / 2 / WIDTH),
                               .head_groups =
                                   divisor((s.hq + s.hk + block_heads - 1) / block_heads),
                               .backward = s.backward};
    const dim3 grid((args.runs_per_head + block.x - 1) / block.x * args.head_groups.value, s.batch);
    rope_rotate_heads<T, WIDTH, HEADS><<<grid, block, 0, cudaStream_t(call->stream)>>>(args);
    return kb_cuda_status(call, cudaGetLastError());
}

template <typename T> static kb_status launch_by_shape(kb_call *call)
{
    /* Four elements per load for 16-bit types too: twice the threads gain more than 16-byte
     * loads. */
    if (call->params[D].integer / 2 % VECTOR != 0)
        return launch<T, 1, 4>(call);
    return launch<T, VECTOR, 2>(call);
}

kb_status rope_heads_per_thread(kb_call *call)
{
    const kb_dtype dtype = call->tensors[COS].dtype;
    return dtype == KB_F32    ? launch_by_shape<float>(call)
           : dtype == KB_BF16 ? launch_by_shape<__nv_bfloat16>(call)
                              : launch_by_shape<__half>(call);
}
