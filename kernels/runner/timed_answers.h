/* timed_answers.h: whether the timed launches were correct. The last is checked, and so are the
 * kept samples unless all had the same bits. */
#pragma once

#include "runner/checker.h"
#include "runner/steps.h"

/* Follows sampling at once, with the timer still open. Leaves the last one's spots in SPOT_TIMED.
 * `*answers_vary` says that the operator has more than one correct answer, or may have. */
bool timed_answers_check(steps *impl, checker *checks, bool deterministic, bool *answers_vary,
                         outcome *out);
