#include "cli/script_suite.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "util/names.h"
#include "util/paths.h"
#include "util/strv.h"

static size_t folder_length(const char *path)
{
    return (size_t)(paths_name(path) - path);
}

static void append_quoted(text_buffer *out, const char *before, const char *text)
{
    cJSON *holder = cJSON_CreateArray();
    json_append_string(holder, text);
    char *quoted = json_print(holder->child);
    text_appendf(out, "%s%s", before, quoted);
    free(quoted);
    cJSON_Delete(holder);
}

/* A glob such as "bench_*.py", which also covers future scripts and those of old commits. NULL for
 * a name without an underscore, since "*.py" would run every file in the folder. */
static char *pattern_of(const char *path)
{
    const char *end = strchr(paths_name(path), '_');
    return end ? text_format("%.*s_*.py", (int)(end - path), path) : NULL;
}

/* A file's name is the operator of its cases, so two folders cannot both use it. */
static void append_name_if_needed(text_buffer *out, const strv *own, const found_scripts *all,
                                  bool is_pattern)
{
    bool clashes = false;
    for (size_t i = 0; i < own->count * all->count; i++) {
        const char *one = own->items[i / all->count], *other = all->items[i % all->count].path;
        clashes |= !text_equal(one, other) && text_equal(paths_name(one), paths_name(other));
    }
    const char *path = own->items[0];
    if (!clashes || !folder_length(path))
        return;
    const size_t length = is_pattern ? folder_length(path) - 1 : strlen(path) - strlen(".py");
    char *start = text_format("%.*s", (int)length, path), *name = name_make_valid(start);
    append_quoted(out, ", \"name\": ", name);
    free(name);
    free(start);
}

static void append_pattern(text_buffer *out, const char *pattern, const strv *matches,
                           const found_scripts *all, const cJSON *paths)
{
    append_quoted(out, "    {\"script\": ", pattern);
    append_name_if_needed(out, matches, all, true);
    int excluded = 0;
    for (const cJSON *path = paths->child; path; path = path->next) {
        if (fnmatch(pattern, path->valuestring, FNM_PATHNAME) != 0 ||
            strv_has(matches, path->valuestring))
            continue;
        append_quoted(out, excluded++ ? "      " : ", \"exclude\": [\n      ",
                      paths_name(path->valuestring));
        text_appendf(out, ",\n");
    }
    text_appendf(out, "%s},\n", excluded ? "    ]" : "");
}

static void append_file(text_buffer *out, const found_script *script, const found_scripts *all)
{
    if (script->obstacle)
        text_appendf(out, "    // Left out, since %s:\n", script->obstacle);
    append_quoted(out,
                  script->obstacle ? "    // {\"script\": " : "    {\"script\": ", script->path);
    append_name_if_needed(out, &(strv){.items = (const char *[]){script->path}, .count = 1}, all,
                          false);
    text_appendf(out, "},\n");
}

static strv scripts_matching(const char *pattern, const found_scripts *all)
{
    strv matches = {0};
    for (const found_script *other = all->items; other < all->items + all->count; other++) {
        if (!other->obstacle && fnmatch(pattern, other->path, FNM_PATHNAME) == 0)
            strv_add(&matches, other->path);
    }
    return matches;
}

char *script_suite_text(const found_scripts *scripts, const cJSON *paths)
{
    text_buffer out = {0};
    text_appendf(&out,
                 "{\n  // A benchmark may also have \"args\": [\"--small\"], or for speed-ups "
                 "\"baseline\": \"torch\".\n  \"benchmarks\": [\n");
    for (const found_script *at = scripts->items; at < scripts->items + scripts->count; at++) {
        char *pattern = at->obstacle ? NULL : pattern_of(at->path);
        strv matches = pattern ? scripts_matching(pattern, scripts) : (strv){0};
        if (matches.count < 2)
            append_file(&out, at, scripts);
        else if (text_equal(at->path, matches.items[0]))
            append_pattern(&out, pattern, &matches, scripts, paths);
        free(pattern);
        strv_free(&matches);
    }
    text_appendf(&out, "  ],\n}\n");
    return text_take(&out);
}
