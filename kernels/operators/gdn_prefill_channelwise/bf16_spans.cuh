/* bf16_spans.cuh: the products of tokens with each other, L and A of chunks.cuh, on the tensor
 * cores.
 *
 * A matrix product needs E(m, i) as a factor for m times a factor for i. The usual factors,
 * exp(-G[m]) and exp(G[i]), overflow. But for any boundary b between the two tokens,
 * E(m, i) = E(m, b) E(b, i), and neither factor exceeds 1. So a span is halved three times, and
 * each halving has one product, which serves the pairs of tokens that it separates. Tokens of
 * different spans meet at the end of the earlier span. The products are in tf32: bf16 is too
 * coarse, and small decays underflow fp16.
 *
 * A warp has one span. A quad of lanes has one token, and each of its lanes a quarter of the
 * channels. */
#ifndef GDN_PREFILL_BF16_SPANS_CUH
#define GDN_PREFILL_BF16_SPANS_CUH

#include "bf16_chunks.cuh"
#include "common/lanes.cuh"
#include "common/mma.cuh"
#include "common/vectors.cuh"

/* An octet is eight adjacent channels. A lane has every fourth octet of its token. */
constexpr int QUAD = 4, OCTET = 8, OCTETS = CHUNKED_KEY / OCTET / QUAD, HALVINGS = 3;
static_assert(SPAN == 1 << HALVINGS && SPAN * QUAD == WARP_SIZE);

struct alignas(16) octet : fragment {
};

__device__ __forceinline__ int own_lane()
{
    return int(threadIdx.x % WARP_SIZE);
}
__device__ __forceinline__ int own_row()
{
    return own_lane() / QUAD;
}
__device__ __forceinline__ int own_column()
{
    return own_lane() % QUAD * 2;
}
__device__ __forceinline__ int own_octet(int j)
{
    return j * QUAD + own_lane() % QUAD;
}

__device__ __forceinline__ octet load_octet(const bf16 *from)
{
    const uint4 bits = __ldg(reinterpret_cast<const uint4 *>(from));
    return {bits.x, bits.y, bits.z, bits.w};
}

__device__ __forceinline__ float element(const octet &values, int channel)
{
    const float2 pair = unpack_pair<bf16>(values.pairs[channel / 2]);
    return channel % 2 ? pair.y : pair.x;
}

/* Two SPAN x SPAN blocks, one above the other, as the accumulators of an mma. In each, a lane has
 * columns own_column() and the next of own_row(). The upper block belongs to the keys and the lower
 * to the queries. */
enum { OF_KEYS = 0, OF_QUERIES = 2, BLOCK_PAIR = 4 };

/* Adds the dot products of a span's keys and queries with the keys of the same or an earlier span.
 * The order of the channels is not the one that mma documents, but both operands share it. */
__device__ __forceinline__ void add_overlaps(float (&blocks)[BLOCK_PAIR], const float *k,
                                             const float *q, const float *earlier)
{
    const auto bits = [](float value) { return __float_as_uint(value); };
#pragma unroll
    for (int c = 0; c < OCTET; c += 2)
        mma_tf32(blocks, {bits(k[c]), bits(q[c]), bits(k[c + 1]), bits(q[c + 1])},
                 {bits(earlier[c]), bits(earlier[c + 1])});
}

/* A span's keys, decayed to its end, in shared memory. */
using span_keys = float4[OCTETS][OCTET / VECTOR][WARP_SIZE];

/* A lane's share of its token, and of the decays between that token and the next. The last token
 * has decays of 1. Those past it also have k = 0, so they leave the state unchanged. */
struct token_inputs {
    octet k[OCTETS] = {}, q[OCTETS] = {};
    float decay[OCTETS][OCTET];
    float beta = 0;

    __device__ __forceinline__ token_inputs(const prefill_args<bf16> &args, int64_t token,
                                            bool exists, bool is_last)
    {
#pragma unroll
        for (int i = 0; i < OCTETS * OCTET; i++)
            decay[i / OCTET][i % OCTET] = 1;
        /* One branch around all the loads keeps them together, so the warp waits for memory once.
         */
        if (!exists)
            return;
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            const int64_t at = token * CHUNKED_KEY + own_octet(j) * OCTET;
            if (!is_last) {
                const auto *const next =
                    reinterpret_cast<const float4 *>(args.decay + at + CHUNKED_KEY);
                const float4 decays[2] = {__ldg(next), __ldg(next + 1)};
#pragma unroll
                for (int c = 0; c < OCTET; c++)
                    decay[j][c] = element(decays[c / VECTOR], c % VECTOR);
            }
            k[j] = load_octet(args.k + at);
            q[j] = load_octet(args.q + at);
        }
        beta = float(args.beta[token]);
    }
};

/* That share, decayed from the start or to the end of a group of tokens. The group grows from the
 * token alone to the whole chunk. */
struct token_share {
    float k_from_start[OCTETS][OCTET], q_from_start[OCTETS][OCTET], k_to_end[OCTETS][OCTET];

