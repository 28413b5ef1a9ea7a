#include "runner/activity.h"

#include <stdlib.h>
#include <string.h>

/* From the C++ runtime, whose header is not for C. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status); // NOLINT

static int compare_unsigned(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Every node of a graph carries the id of the graph's launch. Ids wrap around at 2^32. */
static int in_launch_order(const void *left, const void *right)
{
    const activity *a = left, *b = right;
    if (a->correlation_id != b->correlation_id)
        return (int32_t)(a->correlation_id - b->correlation_id) < 0 ? -1 : 1;
    if (a->graph_node_id != b->graph_node_id)
        return compare_unsigned(a->graph_node_id, b->graph_node_id);
    return compare_unsigned(a->start_ns, b->start_ns);
}

bool activity_same_launches(const activity *a, const activity *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i].kind != b[i].kind || a[i].name != b[i].name)
            return false;
    return true;
}

static bool is_stamped(const activity *record)
{
    return record->start_ns > 0 && record->end_ns > record->start_ns;
}

/* `begin` and `end` are the markers, with the sample's records between them. */
static sample measure_sample(const activity *begin, const activity *end, activity_summary *summary)
{
    uint64_t first_ns = UINT64_MAX, last_ns = 0, busy_ns = 0;
    for (const activity *record = begin + 1; record < end; record++) {
        summary->incomplete |= !is_stamped(record);
        first_ns = record->start_ns < first_ns ? record->start_ns : first_ns;
        last_ns = record->end_ns > last_ns ? record->end_ns : last_ns;
        busy_ns += record->end_ns - record->start_ns;
        summary->unordered |= record->stream_id != begin->stream_id && record->graph_node_id == 0 &&
                              (record->start_ns < begin->end_ns || record->end_ns > end->start_ns);
    }
    if (last_ns <= first_ns)
        return (sample){0};
    return (sample){.span_ns = (double)(last_ns - first_ns),
                    .busy_ns = (double)busy_ns,
                    .lead_ns = first_ns > begin->end_ns ? (double)(first_ns - begin->end_ns) : 0};
}

static size_t next_marker(const activity_list *records, size_t from)
{
    while (from < records->count && records->items[from].kind < ACTIVITY_BEGIN_MARKER)
        from++;
    return from;
}

static bool split_at_markers(activity_list *records, size_t min_records, sample *samples,
                             size_t count, activity_summary *summary)
{
    if (records->dropped_count > 0 || records->count == 0)
        return false;
    activity *items = records->items;
    qsort(items, records->count, sizeof *items, in_launch_order);

    size_t kept = 0, next = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t begin = next_marker(records, next), end = next_marker(records, begin + 1);
        if (end >= records->count || items[begin].kind != ACTIVITY_BEGIN_MARKER ||
            items[end].kind != ACTIVITY_END_MARKER || end - begin - 1 < min_records)
            return false;
        samples[i] = measure_sample(&items[begin], &items[end], summary);
        for (size_t j = begin + 1; j < end; j++)
            items[kept++] = items[j];
        summary->first[i + 1] = kept;
        next = end + 1;
    }
    /* With a marker too many, there is no telling which ones are the timer's. */
    const bool surplus = next_marker(records, next) < records->count;
    records->count = kept;
    return !surplus && !summary->incomplete;
}

activity_summary activity_to_samples(activity_list *records, size_t min_records, sample *samples,
                                     size_t count)
{
    activity_summary summary = {0};
    if (split_at_markers(records, min_records, samples, count, &summary))
        return summary;
    records->count = 0;
    memset(samples, 0, count * sizeof *samples);
    return (activity_summary){.incomplete = true};
}

void activity_reconcile(sample *measured, double elapsed_ns, double slack_ns)
{
    measured->untraced = measured->span_ns == 0 || elapsed_ns - measured->span_ns > slack_ns;
    if (measured->untraced)
        measured->span_ns = elapsed_ns;
}

cJSON *activity_describe(const activity *record, double start_ns, double median_ns)
{
    static const char *const kind_names[] = {"kernel", "memcpy", "memset"};
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "kind", kind_names[record->kind]);
    const bool mangled = record->name[0] == '_' && record->name[1] == 'Z';
    char *readable = mangled ? __cxa_demangle(record->name, NULL, NULL, NULL) : NULL;
    json_set_string(json, "name", readable ? readable : record->name);
    free(readable);
    json_set_number(json, "start_ns", start_ns);
    json_set_number(json, "median_ns", median_ns);
    if (record->kind != ACTIVITY_KERNEL) {
        json_set_number(json, "bytes", (double)record->bytes);
        return json;
    }
    json_set(json, "grid", cJSON_CreateIntArray(record->grid, 3));
    json_set(json, "block", cJSON_CreateIntArray(record->block, 3));
    if (record->cluster[0] > 0)
        json_set(json, "cluster", cJSON_CreateIntArray(record->cluster, 3));
    json_set_integer(json, "registers", record->registers);
    json_set_integer(json, "shared_bytes", record->shared_bytes);
    json_set_integer(json, "local_bytes", record->local_bytes);
    if (*record->code_hash.text)
        json_set_string(json, "code_hash", record->code_hash.text);
    return json;
}
