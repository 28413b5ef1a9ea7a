#include "exec/runner/peers.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "util/file.h"
#include "util/paths.h"

#define DECORATOR "\n@kbench.peer("
/* For sscanf: a name that the runner would take, and its quotes. */
#define QUOTED_NAME " \"%64[A-Za-z0-9_.-]\""

enum { MAX_FILE_BYTES = 1 << 20 };

static cJSON *files; /* as peers_scan() fills it */

/* Whether the decorator that starts at `at` has "host" among its kinds. */
static bool names_host(const char *at)
{
    const char *host = strstr(at, "\"host\""), *next = strstr(at + 1, "\n@"),
               *function = strstr(at, "\ndef ");
    return host && (!next || host < next) && (!function || host < function);
}

void peers_scan(cJSON *found, const char *text, const char *path)
{
    for (const char *at = text; (at = strstr(at, DECORATOR)) != NULL; at++) {
        char operator_name[65], impl_name[65];
        int length = 0; /* sscanf's count does not say whether the last quote was there. */
        if (sscanf(at, DECORATOR QUOTED_NAME " ," QUOTED_NAME "%n", operator_name, impl_name,
                   &length) != 2 ||
            length == 0)
            continue;
        cJSON *peer = json_object_at(json_object_at(found, operator_name), impl_name);
        json_set_string(peer, "path", path);
        json_set_bool(peer, "on_host", names_host(at));
    }
}

static void scan_file(const char *path)
{
    kb_error err;
    char *text = file_read_text(path, MAX_FILE_BYTES, &err);
    if (text)
        peers_scan(files, text, path);
    free(text);
}

static int is_python(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, ".py");
}

static void scan_files(void)
{
    files = cJSON_CreateObject();
    char *folder = paths_lib("peers");
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_python, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = text_format("%s/%s", folder, entries[i]->d_name);
        scan_file(path);
        free(path);
        free(entries[i]);
    }
    free((void *)entries);
    free(folder);
}

static const cJSON *peers_of(const char *operator_name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, scan_files);
    return operator_name ? json_get(files, operator_name) : NULL;
}

bool peers_describe(cJSON *operators, kb_error *err)
{
    cJSON *op;
    cJSON_ArrayForEach (op, operators) {
        const cJSON *peers = peers_of(json_string(op, "name")), *entry;
        cJSON *impls = json_array_at(op, "impls");
        cJSON_ArrayForEach (entry, impls) {
            if (json_get(peers, json_string(entry, "name")))
                return error_set(err, ERROR_INVALID,
                                 "the operator \"%s\" has a built-in peer \"%s\" already: give "
                                 "the impl another name",
                                 json_string(op, "name"), json_string(entry, "name"));
        }
        cJSON_ArrayForEach (entry, peers) {
            cJSON *impl = json_append(impls, cJSON_CreateObject());
            json_set_string(impl, "name", entry->string);
            json_array_at(impl, "kinds");
            json_set_bool(impl, "deterministic", false);
            json_set_bool(impl, "peer", true);
        }
    }
    return true;
}

char *peers_file(const char *operator_name, const char *impl_name, const char *kind)
{
    const cJSON *peer = impl_name ? json_get(peers_of(operator_name), impl_name) : NULL;
    const bool may_run = !text_equal(kind, "host") || json_bool(peer, "on_host", false);
    return may_run ? text_dup(json_string(peer, "path")) : NULL;
}
