#include "base/machine.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

/* What follows `key`, less blanks and a colon, on the first line that starts with it. */
static bool read_field(const char *path, const char *key, char *value, size_t capacity)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    for (char line[512]; !found && fgets(line, sizeof line, file);) {
        if (!text_starts_with(line, key))
            continue;
        for (size_t end = strlen(line); end > strlen(key) && strchr(" \t\n", line[end - 1]); end--)
            line[end - 1] = '\0';
        const char *rest = line + strlen(key);
        text_copy(value, capacity, rest + strspn(rest, " \t:"));
        found = value[0] != '\0';
    }
    fclose(file);
    return found;
}

/* Negative where there is none. */
static int64_t read_number(const char *path, const char *key)
{
    char text[32], *end = NULL;
    if (!read_field(path, key, text, sizeof text))
        return -1;
    const long long number = strtoll(text, &end, 10);
    return end == text ? -1 : number;
}

void machine_cpu_model(char *model, size_t capacity)
{
    if (read_field("/proc/cpuinfo", "model name", model, capacity))
        return;
    /* Arm kernels give no name, only the core's part number. */
    struct utsname system = {0};
    uname(&system);
    char part[32] = "";
    read_field("/proc/cpuinfo", "CPU part", part, sizeof part);
    snprintf(model, capacity, "%s CPU%s%s", system.machine, *part ? " " : "", part);
}

int machine_cpu_count(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

int64_t machine_total_bytes(void)
{
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

int64_t machine_free_bytes(void)
{
    int64_t available = 1024 * read_number("/proc/meminfo", "MemAvailable");
    if (available < 0)
        available = (int64_t)sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const int64_t group_limit = read_number("/sys/fs/cgroup/memory.max", "");
    const int64_t group_used = read_number("/sys/fs/cgroup/memory.stat", "anon ");
    if (group_limit >= 0 && group_used >= 0 && group_limit - group_used < available)
        available = group_limit - group_used;
    return available;
}

int64_t machine_own_bytes(void)
{
    return 1024 * read_number("/proc/self/status", "RssAnon");
}
