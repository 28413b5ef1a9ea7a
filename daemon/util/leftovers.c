#include "util/leftovers.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "supervisor/protocol.h"
#include "util/log.h"

enum { POLL_MS = 10, MAX_WAIT_S = SUPERVISOR_RELAY_GRACE_S + 2 };

static char *marked_entry;

/* The inode tells apart the folders of two containers that have one path. */
void leftovers_mark(const char *data_folder)
{
    struct stat status = {0};
    stat(data_folder, &status);
    marked_entry =
        text_format(LEFTOVERS_VARIABLE "=%s:%llu", data_folder, (unsigned long long)status.st_ino);
    putenv(marked_entry);
}

/* `name` is a file of /proc/PID whose entries end with NUL. */
static bool has_entry(pid_t pid, const char *name, const char *ending, size_t max_entries)
{
    char path[64], *entry = NULL;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    size_t capacity = 0;
    bool found = false;
    while (file && !found && max_entries-- > 0 && getdelim(&entry, &capacity, '\0', file) > 0)
        found = text_ends_with(entry, ending);
    if (file)
        fclose(file);
    free(entry);
    return found;
}

/* Gives the pid of one that it signalled, or 0. */
static pid_t signal_marked(bool only_supervisors, int number)
{
    pid_t found = 0;
    DIR *dir = opendir("/proc");
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && (!only_supervisors || has_entry(pid, "cmdline", "/" SUPERVISOR_NAME, 1)) &&
            has_entry(pid, "environ", marked_entry, SIZE_MAX) && kill(pid, number) == 0)
            found = pid;
    }
    if (dir)
        closedir(dir);
    return found;
}

static pid_t signal_until_gone(bool only_supervisors, int number)
{
    const int64_t deadline_ns = clock_monotonic_ns() + MAX_WAIT_S * INT64_C(1000000000);
    pid_t left;
    while ((left = signal_marked(only_supervisors, number)) && clock_monotonic_ns() < deadline_ns)
        poll(NULL, 0, POLL_MS);
    return left;
}

void leftovers_kill(void)
{
    if (!marked_entry)
        return;
    /* Supervisors finish first, since they also find processes that cleared their environment. */
    signal_until_gone(true, SIGCONT);
    const pid_t left = signal_until_gone(false, SIGKILL);
    if (left)
        log_warning("process %d, which this service started, cannot be killed", left);
}
