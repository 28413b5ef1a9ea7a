/* formulas.h: both norms as plain loops, for an operator's math.c. A unit of work is a row, or a
 * column for dw and db. The fp64 build also defines the `draw` step, because the backward pass
 * takes the forward pass's mu and rstd as inputs. */
#ifndef KB_COMMON_NORM_FORMULAS_H
#define KB_COMMON_NORM_FORMULAS_H

#include "kbench_math.h"
#include "norm.h"

typedef struct {
    norm_shape shape;
    kb_view x, w, bias, mu, rstd, dy; /* inputs */
    kb_view y, new_mu, new_rstd, dx, dw, db;
} norm_views;

/* Kahan summation. A serial fp32 sum drifts by 1e-5 over a long row, unlike a parallel
 * reduction. */
typedef struct {
    kb_real total, excess;
} long_sum;

KB_FUNCTION void add_term(long_sum *sum, kb_real term)
{
    const kb_real corrected = term - sum->excess, total = sum->total + corrected;
    sum->excess = (total - sum->total) - corrected;
    sum->total = total;
}

typedef struct {
    kb_real mu, rstd;
} row_statistics;

KB_FUNCTION row_statistics statistics_of(const norm_views *v, int64_t row)
{
    const int64_t n = v->shape.n;
    long_sum values = {0, 0}, squares = {0, 0};
    for (int64_t c = 0; NORM_CENTRED && c < n; c++)
        add_term(&values, kb_load(&v->x, row * n + c));
    const kb_real mu = values.total / (kb_real)n;
    for (int64_t c = 0; c < n; c++) {
        const kb_real centred = kb_load(&v->x, row * n + c) - mu;
        add_term(&squares, centred * centred);
    }
    const row_statistics found = {mu,
                                  1 / kb_sqrt(squares.total / (kb_real)n + (kb_real)v->shape.eps)};
    return found;
}

KB_FUNCTION row_statistics given_statistics(const norm_views *v, int64_t row)
{
    const row_statistics given = {NORM_CENTRED ? kb_load(&v->mu, row) : 0, kb_load(&v->rstd, row)};
    return given;
}

KB_FUNCTION kb_real z_at(const norm_views *v, row_statistics of_row, int64_t element)
{
    return (kb_load(&v->x, element) - of_row.mu) * of_row.rstd;
}

KB_FUNCTION void forward_row(const norm_views *v, int64_t row)
{
    const int64_t n = v->shape.n;
    const row_statistics found = statistics_of(v, row);
    kb_store(&v->new_mu, row, found.mu);
    kb_store(&v->new_rstd, row, found.rstd);
    for (int64_t c = 0; c < n; c++)
        kb_store(&v->y, row * n + c,
                 z_at(v, found, row * n + c) * kb_load(&v->w, c) +
                     (NORM_CENTRED ? kb_load(&v->bias, c) : 0));
}

KB_FUNCTION void backward_row(const norm_views *v, int64_t row)
{
    const int64_t n = v->shape.n;
    const row_statistics given = given_statistics(v, row);
    long_sum fs = {0, 0}, fzs = {0, 0};
    for (int64_t c = 0; c < n; c++) {
        const kb_real f = kb_load(&v->dy, row * n + c) * kb_load(&v->w, c);
        add_term(&fs, f);
        add_term(&fzs, f * z_at(v, given, row * n + c));
    }
    const kb_real mean_f = NORM_CENTRED ? fs.total / (kb_real)n : 0;
    const kb_real mean_fz = fzs.total / (kb_real)n;
    for (int64_t c = 0; c < n; c++) {
        const kb_real f = kb_load(&v->dy, row * n + c) * kb_load(&v->w, c);
        kb_store(&v->dx, row * n + c,
                 given.rstd * (f - mean_f - z_at(v, given, row * n + c) * mean_fz));
    }
}

KB_FUNCTION void backward_column(const norm_views *v, int64_t c)
{
    long_sum dw = {0, 0}, db = {0, 0};
    for (int64_t row = 0; row < v->shape.m; row++) {
        const int64_t element = row * v->shape.n + c;
        const kb_real dy = kb_load(&v->dy, element);
        add_term(&dw, dy * z_at(v, given_statistics(v, row), element));
        add_term(&db, dy);
    }
    kb_store(&v->dw, c, dw.total);
    kb_store(&v->db, c, db.total);
}

KB_DEFINE_LOOP(forward_rows, norm_views, forward_row)
KB_DEFINE_LOOP(backward_rows, norm_views, backward_row)
KB_DEFINE_LOOP(backward_columns, norm_views, backward_column)

/* The views that rms_norm lacks stay empty, and stores to them are dropped. */
static norm_views views_of(const kb_call *call)
{
    norm_views v;
    memset(&v, 0, sizeof v);
    v.shape = norm_shape_of(call);
    v.x = kb_reader(call, X);
    v.w = kb_reader(call, W);
    v.rstd = kb_reader(call, RSTD);
    v.dy = kb_reader(call, DY);
    v.y = kb_writer(call, Y);
    v.new_rstd = kb_writer(call, RSTD);
    v.dx = kb_writer(call, DX);
    v.dw = kb_writer(call, DW);
    if (NORM_CENTRED) {
        v.bias = kb_reader(call, BIAS);
        v.mu = kb_reader(call, MU);
        v.new_mu = kb_writer(call, MU);
        v.db = kb_writer(call, DB);
    }
    return v;
}

kb_status KB_MATH(norm)(kb_call *call)
{
    const norm_views v = views_of(call);
    const kb_range rows = kb_units(call, v.shape.m, 1), columns = kb_units(call, v.shape.n, 1);
    if (!v.shape.backward)
        return forward_rows(call, &v, rows);
    if (call->window)
        return call->window->tensor == DX ? backward_rows(call, &v, rows)
                                          : backward_columns(call, &v, columns);
    const kb_status status = backward_rows(call, &v, rows);
    return status == KB_OK ? backward_columns(call, &v, columns) : status;
}

#ifdef KB_REFERENCE
typedef struct {
    norm_views views;
    bool flattens;
    double flat_value;
} row_drawing;

KB_FUNCTION void draw_row(const row_drawing *drawing, int64_t row)
{
    const norm_views *v = &drawing->views;
    for (int64_t c = 0; drawing->flattens && row % 3 == 1 && c < v->shape.n; c++)
        kb_store(&v->x, row * v->shape.n + c, drawing->flat_value);
    if (v->shape.backward) {
        const row_statistics found = statistics_of(v, row);
        kb_store(&v->mu, row, found.mu);
        kb_store(&v->rstd, row, found.rstd);
    }
}

KB_DEFINE_LOOP(draw_rows, row_drawing, draw_row)

kb_status norm_draw(kb_call *call)
{
    const int64_t inputs = call->params[INPUTS].integer;
    const row_drawing drawing = {views_of(call), inputs == ZERO_ROWS || inputs == CONSTANT_ROWS,
                                 inputs == ZERO_ROWS ? 0 : NORM_CONSTANT};
    return draw_rows(call, &drawing, kb_units(call, drawing.views.shape.m, 1));
}
#endif

#endif
