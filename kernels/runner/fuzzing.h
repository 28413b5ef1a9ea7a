/* fuzzing.h: what the runner does for `kbenchd fuzz`, which asks with the setting `fuzz`. Each
 * function does nothing where `asked`, that setting, is NULL. */
#pragma once

#include "runner/findings.h"

/* Before allocating: ends a case of which only the plan is wanted, with its sizes and inputs. */
bool fuzzing_may_launch(const cJSON *asked, const kb_plan *plan, const operands *memory,
                        outcome *out);

/* Between the launch and its check, if asked: moves each input by its outputs' relative tolerance,
 * or by one rounding if that is more. The errors then show how sensitive the answer is. */
void fuzzing_perturb(const cJSON *asked, operands *memory);

/* After the check: adds whether the outputs' types can hold the reference, and each output's
 * Euclidean distance from it. */
void fuzzing_report(const cJSON *asked, const findings *found, const operands *memory,
                    outcome *out);
