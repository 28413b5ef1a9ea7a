#include "util/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "util/iso_time.h"
#include "util/mask.h"

static int last_priority = LOG_INFO;

void log_errors_only(void)
{
    last_priority = LOG_ERR;
}

/* systemd names the journal's stream by device and inode, since the variable is also inherited by
 * processes whose stderr goes elsewhere. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char ours[48];
    snprintf(ours, sizeof ours, "%llu:%llu", (unsigned long long)status.st_dev,
             (unsigned long long)status.st_ino);
    return text_equal(stream, ours);
}

__attribute__((format(printf, 3, 0))) static void write_line(int priority, const char *label,
                                                             const char *format, va_list args)
{
    if (priority > last_priority)
        return;
    char *message = mask_text(text_vformat(format, args));
    for (char *at = message; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7F)
            *at = ' ';
    }
    /* One call holds the stream's lock throughout, so lines never mix. */
    if (stderr_is_journal())
        fprintf(stderr, "<%d>%s\n", priority, message);
    else
        fprintf(stderr, "%s %s%s\n", iso_time_format(clock_epoch_ms() / 1000 * 1000).text, label,
                message);
    free(message);
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(LOG_INFO, "", format, args);
    va_end(args);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(LOG_WARNING, "warning: ", format, args);
    va_end(args);
}

void log_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(LOG_ERR, "error: ", format, args);
    va_end(args);
}
