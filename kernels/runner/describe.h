/* describe.h: the registry as the protocol's JSON. The caller owns what is returned. */
#pragma once

#include "base/json.h"

cJSON *describe_operators(void);
cJSON *describe_kinds(uint32_t kinds);
