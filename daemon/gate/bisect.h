/* bisect.h: from a regression in history to the commit that caused it, one paired run at a
 * time. It decides; bisect_stage.c stores and queues. Private to this folder. */
#pragma once

#include "compare/stored.h"
#include "util/git.h"

/* The objects are borrowed. `finding` is what the alert shows, and `search` is the rest. */
typedef struct {
    const git_repo *repo;
    const char *good, *bad;
    cJSON *finding, *search;
} bisection;

/* After each of these, either the finding has an `outcome`, or the search has the `next` run: its
 * `purpose`, `commit`, `base` and `only`. `subjects` is from store_investigation_subjects().
 * The search may also list the series that were `confirmed`: `series`, `ratio` and `paired`.
 * bisect_begin() gives a finished run that can stand for the `next` one, or 0. */
int64_t bisect_begin(const bisection *bis, const cJSON *subjects);
void bisect_learn(const bisection *bis, const stored_comparison *last_run);

void bisect_end(const bisection *bis, const char *outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The rest is shared with recheck.c. A search has `subjects`, each with a `series`, its pairing
 * `key`, and its levels `before` and `after`. */

/* `base` is NULL for a run that is not paired. `series` is the one subject to measure, or 0. */
void investigation_ask_for_run(cJSON *search, const char *purpose, const char *base,
                               const char *head, int64_t series);

/* Whether a run was cut short by something that is no commit's fault. */
bool investigation_had_mishap(const stored_comparison *run);
/* Counts mishaps in a row. True where the `next` run should be asked for again. */
bool investigation_retries(cJSON *search, bool by_mishap);

/* NULL unless it was good on both sides. */
const compare_case *investigation_find_case(const stored_comparison *run, const cJSON *subject);

/* Which of a subject's two levels both sides of a paired run are at. */
typedef enum { LEVEL_UNCLEAR, LEVEL_OLD, LEVEL_NEW } investigation_level;
investigation_level investigation_level_of(const compare_case *item, const cJSON *subject);

/* Add to `confirmed`: one subject, or all that regress in a paired run. */
void investigation_note_confirmed(cJSON *search, const cJSON *subject, double ratio, bool paired);
void investigation_note_regressed(cJSON *search, const stored_comparison *run);
