#include "suite/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "util/names.h"
#include "util/paths.h"

typedef struct {
    char *path, *stem, *name;
} suite_file;

typedef struct {
    suite_file *files;
    size_t count, capacity;
} listing;

static bool is_suite_file(const char *name)
{
    const char *ending = strrchr(name, '.');
    return name[0] != '.' && ending &&
           (strcasecmp(ending, ".jsonc") == 0 || strcasecmp(ending, ".json") == 0);
}

static void add_file(listing *found, const char *folder, const char *file_name)
{
    char *path = text_format("%s/%s", folder, file_name);
    struct stat status;
    /* Reading a pipe would wait for ever. A link to nothing stays, to be shown as broken. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        free(path);
        return;
    }
    jsonc *doc = jsonc_read(path, &(kb_error){0});
    const char *declared = doc ? json_string(jsonc_root(doc), "name") : NULL;
    char *stem = paths_stem(path);
    found->files = alloc_grow(found->files, found->count, &found->capacity, sizeof(suite_file));
    found->files[found->count++] = (suite_file){path, stem, text_dup(declared ? declared : stem)};
    jsonc_free(doc);
}

static int by_name(const void *a, const void *b)
{
    const suite_file *first = a, *second = b;
    const int order = strcmp(first->name, second->name);
    return order ? order : strcmp(first->path, second->path);
}

static bool list_files(const char *folder, listing *found, kb_error *err)
{
    DIR *dir = opendir(folder);
    if (!dir)
        return error_set(err, ERROR_UNAVAILABLE, "cannot read the suites in %s: %s", folder,
                         strerror(errno));
    for (const struct dirent *entry = readdir(dir); entry; entry = readdir(dir)) {
        if (is_suite_file(entry->d_name))
            add_file(found, folder, entry->d_name);
    }
    closedir(dir);
    if (found->count > 0)
        qsort(found->files, found->count, sizeof(suite_file), by_name);
    return true;
}

static void listing_free(listing *found)
{
    for (size_t i = 0; i < found->count; i++) {
        free(found->files[i].path);
        free(found->files[i].stem);
        free(found->files[i].name);
    }
    free(found->files);
}

static suite *load(const listing *found, const suite_file *file, const catalog *cat, kb_error *err)
{
    for (const suite_file *other = found->files; other < found->files + found->count; other++) {
        if (other != file && text_equal(other->name, file->name)) {
            error_set(err, ERROR_INVALID, "%s and %s are both named \"%s\"", file->path,
                      other->path, file->name);
            return NULL;
        }
    }
    suite *s = suite_read(file->path, cat, err);
    if (!s)
        err->kind = ERROR_INVALID;
    return s;
}

suite *suite_folder_find(const char *folder, const char *name, const catalog *cat, kb_error *err)
{
    listing found = {0};
    if (!list_files(folder, &found, err))
        return NULL;
    name_search search = {.wanted = name};
    const suite_file *match = NULL;
    for (size_t i = 0; i < found.count; i++) {
        const suite_file *file = &found.files[i];
        if (text_equal(file->name, name) || (!match && text_equal(file->stem, name)))
            match = file;
        name_search_offer(&search, file->name);
    }
    suite *s = match ? load(&found, match, cat, err) : NULL;
    if (!match)
        name_search_fail(&search, "suite", ERROR_NOT_FOUND, err);
    listing_free(&found);
    return s;
}

bool suite_folder_names(const char *folder, strv *names, kb_error *err)
{
    listing found = {0};
    const bool ok = list_files(folder, &found, err);
    for (size_t i = 0; i < found.count; i++)
        strv_add(names, found.files[i].name);
    listing_free(&found);
    return ok;
}

cJSON *suite_folder_list(const char *folder, const catalog *cat, kb_error *err)
{
    listing found = {0};
    if (!list_files(folder, &found, err))
        return NULL;
    cJSON *items = cJSON_CreateArray();
    for (size_t i = 0; i < found.count; i++) {
        cJSON *item = json_append(items, cJSON_CreateObject());
        json_set_string(item, "name", found.files[i].name);
        kb_error fault;
        suite *s = load(&found, &found.files[i], cat, &fault);
        if (!s) {
            json_set_string(item, "error", fault.message);
            continue;
        }
        if (suite_description(s))
            json_set_string(item, "description", suite_description(s));
        json_set(item, "operators", json_copy(suite_operators(s)));
        suite_free(s);
    }
    listing_free(&found);
    return items;
}
