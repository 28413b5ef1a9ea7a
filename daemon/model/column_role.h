/* column_role.h: the roles of a table's columns, as `columns` names them in a suite or an import.
 */
#pragma once

#include "base/error.h"

typedef enum {
    ROLE_UNKNOWN,
    ROLE_OPERATOR,
    ROLE_IMPL,
    ROLE_DEVICE,
    ROLE_METRIC,
    ROLE_UNIT,
    ROLE_VALUE,
    ROLE_VERDICT,
    ROLE_TIME, /* the date of the run */
    ROLE_PARAM,
    ROLE_IGNORE,
    /* `columns` offers the roles above. The others come from headings and built-in layouts. */
    ROLE_STATUS, /* whether the case ran, which is no evidence that its answer was right */
    ROLE_MESSAGE,
    ROLE_COMMIT,
    ROLE_SAMPLES,
    ROLE_INFO,    /* kept in `extra_info` */
    ROLE_SETTING, /* information that a table may sweep over, such as `version` */
    ROLE_PARAMS,  /* a JSON object of params */
    ROLE_X_NAME,  /* the name of the param whose value is in ROLE_X_VALUE */
    ROLE_X_VALUE,
    ROLE_COUNT,
} column_role;

/* ROLE_UNKNOWN for any other text. A unit may follow `value`, as in "value:ms". */
column_role column_role_parse(const char *text);

/* Fails unless `columns` offers this role. */
bool column_role_check(const char *text, kb_error *err);
