/* refs.h: keeps the store's list of a project's branches and tags up to date. */
#pragma once

#include "pipeline/stage_thread.h"

/* Call it after a fetch. `default_tip` may be NULL. */
bool refs_record(stage_thread *self, const char *default_tip, kb_error *err);
