/* wgmma_e4m3.cuh: wgmma in e4m3, acc[64 x N] += A[64 x 32] * B[32 x N], grouped as in wgmma.cuh.
 * Both operands must be K-major. FP8 wgmma keeps only about 14 bits of its fp32 accumulators. */
#ifndef KB_HOPPER_WGMMA_E4M3_CUH
#define KB_HOPPER_WGMMA_E4M3_CUH

#include "wgmma.cuh"

constexpr int SLAB_BYTES = 32;

/* The B operand of one wgmma: rows of 32 bytes with the 32-byte swizzle, which swaps the two
 * 16-byte pieces in the last 4 of every 8 rows. Slabs allow any K that is a multiple of 32, where
 * panels would need a multiple of 128. */
template <int ROWS> struct alignas(256) slab {
    uint4 pieces[2 * ROWS];

    __device__ __forceinline__ uint4 &piece(int row, int half)
    {
        return pieces[2 * row + (half ^ row / 4 % 2)];
    }
};

/* The descriptor of slabs[step]. */
template <int ROWS>
__device__ __forceinline__ operand<K_MAJOR> whole_slab(const slab<ROWS> *slabs, int step)
{
    constexpr uint64_t SWIZZLE_32_BYTES = 3ULL << 62, EIGHT_ROWS = 8 * SLAB_BYTES >> 4;
    const uint32_t address = (shared_address(slabs) & 0x3FFFF) >> 4;
    return {SWIZZLE_32_BYTES | EIGHT_ROWS << 32 |
            ((1 << 16 | address) + uint32_t(step * sizeof *slabs >> 4))};
}

/* `a` goes in the lowest byte. Values out of range saturate. */
__device__ __forceinline__ uint32_t pack_e4m3(float a, float b, float c, float d)
{
    uint32_t packed;
    asm("{\n.reg .b16 low, high;\n"
        "cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
        "cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n"
        "mov.b32 %0, {low, high};\n}"
        : "=r"(packed)
        : "f"(a), "f"(b), "f"(c), "f"(d));
    return packed;
}

/* Packs 16 accumulators as the next wgmma's A operand. An A register holds 4 adjacent columns, but
 * a lane's accumulators come in pairs. Shuffles are avoided by permuting K, so B must have each 16
 * of its K in this order too:
 *     0 1 8 9 2 3 10 11 4 5 12 13 6 7 14 15 */
__device__ __forceinline__ fragment pack_e4m3_fragment(const float *s)
{
    return {pack_e4m3(s[0], s[1], s[4], s[5]), pack_e4m3(s[2], s[3], s[6], s[7]),
            pack_e4m3(s[8], s[9], s[12], s[13]), pack_e4m3(s[10], s[11], s[14], s[15])};
}

// clang-format off
#define KB_ACC_48(at) KB_ACC_32(at), KB_ACC_16(at + 32)
#define KB_NAMES_48 KB_NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"

#define KB_DEFINE_WGMMA_E4M3(n, count, i0, i1, i2, i3, i4, i5) \
    __device__ __forceinline__ \
    void wgmma_e4m3(float (&d)[count], operand<K_MAJOR> a, operand<K_MAJOR> b, bool add = true) \
    { \
        KB_WGMMA("m64n" #n "k32.f32.e4m3.e4m3", count, i0, "%" #i1 ", %" #i2, "1, 1", \
                 "l"(a.descriptor), "l"(b.descriptor)); \
    } \
    __device__ __forceinline__ \
    void wgmma_e4m3(float (&d)[count], const fragment &a, operand<K_MAJOR> b, bool add = true) \
    { \
        KB_WGMMA("m64n" #n "k32.f32.e4m3.e4m3", count, i0, \
                 "{%" #i1 ",%" #i2 ",%" #i3 ",%" #i4 "}, %" #i5, "1, 1", "r"(a.pairs[0]), \
                 "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "l"(b.descriptor)); \
    }

KB_DEFINE_WGMMA_E4M3(96, 48, 48, 49, 50, 51, 52, 53)
KB_DEFINE_WGMMA_E4M3(128, 64, 64, 65, 66, 67, 68, 69)
// clang-format on

#endif
