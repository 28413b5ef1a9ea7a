/* grid.h: a benchmark's `shapes` crossed with its `params`. Private to this folder. */
#pragma once

#include "util/jsonc.h"

/* Checks one value, or a list of them. */
bool grid_check_values(const jsonc *doc, const cJSON *op, const cJSON *param, const cJSON *node,
                       kb_error *err);

bool grid_check(const jsonc *doc, const cJSON *benchmark, const cJSON *op, kb_error *err);

/* The functions below take a benchmark that has been checked. */
double grid_row_count(const cJSON *benchmark, const cJSON *op);

/* Calls `visit` with each row's resolved params, the last param changing fastest, until it returns
 * false. Returns whether all were visited. */
typedef bool grid_visit_fn(void *context, const cJSON *params);
bool grid_walk(const cJSON *benchmark, const cJSON *op, grid_visit_fn *visit, void *context);
