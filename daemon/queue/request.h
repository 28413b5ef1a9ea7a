/* request.h: checks a request for a run (model/run_request.h) as a user wrote it. */
#pragma once

#include "model/run_request.h"
#include "util/digest.h"
#include "util/jsonc.h"

/* Checks everything that does not depend on the suite's file or on the configuration. `doc` gives
 * errors their line and column, and may be NULL. */
bool run_request_check(const jsonc *doc, const cJSON *json, kb_error *err);

/* Equal for two requests that differ only in spacing or in the order of their fields. */
hex_text run_request_digest(const cJSON *request);
