/* confinement_probe.h: finds out how this machine can confine a child, by trying. */
#pragma once

#include "base/error.h"
#include "util/confinement.h"

/* Sets `method` to the first that works on this machine with these paths. Where none does, `err`
 * says why, and children run unconfined. */
bool confinement_choose_method(confinement *c, kb_error *err);
