/* notes.h: a comparison's findings in words. The caller frees what each function returns. */
#pragma once

#include "compare/compare.h"

/* Why the case blocks the gate, and what else to know of it; NULL if there is nothing to say. */
char *notes_for_case(const compare_case *item);

bool notes_blame_environment(const compare_case *item);

/* Arrays of sentences about the whole comparison. They hold no user's text. */
cJSON *notes_reasons(const comparison *compared); /* why it did not pass */
cJSON *notes_remarks(const comparison *compared);
