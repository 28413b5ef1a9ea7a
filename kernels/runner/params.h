/* params.h: a case's params, from JSON to what an operator reads. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "kbench.h"

/* Whether its type, choices and default fit together. */
bool params_check_declaration(const kb_param *param, kb_error *err);

/* Fills `values`, which start zeroed, taking defaults for what is not given. The daemon has
 * checked the suite, but perhaps against another build of the operator. */
bool params_read(const kb_param *params, const cJSON *given, kb_value values[KB_MAX_PARAMS],
                 kb_error *err);
void params_release(kb_value values[KB_MAX_PARAMS]); /* also after a failed read */
