/* request.h: the request for a run: the body of POST runs, which a schedule gives too. */
#pragma once

#include "service/service.h"
#include "util/digest.h"

/* Checks all that does not depend on the suite's file or on the configuration. `doc` gives errors
 * their place, and may be NULL. */
bool run_request_check(const jsonc *doc, const cJSON *request, kb_error *err);

bool run_request_is_builtin(const cJSON *request); /* else it names a project */

bool run_request_is_paired(const cJSON *request);

/* The same for two requests that differ only in spacing or in the order of their fields. */
hex_text run_request_digest(const cJSON *request);
