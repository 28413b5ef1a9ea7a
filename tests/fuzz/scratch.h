/* scratch.h: a service in a temporary folder, with no workers and no server. Its database starts
 * as the newest in tests/fixtures/. A process has one at a time. */
#pragma once

#include "service/service.h"

/* Its projects are `builtin` and `lib`, and its devices `cpu`, `pool` and `ssh_host`. */
const service *scratch_open(void);
void scratch_close(void);

/* Counts a use. True every so often, when what was written would begin to slow the next ones. */
bool scratch_is_worn(void);
