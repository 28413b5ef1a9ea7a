#include "report/stale.h"

#include "base/clock.h"
#include "store/runs/suite_times.h"
#include "util/iso_time.h"

#define HOUR_MS INT64_C(3600000)
#define STALE_MS (36 * HOUR_MS)
/* Runs that are closer together than this count as one, so that a day of manual runs does not look
 * like a schedule. */
#define MIN_GAP_MS (12 * HOUR_MS)
/* A suite that has been overdue for this long was given up. */
#define MAX_OVERDUE_MS (HOUR_MS * 24 * 30)

enum { GAPS_SEARCHED = 7 }; /* enough to see the weekend of a suite that runs on weekdays */

bool stale_time(int64_t time_ms)
{
    return clock_epoch_ms() - time_ms > STALE_MS;
}

/* Among the suite's last runs; 0 if it has run on one occasion only. */
static int64_t longest_gap_ms(store_tx *tx, const store_suite *suite, store_suite_run run)
{
    int64_t longest_ms = 0;
    for (int i = 0; i < GAPS_SEARCHED; i++) {
        const store_suite_run earlier = store_suite_run_before(tx, suite, run.time_ms - MIN_GAP_MS);
        if (!earlier.run)
            break;
        if (run.time_ms - earlier.time_ms > longest_ms)
            longest_ms = run.time_ms - earlier.time_ms;
        run = earlier;
    }
    return longest_ms;
}

/* A suite that runs on each push is silent while nobody pushes, so it is never overdue. */
static bool is_overdue(store_tx *tx, const store_suite *suite, store_suite_run last)
{
    if (!last.run || last.followed || !stale_time(last.time_ms))
        return false;
    const int64_t gap_ms = longest_gap_ms(tx, suite, last);
    const int64_t overdue_ms = clock_epoch_ms() - last.time_ms - gap_ms * 3 / 2;
    return gap_ms && overdue_ms > 0 && overdue_ms < MAX_OVERDUE_MS;
}

cJSON *stale_suites(store_tx *tx, const cJSON *runs)
{
    cJSON *stale = cJSON_CreateArray();
    store_suite_list suites = store_suites_of_runs(tx, runs);
    for (size_t i = 0; i < suites.count; i++) {
        const store_suite *suite = &suites.items[i];
        const store_suite_run last = store_suite_run_before(tx, suite, INT64_MAX);
        if (!is_overdue(tx, suite, last))
            continue;
        cJSON *item = json_append(stale, cJSON_CreateObject());
        json_set_string(item, "project", suite->project);
        if (suite->suite)
            json_set_string(item, "suite", suite->suite);
        json_set_integer(item, "run", last.run);
        json_set_string(item, "time", iso_time_format(last.time_ms).text);
    }
    store_suite_list_free(&suites);
    return stale;
}
