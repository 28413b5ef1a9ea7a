#include "http/schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static cJSON *schema_of(const char *type)
{
    cJSON *schema = cJSON_CreateObject();
    json_set_string(schema, "type", type);
    return schema;
}

static cJSON *list_of(cJSON *item)
{
    cJSON *schema = schema_of("array");
    json_set(schema, "items", item);
    return schema;
}

static cJSON *expand_word(char *word)
{
    cJSON *schema = cJSON_CreateObject();
    if (strchr(word, '|')) {
        json_set_string(schema, "type", "string");
        for (const char *choice; (choice = strtok_r(word, "|", &word));)
            json_append_string(json_array_at(schema, "enum"), choice);
    } else if (word[0] >= 'A' && word[0] <= 'Z') {
        json_set_format(schema, "$ref", "#/components/schemas/%s", word);
    } else if (text_equal(word, "time")) {
        json_set_string(schema, "type", "string");
        json_set_string(schema, "format", "date-time");
    } else if (!text_equal(word, "any")) {
        json_set_string(schema, "type", word);
    }
    if (text_equal(word, "object"))
        json_set_bool(schema, "additionalProperties", true);
    return schema;
}

static cJSON *expand_type(char *type)
{
    if (strstr(type, " or ")) {
        char *second = strstr(type, " or ");
        *second = '\0';
        cJSON *schema = cJSON_CreateObject(), *choices = json_array_at(schema, "anyOf");
        json_append(choices, expand_type(type));
        json_append(choices, expand_type(second + strlen(" or ")));
        return schema;
    }
    return text_cut_suffix(type, "[]") ? list_of(expand_type(type)) : expand_word(type);
}

static cJSON *expand_text(const char *text, bool *required)
{
    const char *colon = strstr(text, ": ");
    char *type = colon ? text_format("%.*s", (int)(colon - text), text) : text_dup(text);
    *required = text_cut_suffix(type, "!");
    cJSON *schema = expand_type(type);
    if (colon)
        json_set_string(schema, "description", colon + strlen(": "));
    free(type);
    return schema;
}

static void add_field(cJSON *schema, const char *name, cJSON *field, bool required)
{
    json_set(json_object_at(schema, "properties"), name, field);
    if (required)
        json_append_string(json_array_at(schema, "required"), name);
}

static void add_page_fields(cJSON *schema, const cJSON *item)
{
    bool required;
    add_field(schema, "items", list_of(schema_expand(item, NULL)), true);
    add_field(schema, "next",
              expand_text("string or null: the cursor of the next page, or null after the last",
                          &required),
              true);
}

static cJSON *expand_object(const cJSON *fields)
{
    cJSON *schema = schema_of("object");
    const cJSON *field;
    cJSON_ArrayForEach (field, fields) {
        bool required;
        if (text_equal(field->string, "#")) {
            json_set(schema, "description", json_copy(field));
        } else if (text_equal(field->string, "*")) {
            json_set(schema, "additionalProperties", schema_expand(field, NULL));
        } else if (text_equal(field->string, "[page]")) {
            add_page_fields(schema, field);
        } else {
            cJSON *expanded = schema_expand(field, &required);
            char *name = text_dup(field->string);
            const bool marked = text_cut_suffix(name, "!");
            add_field(schema, name, expanded, required || marked);
            free(name);
        }
    }
    return schema;
}

cJSON *schema_expand(const cJSON *notation, bool *required)
{
    bool marked = false;
    cJSON *schema = cJSON_IsString(notation)  ? expand_text(notation->valuestring, &marked)
                    : cJSON_IsArray(notation) ? list_of(schema_expand(notation->child, NULL))
                                              : expand_object(notation);
    if (required)
        *required = marked;
    return schema;
}
