/* differences.h: what else differs between two results, which often explains a change in time. */
#pragma once

#include "model/result.h"

/* A list of {"what", "base", "head"}, with "kernel" where it concerns one. The caller frees it.
 * It is empty if either is NULL. Raw JSON in their detail is parsed only if it differs.
 * `package_lists` is as in model/packages.h. */
cJSON *differences_between(const bench_result *base, const bench_result *head,
                           const cJSON *package_lists);

/* The same for two `software` objects alone. */
cJSON *differences_of_software(const cJSON *base, const cJSON *head, const cJSON *package_lists);

/* "registers 64 → 96". The caller frees it. */
char *difference_text(const cJSON *difference);
