#include "util/paths.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static char root[PATH_MAX];

static void drop_last_part(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

static bool holds_installation(const char *folder)
{
    char *lib = text_format("%s/lib/kbenchd", folder);
    char *share = text_format("%s/share/kbenchd", folder);
    const bool found = access(lib, F_OK) == 0 || access(share, F_OK) == 0;
    free(lib);
    free(share);
    return found;
}

static void find_root(void)
{
    if (readlink("/proc/self/exe", root, sizeof root - 1) <= 0)
        text_copy(root, sizeof root, ".");
    drop_last_part(root);
    char above[PATH_MAX];
    text_copy(above, sizeof above, root);
    drop_last_part(above);
    if (!holds_installation(root) && holds_installation(above))
        text_copy(root, sizeof root, above);
}

static char *path_in(const char *folder, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_root);
    return text_format("%s/%s/kbenchd/%s", root, folder, name);
}

char *paths_lib(const char *name)
{
    return path_in("lib", name);
}

char *paths_share(const char *name)
{
    return path_in("share", name);
}

const char *paths_temporary(void)
{
    const char *given = getenv("TMPDIR");
    return given && given[0] == '/' ? given : "/tmp";
}

bool paths_make_folder(const char *folder, kb_error *err)
{
    char *path = text_format("%s/", folder);
    bool ok = true;
    for (char *slash = path; ok && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0755) != 0 && errno != EEXIST)
            ok = error_set(err, ERROR_INVALID, "cannot make %s: %s", path, strerror(errno));
        *slash = '/';
    }
    free(path);
    return ok;
}

bool paths_stays_inside(const char *path)
{
    char *enclosed = text_format("/%s/", path);
    const bool inside = *path && *path != '/' && !strstr(enclosed, "/../");
    free(enclosed);
    return inside;
}

const char *paths_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *paths_stem(const char *path)
{
    char *name = text_dup(paths_name(path)), *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    return name;
}
