#include "exec/runner/peers.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/file.h"
#include "util/paths.h"
#include "util/strv.h"

#define DECORATOR "\n@kbench.peer("
/* For sscanf: a name that the runner would take, and its quotes. */
#define QUOTED_NAME " \"%64[A-Za-z0-9_.-]\""

enum { MAX_FILE_BYTES = 1 << 20 };

static peer_list installed;
static strv installed_paths;

/* Whether the decorator that starts at `at` has "host" among its kinds. */
static bool names_host(const char *at)
{
    const char *host = strstr(at, "\"host\""), *next = strstr(at + 1, "\n@"),
               *function = strstr(at, "\ndef ");
    return host && (!next || host < next) && (!function || host < function);
}

static peer *find(const peer_list *list, const char *operator_name, const char *impl)
{
    for (size_t i = 0; i < list->count; i++) {
        peer *one = &list->items[i];
        if (text_equal(one->operator_name, operator_name) && text_equal(one->impl, impl))
            return one;
    }
    return NULL;
}

void peers_scan(peer_list *found, const char *text, const char *path)
{
    for (const char *at = text; (at = strstr(at, DECORATOR)) != NULL; at++) {
        peer declared = {.path = path, .on_host = names_host(at)};
        int length = 0; /* sscanf's count does not say whether the last quote was there. */
        if (sscanf(at, DECORATOR QUOTED_NAME " ," QUOTED_NAME "%n", declared.operator_name,
                   declared.impl, &length) != 2 ||
            length == 0)
            continue;
        found->items = alloc_grow(found->items, found->count, &found->capacity, sizeof(peer));
        peer *earlier = find(found, declared.operator_name, declared.impl);
        *(earlier ? earlier : &found->items[found->count++]) = declared;
    }
}

static void scan_file(const char *path)
{
    kb_error err;
    char *text = file_read_text(path, MAX_FILE_BYTES, &err);
    if (text)
        peers_scan(&installed, text, path);
    free(text);
}

static int is_python(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, ".py");
}

static void scan_files(void)
{
    char *folder = paths_lib("peers");
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_python, alphasort);
    for (int i = 0; i < count; i++) {
        strv_addf(&installed_paths, "%s/%s", folder, entries[i]->d_name);
        scan_file(installed_paths.items[i]);
        free(entries[i]);
    }
    free((void *)entries);
    free(folder);
}

static const peer_list *installed_peers(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, scan_files);
    return &installed;
}

bool peers_describe(cJSON *operators, kb_error *err)
{
    const peer_list *peers = installed_peers();
    cJSON *op;
    cJSON_ArrayForEach (op, operators) {
        const char *name = json_string(op, "name");
        cJSON *impls = json_array_at(op, "impls"), *impl;
        cJSON_ArrayForEach (impl, impls) {
            const peer *taken = find(peers, name, json_string(impl, "name"));
            if (taken)
                return error_set(err, ERROR_INVALID,
                                 "the operator \"%s\" has a built-in peer \"%s\" already: give "
                                 "the impl another name",
                                 name, taken->impl);
        }
        for (size_t i = 0; i < peers->count; i++) {
            if (!text_equal(peers->items[i].operator_name, name))
                continue;
            impl = json_append(impls, cJSON_CreateObject());
            json_set_string(impl, "name", peers->items[i].impl);
            json_array_at(impl, "kinds");
            json_set_bool(impl, "deterministic", false);
            json_set_bool(impl, "peer", true);
        }
    }
    return true;
}

const char *peers_file(const char *operator_name, const char *impl_name, const char *kind)
{
    const peer *found = find(installed_peers(), operator_name, impl_name);
    return found && (found->on_host || !text_equal(kind, "host")) ? found->path : NULL;
}
