#include "util/strv.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

void strv_take(strv *list, char *word)
{
    if (list->count + 2 > list->capacity) {
        list->capacity = 2 * list->count + 8;
        list->items =
            (const char **)alloc_resize((void *)list->items, list->capacity, sizeof(char *));
    }
    list->items[list->count++] = word;
    list->items[list->count] = NULL;
}

void strv_addf(strv *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    strv_take(list, text_vformat(format, args));
    va_end(args);
}

void strv_add(strv *list, const char *word)
{
    strv_addf(list, "%s", word);
}

void strv_add_all(strv *list, const char *const *words)
{
    for (; words && *words; words++)
        strv_add(list, *words);
}

void strv_add_json(strv *list, const cJSON *strings)
{
    const cJSON *word;
    cJSON_ArrayForEach (word, strings)
        strv_add(list, word->valuestring);
}

void strv_set(strv *env, const char *name, const char *format, ...)
{
    size_t kept = 0;
    for (size_t i = 0; i < env->count; i++) {
        if (text_starts_with(env->items[i], name) && env->items[i][strlen(name)] == '=')
            free((void *)env->items[i]);
        else
            env->items[kept++] = env->items[i];
    }
    env->count = kept;
    va_list args;
    va_start(args, format);
    char *value = text_vformat(format, args);
    va_end(args);
    strv_addf(env, "%s=%s", name, value);
    free(value);
}

bool strv_has(const strv *list, const char *word)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i], word))
            return true;
    }
    return false;
}

void strv_free(strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->items[i]);
    free((void *)list->items);
    *list = (strv){0};
}

static void append_quoted(text_buffer *line, const char *word)
{
    text_append(line, "'", 1);
    for (; *word; word++)
        text_append(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_append(line, "'", 1);
}

char *strv_quote(const char *const *words)
{
    text_buffer line = {0};
    for (; *words; words++) {
        if (line.length > 0)
            text_append(&line, " ", 1);
        if (**words && !(*words)[strspn(*words, PLAIN_IN_SHELL)])
            text_append(&line, *words, strlen(*words));
        else
            append_quoted(&line, *words);
    }
    return text_take(&line);
}
