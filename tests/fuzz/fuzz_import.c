/* A file of results in any format. A first line such as "?unit=ms&name=a.csv" is the query. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"
#include "import/import.h"
#include "util/strv.h"

/* What import.h promises of each result. */
static bool check_result(void *context, cJSON *result, kb_error *err)
{
    (void)context, (void)err;
    fuzz_check_json(result);
    for (const char *const *key = STRV("project", "operator", "impl", "device", "timing", "status");
         *key; key++)
        fuzz_require(json_string(result, *key) != NULL, "a result lacks a name");
    fuzz_require(cJSON_IsObject(json_get(result, "params")), "a result has no params");
    if (!text_equal(json_string(result, "status"), "measured"))
        return true;
    const double figure = json_number(result, "median_ns", json_number(result, "value", NAN));
    fuzz_require(json_string(result, "verdict") && isfinite(figure), "a result has no figure");
    fuzz_require(json_number(result, "median_ns", 0) >= 0, "a time is negative");
    return true;
}

static import_defaults read_query(char *query)
{
    import_defaults given = {0};
    const struct {
        const char *name, **value;
    } fields[] = {{"operator", &given.operator},
                   {"time", &given.time},
                   {"unit", &given.unit},
                   {"better", &given.better},
                   {"name", &given.name},
                   {"params", &given.params},
                   {"columns", &given.columns},
                   {"format", &given.format}};
    for (char *name, *value; (name = fuzz_next_field(&query, &value)) != NULL;)
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (text_equal(name, fields[i].name) && value && *value)
                *fields[i].value = value;
    return given;
}

void fuzz_one(char *bytes, size_t size)
{
    const char *line_end = bytes[0] == '?' ? strchr(bytes, '\n') : NULL;
    const size_t skipped = line_end ? (size_t)(line_end + 1 - bytes) : 0;
    char *query = text_clean_utf8(bytes + 1, line_end ? skipped - 2 : 0);
    const import_defaults defaults = read_query(query);
    /* An upload is mapped, and has no NUL after it. */
    char *file = memcpy(alloc_resize(NULL, size - skipped, 1), bytes + skipped, size - skipped);
    cJSON *warnings = cJSON_CreateArray();
    kb_error err = {0};
    fuzz_accepted(
        import_read(file, size - skipped, &defaults, check_result, NULL, warnings, NULL, &err),
        &err);
    fuzz_check_json(warnings);
    cJSON_Delete(warnings);
    free(file);
    free(query);
}
