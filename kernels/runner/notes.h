/* notes.h: what a measured result says about its impl, beyond the measurements. */
#pragma once

#include "runner/operands.h"

void notes_flag_omitted(const operands *memory, outcome *out);

/* Takes in what an impl's `report` gave, which may be NULL. It cannot replace a measurement. */
void notes_add_report(const char *report, outcome *out);
