#include "model/filter.h"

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
    /* Printing both spells the numbers inside a list alike. */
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

bool filter_pair_holds(const char *word, const series_key *key)
{
    if (occurs_in(key->operator_name, word) || occurs_in(key->impl, word))
        return true;
    const char *wanted = strchr(word, '=') + 1;
    char *name = text_format("%.*s", (int)(wanted - 1 - word), word);
    const bool holds = (text_holds(name, "operator") && text_holds(key->operator_name, wanted)) ||
                       (text_holds(name, "impl") && text_holds(key->impl, wanted)) ||
                       value_holds(find_param(key->params, name), wanted);
    free(name);
    return holds;
}
