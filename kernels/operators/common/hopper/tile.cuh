/* tile.cuh: swizzled tiles in shared memory, and ldmatrix and stmatrix between them and registers.
 *
 * A panel is a tile with rows of 128 bytes, such as 64 halves (fp16 or bf16). It has the 128-byte
 * swizzle that TMA and wgmma use: 16-byte piece p of row r is stored at p ^ (r % 8). A wider tile
 * is several panels, one after another.
 *
 * A fragment is a warp's 16 x 16 halves, in four registers per lane. With g = lane / 4 and t = lane
 * % 4, the registers hold columns 2t and 2t + 1 of row g; the same of row g + 8; and then both
 * again 8 columns to the right. Accumulators have the same layout, so acc[8j] to acc[8j + 7] pack
 * into fragment j of the next wgmma's A operand. */
#ifndef KB_HOPPER_TILE_CUH
#define KB_HOPPER_TILE_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "barrier.cuh"

constexpr int PANEL_ROW_BYTES = 128, PANEL_HALVES = 64;

template <int ROWS> struct alignas(1024) panel {
    uint8_t bytes[ROWS * PANEL_ROW_BYTES];

    __device__ __forceinline__ uint32_t piece_address(int row, int piece) const
    {
        return shared_address(bytes) + uint32_t(row * PANEL_ROW_BYTES + (piece ^ row % 8) * 16);
    }
};

template <int ROWS>
__device__ __forceinline__ uint4 load_piece(const panel<ROWS> &from, int row, int piece)
{
    uint4 bits;
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "r"(from.piece_address(row, piece))
                 : "memory");
    return bits;
}

struct fragment {
    uint32_t pairs[4];
};

template <typename T> __device__ __forceinline__ uint32_t pack_pair(float low, float high)
{
    uint32_t pair;
    if constexpr (std::is_same_v<T, __half>)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

template <typename T> __device__ __forceinline__ float2 unpack_pair(uint32_t pair)
{
    if constexpr (std::is_same_v<T, __half>)
        return __half22float2(*reinterpret_cast<const __half2 *>(&pair));
    else
        return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000U)};
}

template <typename T> __device__ __forceinline__ fragment pack_fragment(const float *acc)
{
    return {pack_pair<T>(acc[0], acc[1]), pack_pair<T>(acc[2], acc[3]),
            pack_pair<T>(acc[4], acc[5]), pack_pair<T>(acc[6], acc[7])};
}

/* TRANSPOSED: the fragment's rows are the panel's columns. */
enum orientation { K_MAJOR, TRANSPOSED };

/* This lane's ldmatrix or stmatrix address for the fragment at (row, column), multiples of 16. */
template <orientation HOW, int ROWS>
__device__ __forceinline__ uint32_t fragment_address(const panel<ROWS> &in, int row, int column)
{
    const int lane = int(threadIdx.x % 32), first = lane / 8 % 2, second = lane / 16;
    const int down = HOW == K_MAJOR ? first : second, across = HOW == K_MAJOR ? second : first;
    return in.piece_address(8 * down + lane % 8, column / 8 + across) +
           uint32_t(row * PANEL_ROW_BYTES);
}

#define KB_LOAD_FRAGMENT(how)                                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];"         \
                 : "=r"(f.pairs[0]), "=r"(f.pairs[1]), "=r"(f.pairs[2]), "=r"(f.pairs[3])          \
                 : "r"(address)                                                                    \
                 : "memory")

/* Lane 8i + r gives the address of row r of the i-th 8 x 8 matrix. */
template <orientation HOW> __device__ __forceinline__ fragment load_matrices(uint32_t address)
{
    fragment f;
    if constexpr (HOW == K_MAJOR)
        KB_LOAD_FRAGMENT("");
    else
        KB_LOAD_FRAGMENT(".trans");
    return f;
}

template <orientation HOW, int ROWS>
__device__ __forceinline__ fragment load_fragment(const panel<ROWS> &from, int row, int column)
{
    return load_matrices<HOW>(fragment_address<HOW>(from, row, column));
}

#define KB_STORE_FRAGMENT(how)                                                                     \
    asm volatile("stmatrix.sync.aligned.m8n8.x4" how                                               \
                 ".shared.b16 [%4], {%0, %1, %2, %3};" ::"r"(f.pairs[0]),                          \
                 "r"(f.pairs[1]), "r"(f.pairs[2]), "r"(f.pairs[3]), "r"(address)                   \
                 : "memory")

template <orientation HOW>
__device__ __forceinline__ void store_matrices(uint32_t address, fragment f)
{
    if constexpr (HOW == K_MAJOR)
        KB_STORE_FRAGMENT("");
    else
        KB_STORE_FRAGMENT(".trans");
}

template <orientation HOW, int ROWS>
__device__ __forceinline__ void store_fragment(panel<ROWS> &to, int row, int column, fragment f)
{
    store_matrices<HOW>(fragment_address<HOW>(to, row, column), f);
}

#endif
