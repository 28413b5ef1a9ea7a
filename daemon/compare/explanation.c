#include "compare/explanation.h"

#include <stdlib.h>

#include "base/text.h"
#include "compare/causes.h"

enum { MAX_CHANGED_KERNELS = 8 };

static bool is_good_time(const bench_result *result)
{
    return result_kind(result) == OUTCOME_GOOD && !result->key.metric && result_has_kernels(result);
}

static bool is_same_code(const evidence *seen)
{
    return seen->same_launches && !seen->base.untraced && !seen->head.untraced &&
           seen->base.input_hash && text_equal(seen->base.input_hash, seen->head.input_hash);
}

static void add_counts(cJSON *changes, const cJSON *kinds, const cJSON *base, const cJSON *head)
{
    const cJSON *kind;
    cJSON_ArrayForEach (kind, kinds) {
        if (!kind->string)
            continue;
        const double before = json_number(base, kind->string, 0),
                     after = json_number(head, kind->string, 0);
        if (before == after)
            continue;
        json_set_number(json_object_at(changes, kind->string), "base", before);
        json_set_number(json_object_at(changes, kind->string), "head", after);
    }
}

static bool lists_code(const cJSON *list, const char *hash)
{
    const cJSON *entry;
    cJSON_ArrayForEach (entry, list) {
        if (text_equal(json_string(entry, "head"), hash))
            return true;
    }
    return false;
}

static void add_changed_code(cJSON *list, const call_launch *before, const call_launch *after)
{
    if (!before->code_hash || !after->code_hash ||
        text_equal(before->code_hash, after->code_hash) || lists_code(list, after->code_hash) ||
        cJSON_GetArraySize(list) == MAX_CHANGED_KERNELS)
        return;
    cJSON *entry = json_append(list, cJSON_CreateObject());
    json_set_string(entry, "kernel", evidence_name(after).text);
    json_set_string(entry, "base", before->code_hash);
    json_set_string(entry, "head", after->code_hash);
    if (!before->instructions || !after->instructions)
        return;
    cJSON *changes = json_object_at(entry, "instructions");
    add_counts(changes, before->instructions, before->instructions, after->instructions);
    add_counts(changes, after->instructions, before->instructions, after->instructions);
    json_sort_keys(changes);
}

static cJSON *changed_code(const evidence *seen)
{
    cJSON *list = cJSON_CreateArray();
    add_changed_code(list, &seen->before, &seen->after);
    for (size_t i = 0; i < seen->head.launch_count; i++) {
        const call_launch *after = &seen->head.launches[i];
        if (after->partner != NO_PARTNER)
            add_changed_code(list, &seen->base.launches[after->partner], after);
    }
    return list;
}

static cJSON *cause_json(const found_cause *found)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "cause", found->cause);
    json_set_string(json, "sentence", found->sentence);
    cJSON *shown = json_object_at(json, "evidence");
    json_set_string(shown, "what", found->what);
    json_set_number(shown, "base", found->base);
    json_set_number(shown, "head", found->head);
    return json;
}

static char *summary_of(const evidence *seen, const char *first_cause)
{
    text_buffer out = {0};
    text_appendf(&out, "%s", first_cause ? first_cause : "no cause found");
    if (!first_cause && is_same_code(seen))
        text_appendf(&out, ": " SAME_CODE_WORDS);
    else if (seen->head.launch_count > 1 &&
             seen->after.ns - seen->before.ns > seen->slowdown_ns / 2)
        text_appendf(&out, " (%s went from %s to %s)", evidence_name(&seen->after).text,
                     text_duration(seen->before.ns).text, text_duration(seen->after.ns).text);
    return text_take(&out);
}

cJSON *explanation_between(const bench_result *base, const bench_result *head, bool on_cpu)
{
    evidence seen;
    if (!is_good_time(base) || !is_good_time(head) || !evidence_read(&seen, base, head, on_cpu))
        return NULL;
    found_cause found[MAX_CAUSES];
    const size_t count = causes_find(&seen, found);
    cJSON *json = cJSON_CreateObject();
    char *summary = summary_of(&seen, count ? found[0].sentence : NULL);
    json_set_string(json, "summary", summary);
    free(summary);
    cJSON *causes = json_array_at(json, "causes");
    for (size_t i = 0; i < count; i++) {
        json_append(causes, cause_json(&found[i]));
        free(found[i].sentence);
    }
    json_set(json, "code", changed_code(&seen));
    if (base->id && head->id) {
        json_set_integer(json, "base_result", base->id);
        json_set_integer(json, "head_result", head->id);
    }
    evidence_free(&seen);
    return json;
}

const bench_result *explanation_base_of(const compare_case *item)
{
    if (item->change == CHANGE_REGRESSED)
        return item->base;
    /* A new synchronisation cannot be captured in a graph, and so changes the timing method. */
    const bench_result *before = item->counterpart;
    const bool lost_graph = before && item->head &&
                            text_equal(before->key.device, item->head->key.device) &&
                            result_has_flag(item->head, FLAG_GRAPH_FALLBACK) &&
                            !result_has_flag(before, FLAG_GRAPH_FALLBACK);
    return lost_graph && item->head->value > before->value ? before : NULL;
}

bool explanation_is_same_code(const compare_case *item)
{
    evidence seen;
    const bool improved = item->change == CHANGE_IMPROVED;
    const bench_result *faster = improved ? item->head : item->base,
                       *slower = improved ? item->base : item->head;
    if (!is_good_time(item->base) || !is_good_time(item->head) ||
        !json_get(item->head->detail, "input_hash") ||
        !evidence_read(&seen, faster, slower, item->host_regressed))
        return false;
    /* If a cause is found, something besides the code differs, such as an argument or a stream. */
    found_cause found[MAX_CAUSES];
    const size_t count = improved || explanation_base_of(item) ? causes_find(&seen, found) : 0;
    for (size_t i = 0; i < count; i++)
        free(found[i].sentence);
    const bool same = is_same_code(&seen) && count == 0;
    evidence_free(&seen);
    return same;
}
