#include "base/links.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

void links_to_entries(const char *from, const char *into)
{
    DIR *dir = opendir(from);
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        char *target = text_format("%s/%s", from, entry->d_name),
             *link = text_format("%s/%s", into, entry->d_name);
        (void)!symlink(target, link);
        free(link);
        free(target);
    }
    if (dir)
        closedir(dir);
}
