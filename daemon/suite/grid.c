#include "suite/grid.h"

#include "base/text.h"
#include "suite/catalog.h"

/* Whether `node` lists several values of the param, which for an int_list takes nested lists. */
static bool is_list(const cJSON *param, const cJSON *node)
{
    return cJSON_IsArray(node) &&
           (!text_equal(json_string(param, "type"), "int_list") || cJSON_IsArray(node->child));
}

bool grid_check_values(const jsonc *doc, const cJSON *op, const cJSON *param, const cJSON *node,
                       kb_error *err)
{
    if (!is_list(param, node))
        return catalog_check_value(op, param, node, err) || jsonc_locate(doc, node, err);
    for (const cJSON *value = node->child; value; value = value->next) {
        if (!catalog_check_value(op, param, value, err))
            return jsonc_locate(doc, value, err);
    }
    return node->child || jsonc_error(doc, node, err, "an empty list matches no case");
}

static bool check_params(const jsonc *doc, const cJSON *params, const cJSON *op, kb_error *err)
{
    const cJSON *node;
    cJSON_ArrayForEach (node, params) {
        const cJSON *param = catalog_param(op, node->string, err);
        if (!param)
            return jsonc_locate(doc, node, err);
        if (!grid_check_values(doc, op, param, node, err))
            return false;
    }
    return true;
}

/* `shape` is NULL where the benchmark has none; `place` is what to blame for a missing param. */
static bool check_row(const jsonc *doc, const cJSON *place, const cJSON *shape, const cJSON *params,
                      const cJSON *op, kb_error *err)
{
    const cJSON *node;
    cJSON_ArrayForEach (node, shape) {
        const cJSON *param = catalog_param(op, node->string, err);
        if (param && json_get(params, node->string))
            return jsonc_error(doc, node, err, "is set in \"params\" too");
        if (param && is_list(param, node))
            return jsonc_error(doc, node, err,
                               "a shape has one value for each param; lists go in \"params\"");
        if (!param || !catalog_check_value(op, param, node, err))
            return jsonc_locate(doc, node, err);
    }
    cJSON *first = shape ? json_copy(shape) : cJSON_CreateObject();
    cJSON_ArrayForEach (node, params) {
        const bool listed = is_list(catalog_param(op, node->string, NULL), node);
        json_set(first, node->string, json_copy(listed ? node->child : node));
    }
    cJSON *resolved = catalog_resolve(op, first, err);
    const bool ok = resolved || jsonc_locate(doc, place, err);
    cJSON_Delete(resolved);
    cJSON_Delete(first);
    return ok;
}

bool grid_check(const jsonc *doc, const cJSON *benchmark, const cJSON *op, kb_error *err)
{
    const cJSON *params = json_get(benchmark, "params"), *shapes = json_get(benchmark, "shapes");
    if (!check_params(doc, params, op, err))
        return false;
    if (!shapes)
        return check_row(doc, benchmark, NULL, params, op, err);
    for (const cJSON *shape = shapes->child; shape; shape = shape->next) {
        if (!jsonc_check_type(doc, shape, JSONC_OBJECT, err) ||
            !check_row(doc, shape, shape, params, op, err))
            return false;
    }
    return shapes->child || jsonc_error(doc, shapes, err, "an empty list gives no case");
}

double grid_row_count(const cJSON *benchmark, const cJSON *op)
{
    const cJSON *shapes = json_get(benchmark, "shapes"), *node;
    double count = shapes ? cJSON_GetArraySize(shapes) : 1;
    cJSON_ArrayForEach (node, json_get(benchmark, "params")) {
        if (is_list(catalog_param(op, node->string, NULL), node))
            count *= cJSON_GetArraySize(node);
    }
    return count;
}

typedef struct {
    const cJSON *op;
    grid_visit_fn *visit;
    void *context;
} walker;

/* Crosses `row` with the values of `node` and of the params after it. */
static bool cross(const walker *walk, cJSON *row, const cJSON *node)
{
    if (!node) {
        cJSON *resolved = catalog_resolve(walk->op, row, &(kb_error){0});
        const bool more = walk->visit(walk->context, resolved);
        cJSON_Delete(resolved);
        return more;
    }
    const bool listed = is_list(catalog_param(walk->op, node->string, NULL), node);
    for (const cJSON *value = listed ? node->child : node; value;
         value = listed ? value->next : NULL) {
        json_set(row, node->string, json_copy(value));
        if (!cross(walk, row, node->next))
            return false;
    }
    return true;
}

bool grid_walk(const cJSON *benchmark, const cJSON *op, grid_visit_fn *visit, void *context)
{
    const walker walk = {op, visit, context};
    const cJSON *params = json_get(benchmark, "params"), *shapes = json_get(benchmark, "shapes");
    const cJSON *shape = shapes ? shapes->child : NULL;
    bool more;
    do {
        cJSON *row = shape ? json_copy(shape) : cJSON_CreateObject();
        more = cross(&walk, row, params ? params->child : NULL);
        cJSON_Delete(row);
        shape = shape ? shape->next : NULL;
    } while (more && shape);
    return more;
}
