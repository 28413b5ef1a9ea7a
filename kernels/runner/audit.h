/* audit.h: whether the measured time holds for inputs that the impl has never seen.
 *
 * The samples all have one input, which is the same in every run. So the time is accepted only once
 * a first launch on a fresh input was correct, took as long, and had no help from an untimed step.
 * If none of several does, those launches give the time. An input that follows from a shared seed
 * is not fresh: another case may have saved its answer. */
#pragma once

#include "runner/checker.h"
#include "runner/untimed.h"

/* Follows the checks of the samples, with the timer still open. It fills in the rest of `facts`. */
bool audit_figure(steps *impl, checker *checks, untimed_facts facts, outcome *out);
