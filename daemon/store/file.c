#include "store/file.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

char *db_path(const char *folder)
{
    return text_format("%s/kbenchd.db", folder);
}

bool db_check_local(const char *path, kb_error *err)
{
    /* Numbers of statfs(2). Lustre, GPFS and BeeGFS are not in the kernel's headers. */
    static const struct {
        uint32_t magic;
        const char *name;
    } network_file_systems[] = {
        {0x6969, "NFS"},        {0x517b, "SMB"},      {0xff534d42, "SMB"},
        {0xfe534d42, "SMB"},    {0x00c36400, "Ceph"}, {0x5346414f, "AFS"},
        {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"},
    };
    struct statfs status;
    if (statfs(path, &status) != 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(network_file_systems); i++) {
        if ((uint32_t)status.f_type == network_file_systems[i].magic)
            return error_set(err, ERROR_INVALID,
                             "%s is on %s, where SQLite's write-ahead log is not safe; put the "
                             "data folder on a local disk and name it with --data",
                             path, network_file_systems[i].name);
    }
    return true;
}

bool db_check_exists(const char *path, kb_error *err)
{
    if (access(path, R_OK | W_OK) == 0)
        return db_check_local(path, err);
    return error_set(err, ERROR_INVALID,
                     "%s: %s; --data names the folder of a service that has run", path,
                     strerror(errno));
}
