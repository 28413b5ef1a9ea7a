/* explanation.h: why a case got slower, as the API shows it. Pure. */
#pragma once

#include "compare/compare_case.h"

/* An `Explanation`, which the caller frees; NULL unless both are good times with timed launches.
 * The results need their call_record_fields. With `on_cpu`, it explains the rise of `host_ns`. */
cJSON *explanation_between(const bench_result *base, const bench_result *head, bool on_cpu);

/* The result that the case's head should be explained against, or NULL if it is no slower. */
const bench_result *explanation_base_of(const compare_case *item);

#define SAME_CODE_WORDS "the machine code, the launches and the inputs are the same on both sides"

bool explanation_is_same_code(const compare_case *item); /* whether that is known */
