#include "supervisor/landlock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

/* Version 1 refuses every rename between folders, which builds need, and version 2 lets any file
 * be truncated. Version 3 came with Linux 6.2; older headers lack its last right. */
enum { MIN_ABI = 3 };
#define TRUNCATE_RIGHT (UINT64_C(1) << 14)
#define ALL_RIGHTS (2 * TRUNCATE_RIGHT - 1)
#define READ_RIGHTS                                                                                \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define FILE_RIGHTS                                                                                \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |   \
     TRUNCATE_RIGHT)

/* A path that cannot be given its rights stays forbidden. A link's target has its own rule. */
static void allow(int ruleset, const char *path, uint64_t rights)
{
    const int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && !S_ISLNK(status.st_mode)) {
        const struct landlock_path_beneath_attr rule = {
            .allowed_access = S_ISDIR(status.st_mode) ? rights : rights & FILE_RIGHTS,
            .parent_fd = fd};
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
    close(fd);
}

/* Where something stricter lies inside a folder, its entries are allowed one by one. */
static void allow_tree(int ruleset, const path_rules *rules, const char *path)
{
    static const uint64_t rights[] = {[PATH_HIDDEN] = LANDLOCK_ACCESS_FS_READ_DIR,
                                      [PATH_READ_ONLY] = READ_RIGHTS,
                                      [PATH_WRITABLE] = ALL_RIGHTS};
    const path_access own = rules_access_at(rules, path),
                      strictest = rules_access_throughout(rules, path);
    if (own == PATH_HIDDEN)
        return;
    allow(ruleset, path, rights[strictest]);
    DIR *dir = strictest < own ? opendir(path) : NULL;
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        char *inner = text_format("%s/%s", path[1] ? path : "", entry->d_name);
        allow_tree(ruleset, rules, inner);
        free(inner);
    }
    if (dir)
        closedir(dir);
}

bool landlock_confine(const path_rules *rules, kb_error *err)
{
    const long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 0)
        return error_set(err, ERROR_UNAVAILABLE, "cannot use Landlock: %s", strerror(errno));
    if (abi < MIN_ABI)
        return error_set(err, ERROR_UNAVAILABLE, "this Landlock is older than that of Linux 6.2");
    const struct landlock_ruleset_attr handled = {.handled_access_fs = ALL_RIGHTS};
    const int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset >= 0) {
        allow_tree(ruleset, rules, "/");
        for (size_t i = 0; i < rules->count; i++)
            allow_tree(ruleset, rules, rules->items[i].path);
    }
    return (ruleset >= 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0) ||
           error_set(err, ERROR_UNAVAILABLE, "cannot apply Landlock: %s", strerror(errno));
}
