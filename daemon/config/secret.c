#include "config/secret.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "util/child.h"
#include "util/file.h"
#include "util/mask.h"

enum { MAX_SECRET_BYTES = 8192 };

bool secret_check(const jsonc *doc, const cJSON *node, kb_error *err)
{
    static const jsonc_field fields[] = {
        {"file", JSONC_STRING, false},
        {"env", JSONC_STRING, false},
        {0},
    };
    if (!node)
        return true;
    if (!cJSON_IsObject(node) || cJSON_GetArraySize(node) != 1)
        return jsonc_error(doc, node, err,
                           "a secret cannot be written here: give {\"file\": PATH} or "
                           "{\"env\": NAME}");
    if (!jsonc_check_object(doc, node, fields, err))
        return false;
    const char *variable = json_string(node, "env");
    return !variable || !child_inherits(variable) ||
           jsonc_error(doc, node, err,
                       "builds and runners inherit %s; put SECRET or TOKEN in its name", variable);
}

char *secret_read(const cJSON *node, kb_error *err)
{
    const char *path = json_string(node, "file"), *variable = json_string(node, "env");
    char *text = path ? file_read_text(path, MAX_SECRET_BYTES, err) : text_dup(getenv(variable));
    if (path && !text)
        return NULL;
    const char *start = text ? text + strspn(text, " \t\r\n") : "";
    size_t length = strlen(start);
    while (length > 0 && strchr(" \t\r\n", start[length - 1]))
        length--;
    char *secret = length ? text_format("%.*s", (int)length, start) : NULL;
    free(text);
    if (secret)
        mask_add(secret);
    else
        error_set(err, ERROR_INVALID, "%s%s is empty%s", path ? "" : "the variable ",
                  path ? path : variable, path ? "" : " or not set");
    return secret;
}
