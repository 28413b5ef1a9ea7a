/* wgmma.cuh: wgmma in fp16 or bf16, acc[64 x N] += A[64 x 16] * B[16 x N]. Warp w of the warpgroup
 * holds rows 16w to 16w + 15, laid out as in tile.cuh, and N is twice the length of `acc`. A wgmma
 * group is: wgmma_begin(), one or more wgmma(), wgmma_commit(), wgmma_wait(). */
#ifndef KB_HOPPER_WGMMA_CUH
#define KB_HOPPER_WGMMA_CUH

#include "tile.cuh"

/* The descriptor of an operand in shared memory. K_MAJOR: K runs along each row of the panel.
 * TRANSPOSED (MN-major): K runs from row to row. */
template <orientation HOW> struct operand {
    uint64_t descriptor;
};

__device__ __forceinline__ uint64_t describe_swizzled(uint32_t address, uint32_t panel_bytes)
{
    constexpr uint64_t SWIZZLE_128_BYTES = 1ULL << 62, EIGHT_ROWS = 8 * PANEL_ROW_BYTES >> 4;
    return SWIZZLE_128_BYTES | EIGHT_ROWS << 32 |
           (panel_bytes >> 4 << 16 | (address & 0x3FFFF) >> 4);
}

/* A K-major operand: the `step`th 32 bytes of K, counted across the tile's panels, in the rows from
 * `row` on. `row` must be a multiple of 8. */
template <int ROWS>
__device__ __forceinline__ operand<K_MAJOR> along_rows(const panel<ROWS> *tile, int step,
                                                       int row = 0)
{
    const int offset = step / 4 * int(sizeof *tile) + step % 4 * 32 + row * PANEL_ROW_BYTES;
    return {describe_swizzled(shared_address(tile), 16) + uint32_t(offset >> 4)};
}

/* An MN-major operand: the `step`th 16 rows. It spans one panel for each 64 of M or N. */
template <int ROWS>
__device__ __forceinline__ operand<TRANSPOSED> down_rows(const panel<ROWS> *tile, int step)
{
    const int offset = 16 * step * PANEL_ROW_BYTES;
    return {describe_swizzled(shared_address(tile), sizeof *tile) + uint32_t(offset >> 4)};
}

/* A K-major operand without swizzle whose rows are single 16-byte pieces, each read twice to make
 * up K. Groups of 8 rows are `group_bytes` apart, and with 0 every group is the same one. */
__device__ __forceinline__ operand<K_MAJOR> repeated_pieces(const void *rows, uint32_t group_bytes)
{
    return {uint64_t(group_bytes >> 4) << 32 | (shared_address(rows) & 0x3FFFF) >> 4};
}

/* Keeps the compiler from moving a use of these registers across the asm statements around it. */
template <int COUNT> __device__ __forceinline__ void pin(float (&acc)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++) /* a range-for can leave the array in local memory */
        asm volatile("" : "+f"(acc[i])::"memory");
}

template <int COUNT> __device__ __forceinline__ void pin(fragment (&fragments)[COUNT])
{
#pragma unroll
    for (int i = 0; i < 4 * COUNT; i++)
        asm volatile("" : "+r"(fragments[i / 4].pairs[i % 4])::"memory");
}

/* wgmma.fence. Pass the accumulators and A fragments that ordinary instructions have written. */
template <typename... Registers> __device__ __forceinline__ void wgmma_begin(Registers &...written)
{
    (pin(written), ...);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all but the last PENDING wgmma groups. Pass the accumulators that the finished groups
 * wrote, so that the compiler cannot read them earlier. */
template <int PENDING = 0, typename... Registers>
__device__ __forceinline__ void wgmma_wait(Registers &...finished)
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    (pin(finished), ...);
}

