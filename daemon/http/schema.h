/* schema.h: turns the short notation of the files in http/openapi/ into JSON Schema.
 * docs/how-to/development.md has the notation. */
#pragma once

#include "base/json.h"

/* The caller frees it. `required`, unless NULL, says whether the type was marked with "!". */
cJSON *schema_expand(const cJSON *notation, bool *required);
