/* openapi.h: the API's description, in OpenAPI 3.1. The caller owns the document. */
#pragma once

#include "base/json.h"

cJSON *openapi_document(bool private_reads);
