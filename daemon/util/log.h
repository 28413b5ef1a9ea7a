/* log.h: one line on stderr for each call, from any thread. Under journald a line starts with its
 * priority, and elsewhere with the time. Control characters become spaces. */
#pragma once

void log_errors_only(void); /* call it before any thread starts */

void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
