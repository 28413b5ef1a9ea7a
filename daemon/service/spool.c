#include "service/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

enum { DIGEST_PIECE_BYTES = 4 << 20 };

static bool fail(kb_error *err)
{
    return error_set(err, ERROR_UNAVAILABLE, "cannot keep the upload: %s", strerror(errno));
}

bool spool_open(spool *file, const char *folder, kb_error *err)
{
    char *path = text_format("%s/upload-XXXXXX", folder);
    *file = (spool){.fd = mkostemp(path, O_CLOEXEC)};
    const bool ok = (file->fd >= 0 && unlink(path) == 0) || fail(err);
    free(path);
    return ok;
}

bool spool_append(spool *file, const char *bytes, size_t length, kb_error *err)
{
    while (length > 0) {
        const ssize_t written = write(file->fd, bytes, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return fail(err);
        bytes += written;
        length -= (size_t)written;
        file->length += (size_t)written;
    }
    return true;
}

bool spool_map(spool *file, kb_error *err)
{
    if (file->length == 0)
        return true;
    const void *bytes = mmap(NULL, file->length, PROT_READ, MAP_SHARED, file->fd, 0);
    if (bytes == MAP_FAILED)
        return fail(err);
    file->bytes = bytes;
    return true;
}

void spool_shed(const spool *file)
{
    if (file->bytes)
        madvise((void *)file->bytes, file->length, MADV_DONTNEED);
}

hex_text spool_digest(const spool *file)
{
    text_buffer pieces = {0};
    for (size_t at = 0; at < file->length; at += DIGEST_PIECE_BYTES) {
        const size_t left = file->length - at;
        const size_t size = left < DIGEST_PIECE_BYTES ? left : DIGEST_PIECE_BYTES;
        text_appendf(&pieces, "%s", digest_bytes(file->bytes + at, size).text);
        spool_shed(file);
    }
    char *text = text_take(&pieces);
    const hex_text digest = digest_text(text);
    free(text);
    return digest;
}

void spool_close(spool *file)
{
    if (file->bytes)
        munmap((void *)file->bytes, file->length);
    if (file->fd >= 0)
        close(file->fd);
    *file = (spool){.fd = -1};
}
