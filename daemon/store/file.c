#include "store/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

char *db_path(const char *folder)
{
    return text_format("%s/kbenchd.db", folder);
}

bool db_check_exists(const char *path, kb_error *err)
{
    return access(path, R_OK | W_OK) == 0 ||
           error_set(err, ERROR_INVALID,
                     "%s: %s; --data names the folder of a service that has run", path,
                     strerror(errno));
}