/* Inline assembly has no arrays, so each width spells out its registers. */
// clang-format off
#define KB_ACC_8(at) "+f"(d[at]), "+f"(d[at + 1]), "+f"(d[at + 2]), "+f"(d[at + 3]), \
    "+f"(d[at + 4]), "+f"(d[at + 5]), "+f"(d[at + 6]), "+f"(d[at + 7])
#define KB_ACC_16(at) KB_ACC_8(at), KB_ACC_8(at + 8)
#define KB_ACC_32(at) KB_ACC_16(at), KB_ACC_16(at + 16)
#define KB_ACC_64(at) KB_ACC_32(at), KB_ACC_32(at + 32)
#define KB_ACC_128(at) KB_ACC_64(at), KB_ACC_64(at + 64)
#define KB_TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define KB_NAMES_8 "%0,%1,%2,%3,%4,%5,%6,%7"
#define KB_NAMES_16 KB_NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define KB_NAMES_32 KB_NAMES_16 ",%16,%17,%18,%19" KB_TEN(2) ",%30,%31"
#define KB_NAMES_64 KB_NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39" KB_TEN(4) KB_TEN(5) ",%60,%61,%62,%63"
#define KB_NAMES_128 KB_NAMES_64 ",%64,%65,%66,%67,%68,%69" KB_TEN(7) KB_TEN(8) KB_TEN(9) \
    KB_TEN(10) KB_TEN(11) ",%120,%121,%122,%123,%124,%125,%126,%127"

/* `shape` is, for example, "m64n64k16.f32.f16.f16". `keep` is the asm operand number of scale-d. */
#define KB_WGMMA(shape, count, keep, operands, scales, ...) \
    asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %" #keep ", 0;\n" \
                 "wgmma.mma_async.sync.aligned." shape " {" KB_NAMES_##count "}, " operands \
                 ", add, " scales ";\n}" : KB_ACC_##count(0) : "r"(int(add)), __VA_ARGS__)

#define KB_WGMMA_HALVES(n, ...) \
    if constexpr (std::is_same_v<T, __half>) KB_WGMMA("m64n" #n "k16.f32.f16.f16", __VA_ARGS__); \
    else KB_WGMMA("m64n" #n "k16.f32.bf16.bf16", __VA_ARGS__)

/* Defines wgmma() for N = n, with `count` accumulators per thread. i0 to i6 are the asm operand
 * numbers after the accumulators. With `add` false the product overwrites the accumulators. */
#define KB_DEFINE_WGMMA(n, count, i0, i1, i2, i3, i4, i5, i6) \
    template <typename T, orientation A, orientation B> __device__ __forceinline__ \
    void wgmma(float (&d)[count], operand<A> a, operand<B> b, bool add = true) \
    { \
        KB_WGMMA_HALVES(n, count, i0, "%" #i1 ", %" #i2, "1, 1, %" #i3 ", %" #i4, \
                        "l"(a.descriptor), "l"(b.descriptor), "n"(int(A)), "n"(int(B))); \
    } \
    template <typename T, orientation B> __device__ __forceinline__ \
    void wgmma(float (&d)[count], const fragment &a, operand<B> b, bool add = true) \
    { \
        KB_WGMMA_HALVES(n, count, i0, "{%" #i1 ",%" #i2 ",%" #i3 ",%" #i4 "}, %" #i5, "1, 1, %" #i6, \
                        "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), \
                        "l"(b.descriptor), "n"(int(B))); \
    }

KB_DEFINE_WGMMA(16, 8, 8, 9, 10, 11, 12, 13, 14)
KB_DEFINE_WGMMA(32, 16, 16, 17, 18, 19, 20, 21, 22)
KB_DEFINE_WGMMA(64, 32, 32, 33, 34, 35, 36, 37, 38)
KB_DEFINE_WGMMA(128, 64, 64, 65, 66, 67, 68, 69, 70)
KB_DEFINE_WGMMA(256, 128, 128, 129, 130, 131, 132, 133, 134)
// clang-format on

#endif
