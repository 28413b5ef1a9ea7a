#include "base/filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

bool filter_word_is_pair(const char *word)
{
    return strchr(word, '=') != NULL;
}

static bool text_holds(const char *text, const char *wanted)
{
    return text && strcasecmp(text, wanted) == 0;
}

static bool value_holds(const cJSON *value, const char *wanted)
{
    if (!value || cJSON_IsString(value))
        return text_holds(cJSON_GetStringValue(value), wanted);
    if (cJSON_IsNumber(value)) {
        char *end = NULL;
        return strtod(wanted, &end) == value->valuedouble && end != wanted && !*end;
    }
    /* Both are printed again, so that numbers inside a list have the same format. */
    cJSON *parsed = json_parse(wanted);
    char *ours = json_print(value), *theirs = parsed ? json_print(parsed) : text_dup(wanted);
    const bool equal = text_holds(ours, theirs);
    free(ours);
    free(theirs);
    cJSON_Delete(parsed);
    return equal;
}

/* An import may have both `m` and `M`, so the exact spelling comes first. */
static const cJSON *find_param(const cJSON *params, const char *name)
{
    const cJSON *exact = json_get(params, name);
    return exact ? exact : cJSON_GetObjectItem(params, name);
}

/* An imported name may have "=" in it, as in "BM_gemm/m=16". */
static bool occurs_in(const char *name, const char *word)
{
    return name && strcasestr(name, word);
}

bool filter_pair_holds(const char *word, const char *operator_name, const char *impl,
                       const cJSON *params)
{
    if (occurs_in(operator_name, word) || occurs_in(impl, word))
        return true;
    const char *wanted = strchr(word, '=') + 1;
    char *name = text_format("%.*s", (int)(wanted - 1 - word), word);
    const bool holds = (text_holds(name, "operator") && text_holds(operator_name, wanted)) ||
                       (text_holds(name, "impl") && text_holds(impl, wanted)) ||
                       value_holds(find_param(params, name), wanted);
    free(name);
    return holds;
}

static char *value_text(const cJSON *value)
{
    return cJSON_IsString(value) ? text_dup(value->valuestring) : json_print(value);
}

char *case_params_text(const cJSON *definition)
{
    text_buffer out = {0};
    const cJSON *param;
    cJSON_ArrayForEach (param, json_get(definition, "params")) {
        char *value = value_text(param);
        text_appendf(&out, "%s%s=%s", out.length ? " " : "", param->string, value);
        free(value);
    }
    return text_take(&out);
}

char *case_label(const cJSON *definition)
{
    const char *op = json_string(definition, "operator"), *impl = json_string(definition, "impl");
    char *params = case_params_text(definition);
    char *label = text_format("%s%s%s%s%s", op ? op : "", impl && *impl ? "/" : "",
                              impl ? impl : "", *params ? " " : "", params);
    free(params);
    return label;
}

bool case_matches(const cJSON *definition, const char *filter)
{
    if (!filter)
        return true;
    const char *op = json_string(definition, "operator"), *impl = json_string(definition, "impl");
    const cJSON *params = json_get(definition, "params");
    char *label = case_label(definition), *words = text_dup(filter), *rest = words;
    bool matches = true;
    for (const char *word; matches && (word = strtok_r(rest, FILTER_SEPARATORS, &rest));)
        matches = filter_word_is_pair(word) ? filter_pair_holds(word, op, impl, params)
                                            : strcasestr(label, word) != NULL;
    free(words);
    free(label);
    return matches;
}
