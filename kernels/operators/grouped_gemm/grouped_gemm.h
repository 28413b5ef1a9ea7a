/* grouped_gemm.h: what the files of this operator share. GEMMs with different row counts, in one
 * launch. */
#ifndef GROUPED_GEMM_H
#define GROUPED_GEMM_H

#include "kbench.h"

/* In the order of the tables in operator.c. */
enum { GROUPS, GROUP_ROWS, COLUMNS_OF_B, ROWS_OF_B, SHARED_B, DTYPE, INPUTS, PARAM_COUNT };
enum { A, B, OFFSETS, C, TENSOR_COUNT };
enum { DTYPE_BF16, DTYPE_FP16 };
enum { INPUTS_NORMAL, INPUTS_UPSTREAM };

/* The `draw` step passes all the offsets as kernel arguments, whose size is limited. */
enum { MAX_GROUPS = 512 };

/* The groups' first rows are left out on purpose: an impl must read the tensor `offsets`. */
typedef struct {
    int32_t groups, m, n, k;
    bool shared_b;
} gemm_shape;

static inline int32_t rows_of_group(const kb_call *call, int32_t group)
{
    const kb_value *rows = &call->params[GROUP_ROWS];
    return (int32_t)rows->list[rows->list_length == 1 ? 0 : group];
}

static inline gemm_shape gemm_shape_of(const kb_call *call)
{
    const kb_value *params = call->params;
    gemm_shape shape;
    shape.groups = (int32_t)params[GROUPS].integer;
    shape.m = 0;
    for (int32_t group = 0; group < shape.groups; group++)
        shape.m += rows_of_group(call, group);
    shape.n = (int32_t)params[COLUMNS_OF_B].integer;
    shape.k = (int32_t)params[ROWS_OF_B].integer;
    shape.shared_b = params[SHARED_B].integer != 0;
    return shape;
}

KB_EXTERN kb_status grouped_gemm_draw(kb_call *call);
KB_EXTERN kb_status grouped_gemm_reference(kb_call *call);
KB_EXTERN kb_status grouped_gemm_simple(kb_call *call);

/* The tile of c that one CTA of `tuned` computes at a time. */
typedef enum { TILE_64_BY_64, TILE_64_BY_128, TILE_128_BY_256, TILE_SIZE_COUNT } tile_size;

KB_EXTERN tile_size grouped_gemm_choose_tile(const kb_call *call);
KB_EXTERN const char *grouped_gemm_report_tile(kb_call *call);
KB_EXTERN kb_status grouped_gemm_persistent_tiles(kb_call *call);

#endif
