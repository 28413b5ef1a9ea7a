/* described.h: a runner's list of operators. The runner has already loaded a project's code
 * when it sends the list, so the list is checked like any other input. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Whether it has the shape of docs/reference/protocol.md, which a catalog needs. Accepts NULL. */
bool described_check(const cJSON *operators, kb_error *err);
