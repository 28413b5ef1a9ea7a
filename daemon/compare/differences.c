#include "compare/differences.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/accuracy.h"
#include "model/packages.h"
#include "util/quantity.h"

enum { MAX_DIFFERENCES = 24, MAX_NAMES = 8, MAX_PACKAGES = 12, SHOWN_BYTES = 80 };

/* Clocks wander by a step or two, which explains nothing. */
static const double CLOCK_CHANGE = 0.01;

static cJSON *add(cJSON *list, const char *what, const cJSON *base, const cJSON *head)
{
    if ((!base && !head) || cJSON_Compare(base, head, true) ||
        cJSON_GetArraySize(list) >= MAX_DIFFERENCES)
        return NULL;
    cJSON *difference = json_append(list, cJSON_CreateObject());
    json_set_string(difference, "what", what);
    json_set(difference, "base", json_copy(base));
    json_set(difference, "head", json_copy(head));
    return difference;
}

static cJSON *add_field(cJSON *list, const char *key, const cJSON *base, const cJSON *head)
{
    return add(list, key, json_get(base, key), json_get(head, key));
}

static void add_members(cJSON *list, const char *prefix, const cJSON *base, const cJSON *head,
                        bool (*is_left_out)(const char *key))
{
    const cJSON *member;
    for (int side = 0; side < 2; side++) {
        const cJSON *object = side ? head : base;
        cJSON_ArrayForEach (member, object) {
            if (!member->string || (is_left_out && is_left_out(member->string)) ||
                (side && json_get(base, member->string)))
                continue;
            char *what = text_format("%s%s", prefix, member->string);
            add(list, what, json_get(base, member->string), json_get(head, member->string));
            free(what);
        }
    }
}

static bool is_listed_apart(const char *key)
{
    return text_equal(key, "timer") || text_equal(key, "packages");
}

static void add_software(cJSON *list, const cJSON *base, const cJSON *head)
{
    /* The timer comes first: it affects every time, and a trend's mark is named after the first. */
    add_field(list, "timer", base, head);
    add_members(list, "", base, head, is_listed_apart);
}

static bool is_named(const cJSON *list, const char *what)
{
    const cJSON *difference;
    cJSON_ArrayForEach (difference, list) {
        if (text_equal(json_string(difference, "what"), what))
            return true;
    }
    return false;
}

/* Both package lists are sorted, so the name is usually at `*next`, which saves a search. */
static const cJSON *find_package(const cJSON *packages, const char *name, const cJSON **next)
{
    const cJSON *found =
        *next && text_equal((*next)->string, name) ? *next : json_get(packages, name);
    *next = found ? found->next : *next;
    return found;
}

/* False if there are too many to name. */
static bool name_packages(cJSON *list, const cJSON *base, const cJSON *head)
{
    int named = 0;
    for (int side = 0; side < 2; side++) {
        const cJSON *own = side ? head : base, *others = side ? base : head, *next = others->child;
        for (const cJSON *package = own->child; package; package = package->next) {
            const cJSON *other = find_package(others, package->string, &next);
            if ((other && (side || cJSON_Compare(package, other, true))) ||
                is_named(list, package->string))
                continue;
            if (named++ == MAX_PACKAGES)
                return false;
            char *what = text_format("package.%s", package->string);
            add(list, what, side ? NULL : package, side ? package : other);
            free(what);
        }
    }
    return true;
}

static void add_packages(cJSON *list, const cJSON *base_software, const cJSON *head_software,
                         const cJSON *lists)
{
    const char *before = packages_digest(base_software), *after = packages_digest(head_software);
    if (!before || !after || text_equal(before, after))
        return;
    const cJSON *base = json_get(lists, before), *head = json_get(lists, after);
    if (!cJSON_IsObject(base) || !cJSON_IsObject(head) || !name_packages(list, base, head))
        add_field(list, "packages", base_software, head_software);
}

