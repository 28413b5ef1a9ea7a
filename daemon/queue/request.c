#include "queue/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/request_fields.h"
#include "util/git.h"

enum { MAX_REF_BYTES = 255, MAX_FILTER_BYTES = 4096, MAX_PRIORITY = 100 };

static const jsonc_field request_fields[] = {REQUEST_FIELDS, {0}};

static bool check_ref(const jsonc *doc, const cJSON *node, kb_error *err)
{
    if (!node)
        return true;
    const char *ref = node->valuestring;
    bool plain = *ref && *ref != '-' && strlen(ref) <= MAX_REF_BYTES;
    for (const char *at = ref; plain && *at; at++)
        plain = (unsigned char)*at > ' ' && *at != 0x7f;
    return plain || jsonc_error(doc, node, err,
                                "must be 1 to %d bytes with no spaces or control characters, "
                                "and not start with \"-\"",
                                MAX_REF_BYTES);
}

bool run_request_is_builtin(const cJSON *request)
{
    const char *project = json_string(request, "project");
    return !project || text_equal(project, BUILTIN_PROJECT);
}

static bool check_git_ref(const jsonc *doc, const cJSON *node, kb_error *err)
{
    return !node || git_is_plain_ref(node->valuestring) ||
           jsonc_error(doc, node, err,
                       "must be the name of a branch or tag, or a commit's hash, and not an "
                       "expression such as main~1");
}

bool run_request_is_paired(const cJSON *request)
{
    return json_get(request, "base") || json_bool(request, "merge_base", false);
}

static bool check_project(const jsonc *doc, const cJSON *request, kb_error *err)
{
    const cJSON *base = json_get(request, "base"), *ignore = json_get(request, "ignore_paths");
    const bool paired = run_request_is_paired(request);
    if (ignore && !paired)
        return jsonc_error(doc, ignore, err, "goes only with base or merge_base");
    return (run_request_is_builtin(request) && !paired) ||
           (check_git_ref(doc, json_get(request, "commit"), err) &&
            check_git_ref(doc, json_get(request, "branch"), err) && check_git_ref(doc, base, err));
}

bool run_request_check(const jsonc *doc, const cJSON *request, kb_error *err)
{
    if (!jsonc_check_object(doc, request, request_fields, err) ||
        !check_project(doc, request, err) || !check_ref(doc, json_get(request, "commit"), err) ||
        !check_ref(doc, json_get(request, "branch"), err))
        return false;
    const cJSON *filter = json_get(request, "filter");
    if (filter && strlen(filter->valuestring) > MAX_FILTER_BYTES)
        return jsonc_error(doc, filter, err, "may have up to %d bytes", MAX_FILTER_BYTES);
    if (llabs(json_integer(request, "priority", 0)) > MAX_PRIORITY)
        return jsonc_error(doc, json_get(request, "priority"), err, "must be from %d to %d",
                           -MAX_PRIORITY, MAX_PRIORITY);
    return true;
}

hex_text run_request_digest(const cJSON *request)
{
    cJSON *ordered = cJSON_CreateObject();
    for (const jsonc_field *field = request_fields; field->key; field++) {
        if (json_get(request, field->key))
            json_set(ordered, field->key, json_copy(json_get(request, field->key)));
    }
    char *text = json_print(ordered);
    const hex_text digest = digest_text(text);
    free(text);
    cJSON_Delete(ordered);
    return digest;
}
