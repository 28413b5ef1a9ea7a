/* bf16_spans.cuh: the products of tokens with each other, L and A of chunks.cuh, on the tensor
 * cores.
 *
 * A matrix product needs E(m, i) as a factor for m times a factor for i. The usual factors,
 * exp(-G[m]) and exp(G[i]), overflow. But for any boundary b between the two tokens,
 * E(m, i) = E(m, b) E(b, i), and neither factor exceeds 1. So a span is halved three times, and
 * each halving has one product, which serves the pairs of tokens that it separates. Tokens of
 * different spans meet at the end of the earlier span.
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

__device__ __forceinline__ octet rounded(const float *values)
{
    return {pack_fragment<bf16>(values)};
}

__device__ __forceinline__ octet operator*(octet values, octet factors)
{
#pragma unroll
    for (int i = 0; i < OCTET / 2; i++)
        asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(values.pairs[i]) : "r"(factors.pairs[i]));
    return values;
}

/* As operator*, but in fp32. */
__device__ __forceinline__ void multiply(octet values, const float *factors, float *products)
{
#pragma unroll
    for (int i = 0; i < OCTET / 2; i++) {
        const float2 pair = unpack_pair<bf16>(values.pairs[i]);
        products[2 * i] = pair.x * factors[2 * i];
        products[2 * i + 1] = pair.y * factors[2 * i + 1];
    }
}

/* Two SPAN x SPAN blocks, one above the other, as the accumulators of an mma. In each, a lane has
 * columns own_column() and the next of own_row(). The upper block belongs to the keys and the lower
 * to the queries. */
enum { OF_KEYS = 0, OF_QUERIES = 2, BLOCK_PAIR = 4 };

/* Adds the dot products of a span's keys and queries with the keys of the same or an earlier span.
 * The order of the channels is not the one that mma documents, but both operands share it. */
__device__ __forceinline__ void add_overlaps(float (&blocks)[BLOCK_PAIR], octet k, octet q,
                                             octet earlier)
{
#pragma unroll
    for (int i = 0; i < OCTET / 2; i += 2)
        mma_bf16(blocks, {k.pairs[i], q.pairs[i], k.pairs[i + 1], q.pairs[i + 1]},
                 {earlier.pairs[i], earlier.pairs[i + 1]});
}

/* A lane's share of its token, which belongs to a group of tokens that grows from the token alone
 * to the whole chunk. A token past the end of the prompt has k = 0 and decays of 1, which leave the
 * state unchanged. */
struct token_share {
    octet k[OCTETS] = {}, q[OCTETS] = {};
    float before[OCTETS][OCTET]; /* the group's decays up to and including the token */
    float after[OCTETS][OCTET];  /* the rest of them */
    float beta = 0;

    __device__ __forceinline__ void load(const prefill_args<bf16> &args, int64_t token, bool exists)
    {
#pragma unroll
        for (int i = 0; i < OCTETS * OCTET; i++)
            before[i / OCTET][i % OCTET] = after[i / OCTET][i % OCTET] = 1;
        /* One branch around all the loads keeps them together, so the warp waits for memory once.
         */
        if (!exists)
            return;
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            const int64_t at = token * CHUNKED_KEY + own_octet(j) * OCTET;
            const float4 decays[2] = {
                __ldg(reinterpret_cast<const float4 *>(args.decay + at)),
                __ldg(reinterpret_cast<const float4 *>(args.decay + at + VECTOR))};
#pragma unroll
            for (int c = 0; c < OCTET; c++)
                before[j][c] = element(decays[c / VECTOR], c % VECTOR);
            k[j] = load_octet(args.k + at);
            q[j] = load_octet(args.q + at);
        }
        beta = float(args.beta[token]);
    }

    /* Grows the group to the span. Gives L and A inside the span, and stores the span's decays. */
    __device__ __forceinline__ void meet_own_span(float (&blocks)[BLOCK_PAIR], float *across)
    {
        /* found[0] is right for m = i, and found[h + 1] where h is the top bit of m ^ i. */
        float found[HALVINGS + 1][BLOCK_PAIR] = {};
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            float whole[OCTET];
#pragma unroll
            for (int c = 0; c < OCTET; c++)
                whole[c] = before[j][c];
            add_overlaps(found[0], k[j], q[j], k[j]);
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
        const bool is_later = own_lane() & distance;
        float to_boundary[OCTET];
#pragma unroll
        for (int c = 0; c < OCTET; c++) {
            to_boundary[c] = is_later ? before[j][c] : after[j][c];
            const float other = __shfl_xor_sync(ALL_LANES, whole[c], distance);
            if (is_later)
                before[j][c] *= other;
            else
                after[j][c] *= other;
            whole[c] *= other;
        }
        const octet factors = rounded(to_boundary), keys = k[j] * factors;
        add_overlaps(blocks, keys, q[j] * factors, keys);
    }

    /* Gives L and A with the span just before the group, whose keys are decayed to its end. */
    __device__ __forceinline__ void meet_earlier_span(float (&blocks)[BLOCK_PAIR],
                                                      const octet (&keys)[OCTETS][WARP_SIZE]) const
    {
#pragma unroll
        for (int j = 0; j < OCTETS; j++) {
            const octet factors = rounded(before[j]);
            add_overlaps(blocks, k[j] * factors, q[j] * factors, keys[j][own_lane()]);
        }
    }

    /* Grows `before` or `after` by a span with these decays. */
    static __device__ __forceinline__ void extend(float (&decays)[OCTETS][OCTET],
                                                  const float *across)
    {
#pragma unroll
        for (int j = 0; j < OCTETS; j++)
#pragma unroll
            for (int c = 0; c < OCTET; c++)
                decays[j][c] *= element(
                    load_vector(across + own_octet(j) * OCTET + c / VECTOR * VECTOR), c % VECTOR);
    }
};

#endif
