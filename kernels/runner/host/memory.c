/* The host's memory, as the kernel and a container's limit report it. */
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "runner/host/host.h"

/* The number after `key` on the first line that starts with it, or -1. */
static int64_t read_number(const char *path, const char *key)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    int64_t number = -1;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (!text_starts_with(line, key))
            continue;
        char *end = NULL;
        const long long parsed = strtoll(line + strlen(key), &end, 10);
        number = end == line + strlen(key) ? -1 : parsed;
        break;
    }
    fclose(file);
    return number;
}

void *host_allocate(int64_t bytes)
{
    void *memory = NULL;
    return posix_memalign(&memory, 4096, (size_t)bytes) == 0 ? memory : NULL;
}

int64_t host_total_bytes(void)
{
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

int64_t host_free_bytes(void)
{
    int64_t available = 1024 * read_number("/proc/meminfo", "MemAvailable:");
    if (available < 0)
        available = (int64_t)sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const int64_t group_limit = read_number("/sys/fs/cgroup/memory.max", "");
    const int64_t group_used = read_number("/sys/fs/cgroup/memory.stat", "anon ");
    if (group_limit >= 0 && group_used >= 0 && group_limit - group_used < available)
        available = group_limit - group_used;
    return available;
}

int64_t host_held_bytes(void)
{
    return 1024 * read_number("/proc/self/status", "RssAnon:");
}

void host_trim(void)
{
    malloc_trim(0);
}
