#include "util/exposition.h"

#include <math.h>

void exposition_gauge(exposition *out, const char *name, const char *help)
{
    out->metric = name;
    text_appendf(&out->text, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

/* These three are the only escapes, so a JSON escaper would be wrong. */
static void write_escaped(text_buffer *text, const char *value)
{
    for (const char *at = value; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            text_append(text, "\\", 1);
        text_append(text, *at == '\n' ? "n" : at, 1);
    }
}

void exposition_write(exposition *out, double value, const char *const *labels)
{
    if (isnan(value))
        return;
    text_appendf(&out->text, "%s", out->metric);
    for (const char *const *label = labels; label && *label; label += 2) {
        text_appendf(&out->text, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        write_escaped(&out->text, label[1]);
        text_appendf(&out->text, "\"%s", label[2] ? "" : "}");
    }
    text_appendf(&out->text, " %.15g\n", value);
}
