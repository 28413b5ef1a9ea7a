/* A comparison as JUnit XML: a test for each case, and one for the gate as a whole, so that a
 * reader of this file alone never sees green where the gate did not pass. */
#include <stdlib.h>

#include "report/report.h"
#include "suite/case.h"

typedef struct {
    text_buffer cases;
    int tests, failures, errors, skipped;
} junit_suite;

/* XML cannot hold most control characters, nor U+FFFE and U+FFFF, even as references. */
static void append_attribute(text_buffer *out, const char *name, const char *value)
{
    text_appendf(out, " %s=\"", name);
    for (const char *at = value ? value : ""; *at; at++) {
        if (text_starts_with(at, "\xef\xbf\xbe") || text_starts_with(at, "\xef\xbf\xbf"))
            at += 2;
        else if (*at == '&' || *at == '<' || *at == '"' || *at == '\n')
            text_appendf(out, "&#%d;", *at);
        else
            text_append(out, (unsigned char)*at < ' ' ? " " : at, 1);
    }
    text_appendf(out, "\"");
}

/* `element` is NULL for a test that passed. */
static void add_test(junit_suite *suite, const char *group, const char *name, const char *element,
                     const char *message)
{
    suite->tests++;
    suite->failures += text_equal(element, "failure");
    suite->errors += text_equal(element, "error");
    suite->skipped += text_equal(element, "skipped");
    text_appendf(&suite->cases, "<testcase");
    append_attribute(&suite->cases, "classname", group);
    append_attribute(&suite->cases, "name", name);
    text_appendf(&suite->cases, ">");
    if (element) {
        text_appendf(&suite->cases, "<%s", element);
        append_attribute(&suite->cases, "message", message);
        text_appendf(&suite->cases, "/>");
    }
    text_appendf(&suite->cases, "</testcase>\n");
}

static const char *element_for(const cJSON *item)
{
    const char *change = json_string(item, "change"), *gate = json_string(item, "gate");
    if (gate)
        return text_equal(gate, "fail") ? "failure" : "error";
    const bool judged = cJSON_IsNumber(json_get(item, "ratio")) || text_equal(change, "new") ||
                        text_equal(change, "fixed");
    return judged && !json_get(item, "noisy") && !json_get(item, "throttled") ? NULL : "skipped";
}

static void add_case(junit_suite *suite, const cJSON *item)
{
    const char *metric = json_string(item, "metric"), *timing = json_string(item, "timing");
    char *label = case_label(item), *base = compare_side_text(item, "base"),
         *head = compare_side_text(item, "head"), *ratio = compare_ratio_text(item),
         *why = compare_why_text(item);
    char *name = text_format("%s (%s%s%s)", label, timing ? timing : "", metric ? " " : "",
                             metric ? metric : "");
    char *message = text_format("%s: %s to %s%s%s%s%s", json_string(item, "change"), base, head,
                                *ratio ? ", " : "", ratio, *why ? "; " : "", why);
    add_test(suite, json_string(item, "device"), name, element_for(item), message);
    free(message);
    free(name);
    free(why);
    free(ratio);
    free(head);
    free(base);
    free(label);
}

static void add_gate(junit_suite *suite, const cJSON *report)
{
    const char *gate = json_string(report, "gate");
    text_buffer message = {0};
    text_appendf(&message, "%s", gate);
    const cJSON *reason, *reasons = json_get(report, "reasons");
    cJSON_ArrayForEach (reason, reasons)
        text_appendf(&message, "%s %s", reason == reasons->child ? ":" : ";", reason->valuestring);
    if (json_string(report, "message"))
        text_appendf(&message, "\n%s", json_string(report, "message"));
    add_test(suite, "kbenchd", "gate",
             text_equal(gate, "pass")   ? NULL
             : text_equal(gate, "fail") ? "failure"
                                        : "error",
             message.data);
    free(message.data);
}

char *compare_junit(const cJSON *report)
{
    junit_suite suite = {0};
    add_gate(&suite, report);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(report, "items"))
        add_case(&suite, item);
    char *xml = text_format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "<testsuite name=\"kbenchd\" tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\">\n"
        "%s</testsuite>\n</testsuites>\n",
        suite.tests, suite.failures, suite.errors, suite.skipped, suite.cases.data);
    free(suite.cases.data);
    return xml;
}