    /* Grows the group to the span. Gives L and A inside the span, and stores the span's decays. */
    __device__ __forceinline__ void meet_own_span(const token_inputs &in,
                                                  float (&blocks)[BLOCK_PAIR], float *across)
    {
        /* found[0] is right for m = i, and found[h + 1] where h is the top bit of m ^ i. */
        float found[HALVINGS + 1][BLOCK_PAIR] = {};
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            float whole[OCTET];
#pragma unroll
            for (int c = 0; c < OCTET; c++) {
                whole[c] = in.decay[j][c];
                k_from_start[j][c] = element(in.k[j], c);
                q_from_start[j][c] = element(in.q[j], c);
                k_to_end[j][c] = k_from_start[j][c] * whole[c];
            }
            const uint32_t *const k = in.k[j].pairs, *const q = in.q[j].pairs;
#pragma unroll
            for (int i = 0; i < OCTET / 2; i += 2) /* with no decay, bf16 is exact */
                mma_bf16(found[0], {k[i], q[i], k[i + 1], q[i + 1]}, {k[i], k[i + 1]});
#pragma unroll
            for (int h = 0; h < HALVINGS; h++)
                meet_other_half(j, QUAD << h, whole, found[h + 1]);
            if (own_row() == 0) {
                store_vector(across + own_octet(j) * OCTET,
                             {whole[0], whole[1], whole[2], whole[3]});
                store_vector(across + own_octet(j) * OCTET + VECTOR,
                             {whole[4], whole[5], whole[6], whole[7]});
            }
        }
#pragma unroll
        for (int e = 0; e < BLOCK_PAIR; e++) {
            const int i = own_row(), m = own_column() + e % 2;
            blocks[e] = m == i && e >= OF_QUERIES ? found[0][e] : 0;
#pragma unroll
            for (int h = 0; h < HALVINGS; h++)
                if (m < i && (m ^ i) >> h)
                    blocks[e] = found[h + 1][e];
        }
    }

    /* Doubles the group, whose decays multiply to `whole`, with that of the lane `distance` away.
     */
    __device__ __forceinline__ void meet_other_half(int j, int distance, float (&whole)[OCTET],
                                                    float (&blocks)[BLOCK_PAIR])
    {
        add_overlaps(blocks, k_from_start[j], q_from_start[j], k_to_end[j]);
#pragma unroll
        for (int c = 0; c < OCTET; c++) {
            const float other = __shfl_xor_sync(ALL_LANES, whole[c], distance);
            /* From an if and an else, the compiler makes selects and copies, and spills. */
            asm("{\n.reg .pred later;\nsetp.ne.b32 later, %4, 0;\n"
                "@later mul.f32 %0, %0, %3;\n@later mul.f32 %1, %1, %3;\n"
                "@!later mul.f32 %2, %2, %3;\n}"
                : "+f"(k_from_start[j][c]), "+f"(q_from_start[j][c]), "+f"(k_to_end[j][c])
                : "f"(other), "r"(own_lane() & distance));
            whole[c] *= other;
        }
    }

    /* Call this while the group is the span. */
    __device__ __forceinline__ void share_keys(span_keys &to) const
    {
#pragma unroll
        for (int j = 0; j < OCTETS; j++)
#pragma unroll
            for (int c = 0; c < OCTET; c += VECTOR) {
                const float *const keys = &k_to_end[j][c];
                to[j][c / VECTOR][own_lane()] = {keys[0], keys[1], keys[2], keys[3]};
            }
    }

    /* Gives L and A with the span just before the group, and adds that span to the group. */
    __device__ __forceinline__ void meet_earlier_span(float (&blocks)[BLOCK_PAIR],
                                                      const span_keys &keys, const float *across)
    {
        /* Separate sums, so that an mma need not wait for the one before. */
        float sums[OCTETS][BLOCK_PAIR] = {};
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            float earlier[OCTET];
#pragma unroll
            for (int c = 0; c < OCTET; c++)
                earlier[c] = element(keys[j][c / VECTOR][own_lane()], c % VECTOR);
            add_overlaps(sums[j], k_from_start[j], q_from_start[j], earlier);
        }
#pragma unroll
        for (int e = 0; e < BLOCK_PAIR; e++)
            blocks[e] = sums[0][e] + sums[1][e] + sums[2][e] + sums[3][e];
        apply_decays(k_from_start, across);
        apply_decays(q_from_start, across);
    }

    __device__ __forceinline__ void add_later_span(const float *across)
    {
        apply_decays(k_to_end, across);
    }

    static __device__ __forceinline__ void apply_decays(float (&values)[OCTETS][OCTET],
                                                        const float *across)
    {
#pragma unroll
        for (int j = 0; j < OCTETS; j++)
#pragma unroll
            for (int c = 0; c < OCTET; c++)
                values[j][c] *= element(
                    load_vector(across + own_octet(j) * OCTET + c / VECTOR * VECTOR), c % VECTOR);
    }
};

#endif
