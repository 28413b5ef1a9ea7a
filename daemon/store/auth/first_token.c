#include "store/auth/first_token.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "store/auth/tokens.h"
#include "util/digest.h"
#include "util/file.h"

enum { MIN_SECRET_BYTES = 16, MAX_FILE_BYTES = 1024 };

/* By way of another name, so that a crash cannot leave half a token. */
static bool write_new_secret(const char *path, kb_error *err)
{
    char *draft = text_format("%s.new", path);
    unlink(draft);
    const int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool ok = fd >= 0 && dprintf(fd, "%s\n", random_secret().text) > 0 && fsync(fd) == 0 &&
                    rename(draft, path) == 0;
    if (!ok)
        error_set(err, ERROR_INVALID, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(draft);
    return ok;
}

static char *read_secret(const char *path, kb_error *err)
{
    char *secret = file_read_text(path, MAX_FILE_BYTES, err);
    if (!secret)
        return NULL;
    secret[strcspn(secret, " \t\n")] = '\0';
    if (strlen(secret) >= MIN_SECRET_BYTES)
        return secret;
    error_set(err, ERROR_INVALID,
              "%s: a token needs %d characters or more; delete the file to get one", path,
              MIN_SECRET_BYTES);
    free(secret);
    return NULL;
}

char *first_token_ensure(store *db, const char *data_folder, kb_error *err)
{
    char *path = text_format("%s/token", data_folder);
    const bool exists = access(path, F_OK) == 0 || write_new_secret(path, err);
    char *secret = exists ? read_secret(path, err) : NULL;
    free(path);
    if (!secret)
        return NULL;
    store_tx *tx = store_write(db);
    store_token_put(tx, "first", secret, "write");
    if (store_end(tx, err))
        return secret;
    free(secret);
    return NULL;
}