static cJSON *kernel_names(const cJSON *kernels)
{
    cJSON *names = cJSON_CreateArray();
    const cJSON *kernel;
    cJSON_ArrayForEach (kernel, kernels) {
        const char *name = json_string(kernel, "name"), *kind = json_string(kernel, "kind");
        json_append_string(names, name ? name : kind ? kind : "");
    }
    return names;
}

static void shorten(cJSON *names)
{
    const int extra = cJSON_GetArraySize(names) - MAX_NAMES;
    for (int i = 0; i < extra; i++)
        cJSON_DeleteItemFromArray(names, MAX_NAMES);
    if (extra > 0) {
        char *rest = text_format("and %d more", extra);
        json_append_string(names, rest);
        free(rest);
    }
}

static void add_resources(cJSON *list, const cJSON *base, const cJSON *head)
{
    static const char *const resources[] = {"registers", "local_bytes", "shared_bytes", "grid",
                                            "block",     "cluster",     "bytes"};
    const char *name = json_string(head, "name");
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        cJSON *added = add_field(list, resources[i], base, head);
        if (added && name)
            json_set_string(added, "kernel", name);
    }
}

static const cJSON *find_named(const cJSON *list, const char *name)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, list) {
        if (name && text_equal(json_string(entry, "name"), name))
            return entry;
    }
    return NULL;
}

static void add_kernels(cJSON *list, const cJSON *base, const cJSON *head)
{
    if (!cJSON_IsArray(base) || !cJSON_IsArray(head))
        return;
    cJSON *before = kernel_names(base), *after = kernel_names(head);
    cJSON *renamed = add(list, "kernels", before, after);
    shorten(json_get(renamed, "base"));
    shorten(json_get(renamed, "head"));
    /* With as many launches as before, each is taken to be the one in its place. */
    const bool in_step = cJSON_GetArraySize(base) == cJSON_GetArraySize(head);
    const cJSON *kernel, *in_place = base->child;
    cJSON_ArrayForEach (kernel, head) {
        const cJSON *earlier = in_step ? in_place : find_named(base, json_string(kernel, "name"));
        if (earlier)
            add_resources(list, earlier, kernel);
        in_place = in_place ? in_place->next : NULL;
    }
    cJSON_Delete(before);
    cJSON_Delete(after);
}

static void add_conditions(cJSON *list, const cJSON *base, const cJSON *head)
{
    static const char *const clocks[] = {"sm_clock_mhz", "memory_clock_mhz"};
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        const double ratio = json_number(head, clocks[i], NAN) / json_number(base, clocks[i], NAN);
        if (fabs(ratio - 1) >= CLOCK_CHANGE)
            add_field(list, clocks[i], base, head);
    }
    add_field(list, "throttle_reasons", base, head);
}

static void add_config(cJSON *list, const cJSON *base, const cJSON *head)
{
    if (cJSON_IsObject(base) && cJSON_IsObject(head))
        add_members(list, "config.", base, head, NULL);
    else
        add(list, "config", base, head);
}

static void add_tolerances(cJSON *list, const cJSON *base, const cJSON *head)
{
    checked_output after;
    for (int i = 0; (after = accuracy_output_at(head, i)).exists; i++) {
        const checked_output before = accuracy_output_named(base, after.name);
        if (!after.name || !before.exists)
            continue;
        char *what = text_format("tolerance.%s", after.name);
        add(list, what, before.tolerance, after.tolerance);
        free(what);
    }
}

static const struct {
    const char *field;
    void (*add)(cJSON *list, const cJSON *base, const cJSON *head); /* NULL to take it whole */
} parts[] = {
    {"device", NULL},
    {"timing", NULL},
    {"unit", NULL},
    {"better", NULL},
    {"software", add_software},
    {"conditions", add_conditions},
    {"config", add_config},
    {"accuracy", add_tolerances},
    {"kernels", add_kernels},
    {"device_id", NULL},
};

/* The service's own version is the commit that is being compared, so it is not listed as a
 * difference. */
