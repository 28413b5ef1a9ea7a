/* brief_results.h: reads rows of `results` as brief results (model/result.h), for the store's own
 * files. */
#pragma once

#include "model/result.h"
#include "store/db.h"
#include "store/results/points.h"

/* A query starts with this, and goes on from its WHERE. brief_results.c names each column. */
#define SELECT_BRIEF                                                                               \
    "SELECT s.project, nullif(s.device, ''), nullif(s.timing, ''), r.status, r.reason, r.verdict," \
    " r.device_id, runs.suite, s.metric, s.unit, s.better, r.software,"                            \
    " json_type(r.detail_json, '$.conditions'),"                                                   \
    " json_extract(r.detail_json, '$.tick_ns', '$.min_change', '$.baseline', '$.message',"         \
    "  '$.flags', '$.script', '$.config', '$.conditions.sm_clock_mhz',"                            \
    "  '$.conditions.memory_clock_mhz', '$.conditions.throttle_reasons'),"                         \
    " json_extract(r.detail_json, '$.accuracy'),"                                                  \
    " json_extract(r.detail_json, '$.host_ns', '$.host_ci_low_ns', '$.host_ci_high_ns'), r.id, "   \
    "r.series, r.run, s.operator,"                                                                 \
    " nullif(s.impl, ''), s.params_json, r.value, r.ci_low, r.ci_high, r.kernels, "                \
    "r.throttled, " SERIES_IS_PLANTED " FROM results r CROSS JOIN runs ON runs.id = r.run"         \
    " CROSS JOIN series s ON s.id = r.series"

result_list brief_results_read(store_tx *tx, sqlite3_stmt *query);

cJSON *brief_results_part(store_tx *tx, int64_t id); /* a row of `shared_parts`, or NULL */
