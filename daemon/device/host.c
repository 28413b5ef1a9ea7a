#include "device/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

/* The value on the first line that reads "KEY : value". */
static bool read_field(const char *path, const char *key, char *value, size_t capacity)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    char line[512];
    while (!found && fgets(line, sizeof line, file)) {
        const char *colon = strchr(line, ':');
        if (!colon || !text_starts_with(line, key))
            continue;
        for (size_t end = strlen(line); end > 0 && strchr(" \t\n", line[end - 1]); end--)
            line[end - 1] = '\0';
        text_copy(value, capacity, colon + 1 + strspn(colon + 1, " \t"));
        found = value[0] != '\0';
    }
    fclose(file);
    return found;
}

void host_model(char *model, size_t capacity)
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

int64_t host_total_bytes(void)
{
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

int64_t host_free_bytes(void)
{
    char kib[32];
    const bool known = read_field("/proc/meminfo", "MemAvailable", kib, sizeof kib);
    return known ? strtoll(kib, NULL, 10) * 1024 : -1;
}
