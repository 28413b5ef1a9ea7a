/* script.h: a benchmark that is a command of the user's own. Private to this folder. */
#pragma once

#include "util/jsonc.h"

bool script_is_benchmark(const cJSON *node);
bool script_check(const jsonc *doc, const cJSON *node, kb_error *err);

/* Its one case (see case.h), which the caller frees. `node` is one of `benchmarks`. */
cJSON *script_case(const cJSON *node, const cJSON *benchmarks);

cJSON *script_case_named(const char *name); /* what every script's case has, without `script` */
