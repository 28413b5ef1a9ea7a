#include "model/column_role.h"

#include "base/text.h"
#include "util/names.h"

static const char *const ROLE_NAMES[ROLE_COUNT] = {
    "",        "operator", "impl",    "device", "metric", "unit",    "value",
    "verdict", "time",     "param",   "ignore", "status", "message", "commit",
    "samples", "info",     "setting", "params", "x_name", "x_value"};

column_role column_role_parse(const char *text)
{
    column_role role = ROLE_COUNT - 1;
    while (role && !text_equal(text, ROLE_NAMES[role]))
        role--;
    return text_starts_with(text, "value:") && text[6] ? ROLE_VALUE : role;
}

bool column_role_check(const char *text, kb_error *err)
{
    name_search search = {.wanted = text};
    for (column_role offered = ROLE_OPERATOR; offered <= ROLE_IGNORE; offered++) {
        if (column_role_parse(text) == offered)
            return true;
        name_search_offer(&search, ROLE_NAMES[offered]);
    }
    return name_search_fail(&search, "role", ERROR_INVALID, err);
}
