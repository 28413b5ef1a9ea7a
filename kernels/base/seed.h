/* seed.h: the number from which a run's checks generate their inputs. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define MAX_SEED ((int64_t)UINT32_MAX)

int64_t seed_new(void); /* from getentropy(), so that no impl can know it beforehand */
bool seed_parse(const char *text, int64_t *seed, kb_error *err); /* NULL gives a new one */
