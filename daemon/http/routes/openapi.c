/* The API's description. The route tables say what there is, and the files in http/openapi/ what
 * it means. Where they disagree the document says so under "x-gaps", which a test keeps empty. */
#include "http/routes/openapi.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/version.h"
#include "http/route.h"
#include "http/schema.h"
#include "util/embedded.h"

typedef struct {
    cJSON *api;    /* the document being made */
    cJSON *routes; /* descriptions that no route has claimed yet, each with its file's "tag" */
    cJSON *fields; /* query fields that mean the same on every route */
    bool private_reads;
} api_writer;

__attribute__((format(printf, 2, 3))) static void note_gap(api_writer *w, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *gap = text_vformat(format, args);
    va_end(args);
    json_append_string(json_array_at(w->api, "x-gaps"), gap);
    free(gap);
}

/* "...": "Name" stands for the fields of a schema that the same file has defined above it. */
static void add_schemas(api_writer *w, const cJSON *defined)
{
    cJSON *schemas = json_object_at(json_object_at(w->api, "components"), "schemas");
    const cJSON *notation;
    cJSON_ArrayForEach (notation, defined) {
        const char *parent = json_string(notation, "...");
        if (json_get(schemas, notation->string) || (parent && !json_get(defined, parent)))
            note_gap(w, "the schema %s is defined twice, or its \"...\" is not in its file",
                     notation->string);
        cJSON *whole = json_copy(parent ? json_get(defined, parent) : notation);
        if (parent && whole) {
            json_merge(whole, notation);
            cJSON_DeleteItemFromObjectCaseSensitive(whole, "...");
        }
        if (whole)
            json_set(schemas, notation->string, schema_expand(whole, NULL));
        cJSON_Delete(whole);
    }
}

static void add_tag(api_writer *w, const char *name, const char *description)
{
    cJSON *tags = json_array_at(w->api, "tags"), *tag;
    cJSON_ArrayForEach (tag, tags) {
        if (text_equal(json_string(tag, "name"), name))
            break;
    }
    if (!tag)
        json_set_string(tag = json_append(tags, cJSON_CreateObject()), "name", name);
    if (description)
        json_set_string(tag, "description", description);
}

static void read_fragment(api_writer *w, const embedded_file *file)
{
    static const jsonc_field keys[] = {
        {"tag", JSONC_STRING, true},      {"description", JSONC_STRING, false},
        {"routes", JSONC_OBJECT, true},   {"fields", JSONC_OBJECT, false},
        {"schemas", JSONC_OBJECT, false}, {0}};
    static const jsonc_field route_keys[] = {{"description", JSONC_STRING, false},
                                             {"query", JSONC_OBJECT, false},
                                             {"headers", JSONC_OBJECT, false},
                                             {"body", JSONC_STRING | JSONC_OBJECT, false},
                                             {"replies", JSONC_OBJECT, true},
                                             {"example", JSONC_OBJECT, false},
                                             {0}};
    kb_error err;
    jsonc *doc = jsonc_parse(file->name, file->data, file->size, &err);
    if (!doc || !jsonc_check_object(doc, jsonc_root(doc), keys, &err)) {
        note_gap(w, "%s", err.message);
        jsonc_free(doc);
        return;
    }
    const cJSON *root = jsonc_root(doc), *routes = json_get(root, "routes"), *route;
    add_tag(w, json_string(root, "tag"), json_string(root, "description"));
    add_schemas(w, json_get(root, "schemas"));
    if (json_get(root, "fields"))
        json_merge(w->fields, json_get(root, "fields"));
    cJSON_ArrayForEach (route, routes) {
        if (jsonc_check_object(doc, route, route_keys, &err))
            json_set_string(json_set(w->routes, route->string, json_copy(route)), "tag",
                            json_string(root, "tag"));
        else
            note_gap(w, "%s", err.message);
    }
    jsonc_free(doc);
}

