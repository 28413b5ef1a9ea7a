#include "store/backup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/db.h"
#include "store/file.h"
#include "util/paths.h"

#define DRAFT_MARK ".partial-"

static bool fail_with_errno(kb_error *err)
{
    return error_set(err, ERROR_UNAVAILABLE, "%s", strerror(errno));
}

/* The live file is never copied as bytes: part of its content is in the write-ahead log. */
static bool copy_snapshot(const char *source, const char *draft, kb_error *err)
{
    store_tx tx = {0};
    if (sqlite3_open_v2(source, &tx.connection, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
        store_fail(&tx, ERROR_UNAVAILABLE, "database: %s", sqlite3_errmsg(tx.connection));
    else
        sqlite3_busy_timeout(tx.connection, DB_BUSY_TIMEOUT_MS);
    db_exec(&tx, "VACUUM INTO ?", db_text(draft));
    db_forget_statements(&tx);
    sqlite3_close(tx.connection);
    *err = tx.error;
    return store_ok(&tx);
}

/* Also those that a killed backup to the same target left, and SQLite's journals of them. */
static void remove_drafts(DIR *folder, const char *name)
{
    char *prefix = text_format("%s" DRAFT_MARK, name);
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (text_starts_with(entry->d_name, prefix))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    free(prefix);
}

/* SQLite does not sync the copy, so that is done here, before it gets its name. */
static bool write_copy(const char *source, const char *target, kb_error *err)
{
    /* SQLite would take a name that starts with "file:" for a URI. */
    char *draft = text_format("%s%s" DRAFT_MARK "XXXXXX", *target == '/' ? "" : "./", target);
    const int fd = mkostemp(draft, O_CLOEXEC);
    const bool ok = (fd >= 0 || fail_with_errno(err)) && copy_snapshot(source, draft, err) &&
                    ((fsync(fd) == 0 && rename(draft, target) == 0) || fail_with_errno(err));
    if (fd >= 0)
        close(fd);
    free(draft);
    return ok;
}

static bool write_in_folder(const char *source, const char *target, kb_error *err)
{
    const char *name = paths_name(target);
    char *parent = text_format("%.*s.", (int)(name - target), target);
    DIR *folder = opendir(parent);
    bool ok = folder || fail_with_errno(err);
    free(parent);
    if (!folder)
        return ok;
    remove_drafts(folder, name);
    /* EINVAL: this file system cannot sync a folder. */
    ok = write_copy(source, target, err) &&
         (fsync(dirfd(folder)) == 0 || errno == EINVAL || fail_with_errno(err));
    if (!ok)
        remove_drafts(folder, name);
    closedir(folder);
    return ok;
}

bool store_backup(const char *folder, const char *target, kb_error *err)
{
    char *source = db_path(folder);
    const bool ok = db_check_exists(source, err) && (write_in_folder(source, target, err) ||
                                                     error_prefix(err, "cannot write %s", target));
    free(source);
    return ok;
}
