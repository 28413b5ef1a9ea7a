/* catalog.h: the operators that a runner describes (docs/reference/protocol.md), and their params.
 * A catalog never changes, so threads may share one. What it returns as const is borrowed. */
#pragma once

#include "base/error.h"
#include "base/json.h"

typedef struct catalog catalog;

/* Takes the `operators` of a describe reply and the `kinds` of a hello reply.
 * runner_describe() in exec/runner/protocol.h is the usual way to get one. */
catalog *catalog_new(cJSON *operators, cJSON *kinds);
void catalog_free(catalog *cat); /* accepts NULL */

const cJSON *catalog_operators(const catalog *cat);
bool catalog_has_kind(const catalog *cat, const char *kind); /* was it built for these devices? */

/* Each gives NULL where there is none, with the nearest name in `err` unless that is NULL.
 * Every operator has the param `values` (base/values.h), although it does not list it. */
const cJSON *catalog_operator(const catalog *cat, const char *name, kb_error *err);
const cJSON *catalog_impl(const cJSON *op, const char *name, kb_error *err);
const cJSON *catalog_param(const cJSON *op, const char *name, kb_error *err);

/* The indices, in the project's list, of the plug-ins that an impl needs. NULL where those also
 * bring every other impl of its operator, so that leaving the rest out gains nothing. */
cJSON *catalog_plugins_without_rivals(const catalog *cat, const cJSON *op, const cJSON *impl);

/* What a process needs for the Python reference of `op`, if that leaves out `impl`; else NULL. It
 * is a list as above: the baseline's where that will do, so that one process serves both. For a
 * file that a plug-in only imports, it is {"plugin": index, "file": path from that plug-in's
 * folder}. */
cJSON *catalog_reference_plugins(const catalog *cat, const cJSON *op, const cJSON *impl,
                                 const cJSON *baseline);

bool catalog_has_output(const cJSON *op, const char *name, kb_error *err);
bool catalog_impl_runs_on(const cJSON *impl, const char *kind);
bool catalog_check_value(const cJSON *op, const cJSON *param, const cJSON *value, kb_error *err);

/* The given params, checked, with the defaults added and the keys sorted. The caller frees it. */
cJSON *catalog_resolve(const cJSON *op, const cJSON *given, kb_error *err);

/* What a series is known by: {"operator", "impl", "params"}, with each name that was
 * `renamed_from` another as it first was, the params sorted, and those at their `earlier` value
 * left out. json_print() of it is canonical. An operator that is not in the catalog, or a NULL
 * catalog, gets only the sorting. The caller frees it. */
cJSON *catalog_identity(const catalog *cat, const char *operator_name, const char *impl_name,
                        const cJSON *params);