static void move_member(cJSON *to, cJSON *from, const char *key)
{
    if (json_get(from, key))
        json_set(to, key, cJSON_DetachItemFromObjectCaseSensitive(from, key));
}

static void add_parameter(cJSON *operation, const char *place, const char *name,
                          const cJSON *notation, const cJSON *examples)
{
    bool required;
    cJSON *schema = schema_expand(notation, &required);
    cJSON *parameter = json_append(json_array_at(operation, "parameters"), cJSON_CreateObject());
    json_set_string(parameter, "name", name);
    json_set_string(parameter, "in", place);
    move_member(parameter, schema, "description");
    json_set_bool(parameter, "required", required);
    json_set(parameter, "schema", schema);
    if (json_get(examples, name))
        json_set(parameter, "example", json_copy(json_get(examples, name)));
}

static void add_parameters(api_writer *w, cJSON *operation, const http_route *route,
                           const char *key, cJSON *described)
{
    const cJSON *example = json_get(described, "example");
    if (strstr(route->path, "{name}"))
        add_parameter(operation, "path", "name", json_get(w->fields, "{name}"), example);
    if (strstr(route->path, "{id}"))
        add_parameter(operation, "path", "id", json_get(w->fields, "{id}"), example);
    cJSON *own = json_object_at(described, "query");
    char *names = text_dup(route->query && route->query[0] != '*' ? route->query : "");
    char *rest = names;
    for (const char *name; (name = strtok_r(rest, " ", &rest));) {
        const cJSON *notation = json_get(json_get(own, name) ? own : w->fields, name);
        if (notation)
            add_parameter(operation, "query", name, notation, json_get(example, "query"));
        else
            note_gap(w, "\"%s\" takes the field \"%s\", which its \"query\" lacks", key, name);
        cJSON_DeleteItemFromObjectCaseSensitive(own, name);
    }
    free(names);
    const cJSON *item, *headers = json_get(described, "headers");
    cJSON_ArrayForEach (item, own)
        note_gap(w, "\"%s\" does not take the field \"%s\" in its \"query\"", key, item->string);
    cJSON_ArrayForEach (item, headers)
        add_parameter(operation, "header", item->string, item, NULL);
}

/* `notation` is that of a JSON body, or has a member for each media type. */
static cJSON *describe_content(const cJSON *notation, const char *description)
{
    cJSON *holder = cJSON_CreateObject(), *content = json_object_at(holder, "content");
    json_set_string(holder, "description", description);
    const cJSON *first = cJSON_IsObject(notation) ? notation->child : NULL;
    if (first && strchr(first->string, '/')) {
        for (const cJSON *type = first; type; type = type->next)
            json_set(json_object_at(content, type->string), "schema", schema_expand(type, NULL));
        return holder;
    }
    cJSON *schema = schema_expand(notation, NULL);
    move_member(holder, schema, "description");
    json_set(json_object_at(content, "application/json"), "schema", schema);
    return holder;
}

static void add_bodies(cJSON *operation, const cJSON *described)
{
    const cJSON *example = json_get(json_get(described, "example"), "body");
    if (json_get(described, "body")) {
        cJSON *body =
            json_set(operation, "requestBody", describe_content(json_get(described, "body"), ""));
        json_set_bool(body, "required", true);
        if (example)
            json_set(json_get(body, "content")->child, "example", json_copy(example));
    }
    cJSON *responses = json_object_at(operation, "responses");
    const cJSON *replies = json_get(described, "replies"), *reply;
    cJSON_ArrayForEach (reply, replies)
        json_set(responses, reply->string, describe_content(reply, "Success"));
    json_set_string(json_object_at(responses, "default"), "$ref", "#/components/responses/Error");
}

/* "GET runs/{id}/log" becomes "get_runs_id_log". */
static void set_operation_id(cJSON *operation, const char *key)
{
    text_buffer id = {0};
    for (const char *at = key; *at; at++) {
        const char letter = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '_';
        if (letter != '_' || (id.length > 0 && id.data[id.length - 1] != '_' && at[1]))
            text_append(&id, &letter, 1);
    }
    json_set_string(operation, "operationId", id.data);
    free(id.data);
}

