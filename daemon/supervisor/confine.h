/* confine.h: confines the calling process, which is about to execute the command. */
#pragma once

#include "supervisor/rules.h"

typedef enum { METHOD_NONE, METHOD_NAMESPACES, METHOD_LANDLOCK } confine_method;

typedef struct {
    confine_method method; /* for METHOD_NAMESPACES, the process is in them already */
    path_rules rules;
    const char *scratch; /* holds a HOME and a TMPDIR, for when the usual ones take no new files */
} confine_options;

bool confine_self(const confine_options *options, kb_error *err);
