/* points.h: the history of one series, oldest first. Each call costs only that series' points. */
#pragma once

#include "store/results/period.h"

typedef struct {
    int64_t series;
    const char *branch; /* NULL for the project's default branch */
    store_period period;
} store_point_range;

/* For the store's queries on `points p`: whether the point was measured on a slowed GPU. */
#define POINT_IS_THROTTLED THROTTLED_POINT("p")
#define THROTTLED_POINT(p)                                                                         \
    "EXISTS (SELECT 1 FROM results t INDEXED BY results_throttled"                                 \
    " WHERE t.throttled AND t.series = " p ".series AND t.id = " p ".result)"

/* The order of `points p` in a trend. */
#define POINT_KEY "p.history_time_ms, p.commit_depth, p.run_time_ms, p.result"

/* For queries on `results`: the `timer` of the result's point. */
#define RESULT_TIMER                                                                               \
    "(SELECT json_extract(part_json, '$.timer') FROM shared_parts WHERE id = software)"

/* For queries on `series s` and its latest `results r`: whether it is meant to fail. */
#define SERIES_IS_PLANTED                                                                          \
    "(s.project = 'builtin' AND (s.operator = 'faulty'"                                            \
    " OR (SELECT suite FROM runs WHERE id = r.run) IS 'selftest'))"

/* Every point, a page at a time. The page's key is a point's result. */
cJSON *store_points_page(store_tx *tx, const store_point_range *range, store_page *page);

/* At most `max_points`, chosen as downsample.h says. `total` is how many the range has. */
cJSON *store_points_downsampled(store_tx *tx, const store_point_range *range, int max_points,
                                int64_t *total);

/* The last `count` points of the default branch. */
cJSON *store_points_latest(store_tx *tx, int64_t series, int count);

/* The names of the branches on which the series has points, the most recently measured first. */
cJSON *store_points_branches(store_tx *tx, int64_t series);
