/* changed_cases.h: the last step of a paired job. It reads the counters and the machine code of the
 * cases that got slower or faster, and adds them to the results that stand for each side. */
#pragma once

#include "exec/case_runner.h"
#include "gate/pairing.h"

/* It cannot fail the job or move a verdict: what goes wrong becomes `counters_error`. The runners
 * have ended when it returns. */
void changed_cases_inspect(store *db, const store_job *job, const pooled_cases *changed,
                           case_runner *const runners[SIDES]);
