#include "util/commit_link.h"

#include <string.h>

#include "base/text.h"

char *link_commit_prefix(const char *repository)
{
    if (!repository || repository[0] == '/' || text_starts_with(repository, "file:"))
        return NULL;
    const char *scheme_end = strstr(repository, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : repository;
    /* Without a scheme it is user@host:path. */
    const char *path = strchr(host, scheme_end ? '/' : ':');
    if (!path)
        return NULL;
    const char *user_end = memrchr(host, '@', (size_t)(path - host));
    host = user_end ? user_end + 1 : host;
    const bool plain = text_starts_with(repository, "http://");
    const bool is_web = plain || text_starts_with(repository, "https://");
    /* The port of an SSH or git address is not the web server's. */
    const int host_length = (int)(is_web ? (size_t)(path - host) : strcspn(host, ":/"));
    path += 1 + strspn(path + 1, "/");
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    if (length > strlen(".git") && text_starts_with(path + length - strlen(".git"), ".git"))
        length -= strlen(".git");
    return text_format("%s://%.*s/%.*s/commit/", plain ? "http" : "https", host_length, host,
                       (int)length, path);
}
