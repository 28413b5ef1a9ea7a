/* attempt_cases.h: the cases that a job measures together with one of its cases. */
#pragma once

#include "store/runs/jobs.h"

typedef void attempt_case_visitor(void *context, const store_case *other, bool has_result);

/* Visits the job's cases on the side of `own`: those of its attempt, and those of the first
 * attempt, which alone has every benchmark. Outside a paired run that is all of the job's cases. */
void store_attempt_cases_each(store_tx *tx, const store_job *job, const store_case *own,
                              attempt_case_visitor *visit, void *context);
