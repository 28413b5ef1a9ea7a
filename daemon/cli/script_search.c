#include "cli/script_search.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/file.h"
#include "util/paths.h"

enum { MAX_SCRIPT_BYTES = 4 << 20 };

typedef enum { IS_FOREIGN, CALLS_HELPER, RUNS, NEEDS_ARGS, NEEDS_LAUNCHER, SIGNS } sign;

/* IS_FOREIGN is for a path, and the others for a file's text. */
static const char *const PATTERNS[SIGNS] = {
    [IS_FOREIGN] = "(^|/)(\\.|(site-packages|third_party|3rdparty|legacy)/|"
                   "(test_[^/]*|[^/]*_test|conftest|setup)\\.py$)",
    [CALLS_HELPER] = "^[^#\n]*(\\b(do_bench(_cudagraph)?|bench_gpu_time\\w*) *\\(|"
                     "torch\\.utils(\\.| import )benchmark)",
    [RUNS] =
        "__main__|^(for|with) .*:\\s*$|^(\\w+ = )?(print|main|[[:alnum:]_.]*(\\.run|bench)\\w*)\\(",
    [NEEDS_ARGS] = "required=True|\\.error\\(.*required|add_argument\\(\\s*[\"'][a-z_]+[\"'](, "
                   "(type|help)=[^=\n]*)*\\)",
    [NEEDS_LAUNCHER] = "\\b(torchrun|mpirun)\\b",
};

typedef struct {
    const char *path;
    char *text;
    bool times;
} source;

typedef struct {
    regex_t signs[SIGNS];
    source *sources;
    size_t count, capacity;
} search;

static bool shows(const search *s, sign wanted, const char *text)
{
    return regexec(&s->signs[wanted], text, 0, NULL, 0) == 0;
}

static void read_sources(search *s, const char *folder, const cJSON *paths, bool only_benchmarks)
{
    for (const cJSON *item = paths->child; item; item = item->next) {
        const char *path = item->valuestring;
        if (!text_ends_with(path, ".py") || shows(s, IS_FOREIGN, path) ||
            (only_benchmarks && !strcasestr(path, "bench")))
            continue;
        char *whole = text_format("%s/%s", folder, path);
        char *text = file_read_text(whole, MAX_SCRIPT_BYTES, &(kb_error){0});
        free(whole);
        if (!text)
            continue;
        s->sources = alloc_grow(s->sources, s->count, &s->capacity, sizeof *s->sources);
        s->sources[s->count++] = (source){path, text, shows(s, CALLS_HELPER, text)};
    }
}

/* Whether a line of `text` is an import that has `module` among its words. */
static bool imports(const char *text, const char *module)
{
    const size_t length = strlen(module);
    for (const char *at = text; (at = strstr(at, module)); at += length) {
        const char *line = at;
        while (line > text && line[-1] != '\n')
            line--;
        line += strspn(line, " \t");
        if ((text_starts_with(line, "from ") || text_starts_with(line, "import ")) && at > line &&
            strchr(" .,", at[-1]) && strchr(" ,\r\n", at[length]))
            return true;
    }
    return false;
}

/* Many scripts leave the call of the helper to a module that they share. */
static void mark_importers(search *s, const source *imported)
{
    char *module = paths_stem(imported->path);
    for (source *other = s->sources; *module && other < s->sources + s->count; other++) {
        if (!other->times && imports(other->text, module)) {
            other->times = true;
            mark_importers(s, other);
        }
    }
    free(module);
}

static const char *obstacle_of(const search *s, const source *script)
{
    if (strpbrk(script->path, "*?[{\\"))
        return "its path would be read as a pattern";
    if (shows(s, NEEDS_LAUNCHER, script->text))
        return "it seems to need several processes";
    return shows(s, NEEDS_ARGS, script->text) ? "it seems to need args" : NULL;
}

static found_scripts find(search *s, const char *folder, const cJSON *paths, bool only_benchmarks)
{
    read_sources(s, folder, paths, only_benchmarks);
    /* Importers count only among benchmark files. Otherwise a library whose autotuner calls a
     * helper would make every file that imports it a benchmark. */
    for (size_t i = 0; only_benchmarks && i < s->count; i++) {
        if (s->sources[i].times)
            mark_importers(s, &s->sources[i]);
    }
    found_scripts found = {0};
    for (size_t i = 0; i < s->count; i++) {
        const source *each = &s->sources[i];
        if (each->times && shows(s, RUNS, each->text)) {
            found.items =
                alloc_grow(found.items, found.count, &found.capacity, sizeof *found.items);
            found.items[found.count++] = (found_script){each->path, obstacle_of(s, each)};
        }
        free(each->text);
    }
    s->count = 0;
    return found;
}

found_scripts script_search(const char *folder, const cJSON *paths)
{
    search s = {0};
    for (int i = 0; i < SIGNS; i++) {
        if (regcomp(&s.signs[i], PATTERNS[i], REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
            abort();
    }
    /* Examples and tutorials count only where nothing is called a benchmark. */
    found_scripts found = find(&s, folder, paths, true);
    if (found.count == 0)
        found = find(&s, folder, paths, false);
    for (int i = 0; i < SIGNS; i++)
        regfree(&s.signs[i]);
    free(s.sources);
    return found;
}
