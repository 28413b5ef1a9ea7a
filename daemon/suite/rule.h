/* rule.h: a benchmark's rules, and the conditions under `when`. Private to this folder. */
#pragma once

#include "suite/target.h"
#include "util/jsonc.h"

enum { MAX_RULES = 256 };

/* `op` is NULL for a rule of a `script`. */
bool rule_check(const jsonc *doc, const cJSON *rule, const cJSON *op, kb_error *err);

/* With a NULL target, conditions on the device are taken to hold. */
bool rule_matches(const cJSON *rule, const cJSON *op, const char *impl, const cJSON *params,
                  const suite_target *target);

/* Whether `names`, a string or a list of strings, has one that the target goes by. */
bool rule_names_target(const cJSON *names, const suite_target *target);

/* Whether the condition on `device` holds. */
bool rule_fits_target(const cJSON *condition, const suite_target *target);
