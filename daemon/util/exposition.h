/* exposition.h: writes Prometheus' text format, version 0.0.4. */
#pragma once

#include "base/text.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Start from {0}. Write all the samples of a metric before beginning the next. */
typedef struct {
    text_buffer text;
    const char *metric;
} exposition;

/* `help` is one line with no backslash. */
void exposition_gauge(exposition *out, const char *name, const char *help);

/* After the value come a label's name and its text, as often as need be. NaN writes nothing. */
#define exposition_sample(out, value, ...)                                                         \
    exposition_write(out, value, (const char *const[]){__VA_ARGS__, NULL})
void exposition_write(exposition *out, double value, const char *const *labels); /* or NULL */
