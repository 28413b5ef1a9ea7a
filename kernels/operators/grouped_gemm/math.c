/* The GEMMs as a plain loop. A unit of work is an 8 x 8 patch of c, so that each load serves 8
 * sums. That makes the reference fast enough to check every element of the largest shapes. A
 * patch's rows are adjacent and its columns are strided, so that adjacent units' loads coalesce. */
#include "grouped_gemm.h"
#include "kbench_math.h"

enum { SIDE = 8 };

typedef struct {
    gemm_shape shape;
    int64_t spread;
    kb_view a, b, offsets, c;
} products;

typedef struct {
    int64_t group, first_row, end_row, first_column;
} patch;

KB_FUNCTION int64_t smaller(int64_t x, int64_t y)
{
    return x < y ? x : y;
}

/* Out-of-range rows and columns are clamped to the last valid one. */
KB_FUNCTION void sum_patch(const products *p, patch at, kb_dtype dtype, kb_real sums[SIDE][SIDE])
{
    const int64_t n = p->shape.n, k = p->shape.k, matrix = p->shape.shared_b ? 0 : at.group;
    for (int64_t i = 0; i < k; i++) {
        kb_real a[SIDE], b[SIDE];
        for (int j = 0; j < SIDE; j++) {
            const int64_t row = smaller(at.first_row + j, at.end_row - 1);
            const int64_t column = smaller(at.first_column + j * p->spread, n - 1);
            a[j] = (kb_real)kb_load_at(p->a.data, dtype, row * k + i);
            b[j] = (kb_real)kb_load_at(p->b.data, dtype, (matrix * k + i) * n + column);
        }
        for (int down = 0; down < SIDE; down++)
            for (int across = 0; across < SIDE; across++)
                sums[down][across] += a[down] * b[across];
    }
}

KB_FUNCTION void compute_patch(const products *p, patch at)
{
    kb_real sums[SIDE][SIDE] = {{0}};
    /* With the dtype a compile-time constant, the compiler keeps all of a step's loads in
     * flight. */
    if (p->a.dtype == KB_BF16)
        sum_patch(p, at, KB_BF16, sums);
    else
        sum_patch(p, at, p->a.dtype, sums);
    for (int64_t row = at.first_row; row < at.end_row; row++)
        for (int64_t j = 0, column = at.first_column; column < p->shape.n; j++, column += p->spread)
            kb_store(&p->c, row * p->shape.n + column, sums[row - at.first_row][j]);
}

KB_FUNCTION int64_t offset_of(const products *p, int64_t group)
{
    return (int64_t)kb_load_at(p->offsets.data, p->offsets.dtype, group);
}

/* A unit's rows can span several groups, and each group's rows make a separate patch. */
KB_FUNCTION void compute_unit(const products *p, int64_t unit)
{
    const int64_t first_row = unit / p->spread * SIDE;
    for (int64_t group = 0; group < p->shape.groups; group++) {
        const int64_t begin = offset_of(p, group);
        const patch at = {group, begin > first_row ? begin : first_row,
                          smaller(offset_of(p, group + 1), first_row + SIDE), unit % p->spread};
        if (at.first_row < at.end_row)
            compute_patch(p, at);
    }
}

KB_DEFINE_LOOP(compute_units, products, compute_unit)

kb_status KB_MATH(grouped_gemm)(kb_call *call)
{
    const gemm_shape shape = gemm_shape_of(call);
    const products p = {.shape = shape,
                        .spread = (shape.n + SIDE - 1) / SIDE,
                        .a = kb_reader(call, A),
                        .b = kb_reader(call, B),
                        .offsets = kb_reader(call, OFFSETS),
                        .c = kb_writer(call, C)};
    const kb_range rows = kb_units(call, shape.m, 1);
    const int64_t first = rows.first / SIDE, end = (rows.first + rows.count + SIDE - 1) / SIDE;
    const kb_range units = {first * p.spread, (end - first) * p.spread};
    return compute_units(call, &p, units);
}
