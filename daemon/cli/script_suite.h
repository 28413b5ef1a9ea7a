/* script_suite.h: writes the suite that runs the scripts which script_search() found. */
#pragma once

#include "cli/script_search.h"

/* Its text, which the caller frees. A script with an obstacle is only a comment in it. */
char *script_suite_text(const found_scripts *scripts, const cJSON *paths);
