#include "queue/request.h"

#include <stdlib.h>
#include <string.h>

#include "config/request_fields.h"
#include "util/git.h"

enum { MAX_REF_BYTES = 255, MAX_FILTER_BYTES = 4096, MAX_PRIORITY = 100 };

static const jsonc_field request_fields[] = {REQUEST_FIELDS, {0}};

/* For the built-in project, a commit or branch is only a label. */
static bool check_label(const jsonc *doc, const cJSON *node, kb_error *err)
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

static bool check_git_ref(const jsonc *doc, const cJSON *node, kb_error *err)
{
    return !node || git_is_plain_ref(node->valuestring) ||
           jsonc_error(doc, node, err,
                       "must be the name of a branch or tag, or a commit's hash, and not an "
                       "expression such as main~1");
}

static bool check_refs(const jsonc *doc, const run_request *request, kb_error *err)
{
    const cJSON *commit = json_get(request->detail, "commit"),
                *branch = json_get(request->detail, "branch");
    if ((!request->builtin || request->paired) &&
        !(check_git_ref(doc, commit, err) && check_git_ref(doc, branch, err) &&
          check_git_ref(doc, json_get(request->detail, "base"), err)))
        return false;
    return check_label(doc, commit, err) && check_label(doc, branch, err);
}

bool run_request_check(const jsonc *doc, const cJSON *json, kb_error *err)
{
    if (!jsonc_check_object(doc, json, request_fields, err))
        return false;
    const run_request request = run_request_read(json);
    const cJSON *ignore_paths = json_get(json, "ignore_paths");
    if (ignore_paths && !request.paired)
        return jsonc_error(doc, ignore_paths, err, "goes only with base or merge_base");
    if (!check_refs(doc, &request, err))
        return false;
    if (request.filter && strlen(request.filter) > MAX_FILTER_BYTES)
        return jsonc_error(doc, json_get(json, "filter"), err, "may have up to %d bytes",
                           MAX_FILTER_BYTES);
    if (llabs(request.priority) > MAX_PRIORITY)
        return jsonc_error(doc, json_get(json, "priority"), err, "must be from %d to %d",
                           -MAX_PRIORITY, MAX_PRIORITY);
    return true;
}

hex_text run_request_digest(const cJSON *request)
{
    cJSON *ordered = cJSON_CreateObject();
    for (const jsonc_field *field = request_fields; field->key; field++) {
        const cJSON *value = json_get(request, field->key);
        if (value)
            json_set(ordered, field->key, json_copy(value));
    }
    char *text = json_print(ordered);
    const hex_text digest = digest_text(text);
    free(text);
    cJSON_Delete(ordered);
    return digest;
}