static void drop_own_version(cJSON *list)
{
    cJSON *difference;
    cJSON_ArrayForEach (difference, list) {
        if (text_equal(json_string(difference, "what"), "kbenchd")) {
            cJSON_Delete(cJSON_DetachItemViaPointer(list, difference));
            return;
        }
    }
}

cJSON *differences_of_software(const cJSON *base, const cJSON *head, const cJSON *package_lists)
{
    cJSON *list = cJSON_CreateArray();
    add_software(list, base, head);
    drop_own_version(list);
    add_packages(list, base, head, package_lists);
    return list;
}

/* With wall-clock timing, `host_ns` is the measured time itself. A cost without an interval is
 * treated as exact. */
static bool host_cost_clearly_rose(const bench_result *base, const bench_result *head)
{
    const host_cost before = base->host, after = head->host;
    return !text_equal(head->key.timing, "wall") && before.ns > 0 &&
           after.ns / before.ns - 1 >= host_min_change(before.ns) &&
           fmin(after.ci_low_ns, after.ns) > fmax(before.ci_high_ns, before.ns);
}

cJSON *differences_between(const bench_result *base_result, const bench_result *head_result,
                           const cJSON *package_lists)
{
    cJSON *list = cJSON_CreateArray();
    if (!base_result || !head_result)
        return list;
    const cJSON *base = base_result->detail, *head = head_result->detail;
    if (host_cost_clearly_rose(base_result, head_result)) {
        cJSON *difference = json_append(list, cJSON_CreateObject());
        json_set_string(difference, "what", "host_ns");
        json_set_number(difference, "base", base_result->host.ns);
        json_set_number(difference, "head", head_result->host.ns);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const cJSON *before = json_get(base, parts[i].field),
                    *after = json_get(head, parts[i].field);
        /* What one side did not record is not known to differ. */
        if (!before || !after || cJSON_Compare(before, after, true))
            continue;
        cJSON *parsed[] = {result_copy_detail(base_result, parts[i].field),
                           result_copy_detail(head_result, parts[i].field)};
        if (parts[i].add)
            parts[i].add(list, parsed[0], parsed[1]);
        else
            add(list, parts[i].field, parsed[0], parsed[1]);
        cJSON_Delete(parsed[0]);
        cJSON_Delete(parsed[1]);
    }
    drop_own_version(list);
    if (base_result->min_change != head_result->min_change)
        add_field(list, "min_change", base, head);
    /* Last, since most packages have no bearing on a kernel. */
    if (!cJSON_Compare(json_get(base, "software"), json_get(head, "software"), true)) {
        cJSON *before = result_copy_detail(base_result, "software"),
              *after = result_copy_detail(head_result, "software");
        add_packages(list, before, after, package_lists);
        cJSON_Delete(before);
        cJSON_Delete(after);
    }
    return list;
}

static void append_value(text_buffer *out, const cJSON *value)
{
    char *printed = cJSON_IsString(value) || cJSON_IsNull(value) ? NULL : json_print(value);
    const char *text = printed ? printed : cJSON_IsString(value) ? value->valuestring : "none";
    char shown[SHOWN_BYTES];
    text_copy(shown, sizeof shown, text);
    text_appendf(out, "%s%s", shown, text_equal(shown, text) ? "" : "…");
    free(printed);
}

char *difference_text(const cJSON *difference)
{
    text_buffer out = {0};
    const char *what = json_string(difference, "what");
    if (text_equal(what, "host_ns"))
        return text_format("host_ns (CPU time per call) %s → %s",
                           quantity_text(json_number(difference, "base", NAN), NULL).text,
                           quantity_text(json_number(difference, "head", NAN), NULL).text);
    text_appendf(&out, "%s ", text_equal(what, "local_bytes") ? "local_bytes (spills)" : what);
    append_value(&out, json_get(difference, "base"));
    text_appendf(&out, " → ");
    append_value(&out, json_get(difference, "head"));
    return text_take(&out);
}