static void set_security(cJSON *operation, http_scope scope, bool private_reads)
{
    cJSON *ways = json_array_at(operation, "security");
    if (scope != SCOPE_PUBLIC)
        json_array_at(json_append(ways, cJSON_CreateObject()), "token");
    if (scope == SCOPE_READ && !private_reads)
        json_append(ways, cJSON_CreateObject()); /* or none at all */
}

static void add_route(api_writer *w, const char *subject, const http_route *route)
{
    const size_t root = text_starts_with(route->path, API_ROOT) ? strlen(API_ROOT) : 0;
    char *key = text_format("%s %s", route->method, route->path + root);
    char *method = text_dup(route->method);
    for (char *at = method; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    cJSON *path = json_object_at(json_object_at(w->api, "paths"), route->path);
    cJSON *operation = json_object_at(path, method);
    cJSON *described = cJSON_DetachItemFromObjectCaseSensitive(w->routes, key);
    if (!described) {
        note_gap(w, "\"%s\" is not among the \"routes\" of daemon/http/openapi/%s.jsonc", key,
                 subject);
        json_set_string(described = cJSON_CreateObject(), "tag", subject);
        add_tag(w, subject, NULL);
    }
    set_operation_id(operation, key);
    json_append_string(json_array_at(operation, "tags"), json_string(described, "tag"));
    json_set_string(operation, "summary", route->summary);
    move_member(operation, described, "description");
    set_security(operation, route->scope, w->private_reads);
    add_parameters(w, operation, route, key, described);
    add_bodies(operation, described);
    cJSON_Delete(described);
    free(method);
    free(key);
}

static const char skeleton[] =
    "{\"openapi\": \"3.1.0\","
    " \"info\": {\"title\": \"kbenchd\", \"version\": \"" KBENCHD_VERSION "\", \"description\":"
    "  \"Times are RFC 3339 in UTC. A field that does not apply is absent, and replies may gain"
    " fields. An unknown query or body field is a 400. A commit may be any unique prefix.\"},"
    /* Relative to this document, so that it holds under a proxy's prefix. */
    " \"servers\": [{\"url\": \"../..\"}], \"tags\": [], \"paths\": {},"
    " \"components\": {\"securitySchemes\": {\"token\": {\"type\": \"http\", \"scheme\": "
    "\"bearer\"}},"
    "  \"responses\": {\"Error\": {\"description\": \"An error\", \"content\": "
    "{\"application/json\":"
    "   {\"schema\": {\"$ref\": \"#/components/schemas/Error\"}}}}}}}";

cJSON *openapi_document(bool private_reads)
{
    static const char *const subjects[] = {
#define ROUTE_TABLE(subject) #subject,
#include "http/route_tables.def"
#undef ROUTE_TABLE
    };
    api_writer w = {json_parse(skeleton), cJSON_CreateObject(), cJSON_CreateObject(),
                    private_reads};
    for (const embedded_file *file = embedded_openapi_files; file->name; file++)
        read_fragment(&w, file);
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        for (const http_route *route = http_route_tables[i]; route->path; route++)
            add_route(&w, subjects[i], route);
    }
    const cJSON *unclaimed;
    cJSON_ArrayForEach (unclaimed, w.routes)
        note_gap(&w, "\"%s\" is described, but no route table has it", unclaimed->string);
    cJSON_Delete(w.routes);
    cJSON_Delete(w.fields);
    return w.api;
}

static bool get_description(const http_api *api, http_request *req, kb_error *err)
{
    (void)err;
    (void)api;
    return respond_json(req, 200, openapi_document(request_has_private_reads(req)));
}

const http_route openapi_routes[] = {
    {"GET", API_ROOT "openapi.json", get_description, SCOPE_PUBLIC,
     "Describe the whole API in OpenAPI 3.1", .query = ""},
    {0},
};
