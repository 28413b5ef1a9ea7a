#include "base/cpu.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"

void cpu_model_name(char *name, size_t capacity)
{
    struct utsname system;
    snprintf(name, capacity, "%s CPU", uname(&system) == 0 ? system.machine : "unknown");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    for (char line[256]; fgets(line, sizeof line, file);) {
        char *value = text_starts_with(line, "model name") ? strstr(line, ": ") : NULL;
        if (value) {
            value[strcspn(value, "\n")] = '\0';
            text_copy(name, capacity, value + 2);
            break;
        }
    }
    fclose(file);
}
