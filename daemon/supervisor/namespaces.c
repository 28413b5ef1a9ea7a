#include "supervisor/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static bool fail(const char *action, const char *object, kb_error *err)
{
    return error_set(err, ERROR_UNAVAILABLE, "cannot %s %s: %s", action, object, strerror(errno));
}

bool namespaces_enter(kb_error *err)
{
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 || fail("make", "a user namespace", err);
}

static bool write_setting(pid_t pid, const char *name, const char *text, kb_error *err)
{
    char *path = text_format("/proc/%d/%s", pid, name);
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    const bool ok = (fd >= 0 && write(fd, text, strlen(text)) > 0) || fail("write", name, err);
    if (fd >= 0)
        close(fd);
    free(path);
    return ok;
}

/* Every id keeps its number. Root maps all that it has, so that chown and a project's `user` work.
 * Any other user may map only its own. */
static bool write_map(pid_t pid, const char *name, unsigned own_id, kb_error *err)
{
    text_buffer map = {0};
    char *path = text_format("/proc/self/%s", name), line[64];
    FILE *ours = geteuid() == 0 ? fopen(path, "re") : NULL;
    while (ours && fgets(line, sizeof line, ours)) {
        char *rest;
        const unsigned long first = strtoul(line, &rest, 10);
        (void)strtoul(rest, &rest, 10);
        text_appendf(&map, "%lu %lu %lu\n", first, first, strtoul(rest, NULL, 10));
    }
    if (ours)
        fclose(ours);
    else
        text_appendf(&map, "%u %u 1\n", own_id, own_id);
    const bool ok = write_setting(pid, name, map.data ? map.data : "", err);
    free(map.data);
    free(path);
    return ok;
}

bool namespaces_map_ids(pid_t pid, kb_error *err)
{
    return (geteuid() == 0 || write_setting(pid, "setgroups", "deny", err)) &&
           write_map(pid, "uid_map", geteuid(), err) && write_map(pid, "gid_map", getegid(), err);
}

static bool bind_mount(const char *source, const char *target, kb_error *err)
{
    return mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0 || fail("mount", target, err);
}

/* The kernel refuses a remount that would clear a flag inherited from outside the namespace. */
static bool make_read_only(const char *path, unsigned long more_flags, kb_error *err)
{
    struct statvfs status;
    if (statvfs(path, &status) != 0)
        return fail("examine", path, err);
    const unsigned long kept = (status.f_flag & ST_NOSUID ? MS_NOSUID : 0) |
                               (status.f_flag & ST_NODEV ? MS_NODEV : 0) |
                               (status.f_flag & ST_NOEXEC ? MS_NOEXEC : 0);
    return mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | kept | more_flags, NULL) ==
               0 ||
           fail("protect", path, err);
}

/* A mount point cannot be renamed. Otherwise the command could move a folder above a hidden path,
 * and the next command would find its content under the new name. */
static bool pin_folders_above(const path_rules *rules, size_t index, kb_error *err)
{
    char *path = text_dup(rules->items[index].path);
    bool ok = true, can_rename = access("/", W_OK) == 0;
    for (char *slash = path; ok && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        const bool is_pinned = index > 0 && path_is_inside(rules->items[index - 1].path, path);
        ok = !can_rename || is_pinned || bind_mount(path, path, err);
        can_rename = access(path, W_OK) == 0;
    }
    free(path);
    return ok;
}

static void make_folders_above(const char *entry)
{
    char *path = text_dup(entry);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    free(path);
}

/* In the empty file system that covers a folder above it. */
static void make_mount_point(const path_rule *rule)
{
    make_folders_above(rule->path);
    if (rule->is_folder)
        mkdir(rule->path, 0755);
    else
        mknod(rule->path, S_IFREG | 0644, 0);
}

/* Covering a folder also covers the links in it, such as DATA/projects to a larger disk. */
static void restore_link(const path_rules *rules, const path_alias *alias)
{
    if (rules_access_at(rules, alias->given) != PATH_HIDDEN)
        return;
    make_folders_above(alias->given);
    (void)!symlink(alias->real, alias->given); /* An earlier link may lead there already. */
}

static bool is_covered(const path_rules *rules, const path_rule *rule)
{
    const path_rule *above = rules_above(rules, rule->path);
    return above && above->access == PATH_HIDDEN;
}

static bool hide(const path_rule *rule, kb_error *err)
{
    if (rule->is_folder)
        return mount("tmpfs", rule->path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") == 0 ||
               fail("cover", rule->path, err);
    /* With MS_NODEV, opening it fails instead of giving an empty file. */
    return bind_mount("/dev/null", rule->path, err) && make_read_only(rule->path, MS_NODEV, err);
}

static bool is_root(const path_rule *rule)
{
    return text_equal(rule->path, "/");
}

/* For a read-only root, which cannot be mounted over and may hold many mounts. By now each writable
 * path is a mount of its own. A mount that cannot be reached is passed over, as is one that is
 * covered by another. Automounts are not looked at, since that would mount them. */
static bool protect_mounts(const path_rules *rules, kb_error *err)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool ok = mounts || fail("list", "the mounts", err);
    for (const struct mntent *entry; ok && (entry = getmntent(mounts));) {
        ok = rules_access_at(rules, entry->mnt_dir) != PATH_READ_ONLY ||
             text_equal(entry->mnt_type, "autofs") || access(entry->mnt_dir, F_OK) != 0 ||
             make_read_only(entry->mnt_dir, 0, err) ||
             (errno == EINVAL && !text_equal(entry->mnt_dir, "/"));
    }
    if (mounts)
        endmntent(mounts);
    return ok;
}

/* `original` was opened before any folder above it was covered. */
static bool apply(const path_rules *rules, const path_rule *rule, int original, kb_error *err)
{
    if (rule->access == PATH_HIDDEN)
        return is_covered(rules, rule) || hide(rule, err);
    if (is_root(rule) || (rule->access == PATH_WRITABLE && !rules_above(rules, rule->path)))
        return true;
    if (is_covered(rules, rule))
        make_mount_point(rule);
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", original);
    return bind_mount(source, rule->path, err) &&
           (rule->access == PATH_WRITABLE || make_read_only(rule->path, 0, err));
}

bool namespaces_mount(const path_rules *rules, kb_error *err)
{
    const mode_t mask = umask(0);
    int *originals = alloc_zeroed(rules->count + 1, sizeof *originals);
    bool ok = true;
    for (size_t i = 0; ok && i < rules->count; i++)
        ok = rules_above(rules, rules->items[i].path) || pin_folders_above(rules, i, err);
    for (size_t i = 0; ok && i < rules->count; i++) {
        originals[i] = open(rules->items[i].path, O_PATH | O_CLOEXEC);
        ok = originals[i] >= 0 || fail("open", rules->items[i].path, err);
    }
    for (size_t i = 0; ok && i < rules->count; i++)
        ok = apply(rules, &rules->items[i], originals[i], err);
    for (size_t i = 0; ok && i < rules->alias_count; i++)
        restore_link(rules, &rules->aliases[i]);
    for (size_t i = 0; ok && i < rules->count; i++) {
        const path_rule *rule = &rules->items[i];
        if (rule->access == PATH_HIDDEN && rule->is_folder && !is_covered(rules, rule))
            ok = make_read_only(rule->path, 0, err);
    }
    if (ok && rules->count > 0 && is_root(&rules->items[0]))
        ok = protect_mounts(rules, err);
    free(originals); /* exec closes them */
    umask(mask);
    return ok;
}
