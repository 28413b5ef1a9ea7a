/* pooled.h: the stored attempts of a paired run, judged series by series. */
#pragma once

#include "gate/attempts.h"
#include "model/case.h"
#include "store/store.h"

typedef struct {
    int64_t series, job;
    int64_t pairs[SIDES];   /* the planned pairs that measure it; 0 with no result */
    int64_t results[SIDES]; /* the result that stands for each side; 0 for none */
    double levels[SIDES];   /* of those results */
    /* The script's call that measures it. Empty for an operator, and once the case has failed or
     * been skipped, which may have come from the script's other calls. */
    char call[CALL_ID_SIZE];
    attempt_rules rules;
    attempt_verdict verdict;
} pooled_case;

typedef struct {
    pooled_case *cases; /* by series; the caller frees them */
    size_t count;
} pooled_cases;

pooled_cases pooled_of_job(store_tx *tx, int64_t run, int64_t job);

/* Where two devices of one model measured a series, this keeps the worse verdict. An imported run
 * has no attempts, and gives no cases. */
pooled_cases pooled_of_run(store_tx *tx, int64_t run);
