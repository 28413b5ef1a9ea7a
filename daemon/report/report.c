#include "report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compare/differences.h"
#include "compare/explanation.h"
#include "compare/notes.h"
#include "util/csv_writer.h"
#include "util/iso_time.h"
#include "util/names.h"
#include "util/quantity.h"

enum { DIFFERENCES_IN_A_LINE = 4 };

bool compare_parse_changes(const char *list, unsigned *changes, kb_error *err)
{
    char *words = text_dup(list), *rest = words;
    bool ok = true;
    for (const char *word; ok && (word = strsep(&rest, ","));) {
        name_search search = {.wanted = word};
        int kind = 0;
        for (; kind < CHANGE_KINDS && !text_equal(word, compare_change_names[kind]); kind++)
            name_search_offer(&search, compare_change_names[kind]);
        ok = kind < CHANGE_KINDS || name_search_fail(&search, "change", ERROR_INVALID, err);
        *changes |= 1U << kind;
    }
    free(words);
    return ok;
}

bool compare_parse_min_change(const char *text, double *share, kb_error *err)
{
    char *end;
    *share = strtod(text, &end);
    const bool percent = text_equal(end, "%");
    *share /= percent ? 100 : 1;
    return (end != text && (percent || !*end) && *share > 0 && *share < 1) ||
           error_set(err, ERROR_INVALID,
                     "must be above 0 and under 100%%, such as \"2%%\" or 0.02; got \"%s\"", text);
}

static void set_if_known(cJSON *object, const char *key, double number)
{
    if (isfinite(number))
        json_set_number(object, key, number);
}

static void set_side(cJSON *item, const char *side, const bench_result *result)
{
    static const char *const fields[] = {"status", "reason", "verdict", NULL};
    if (!result)
        return;
    cJSON *out = json_object_at(item, side);
    if (result->id)
        json_set_integer(out, "result", result->id);
    json_copy_fields(out, result->detail, fields);
    set_if_known(out, "value", result->value);
    if (result_kind(result) != OUTCOME_GOOD)
        json_copy_fields(out, result->detail, (const char *const[]){"message", NULL});
}

static void set_paired(cJSON *out, const compare_case *item)
{
    json_set_integer(out, "attempts", (int64_t)item->paired->verdict.used);
    if (isnan(item->min_change))
        return;
    json_set_number(json_get(out, "base"), "value", item->paired->levels[SIDE_BASE]);
    json_set_number(json_get(out, "head"), "value", item->paired->levels[SIDE_HEAD]);
}

static void set_accepted(cJSON *out, const acceptance *accepted)
{
    json_set_string(out, "reason", accepted->reason);
    if (accepted->by)
        json_set_string(out, "by", accepted->by);
    json_set_string(out, "time", iso_time_format(accepted->time_ms).text);
    if (accepted->filter)
        json_set_string(out, "filter", accepted->filter);
}

static void set_if_true(cJSON *object, const char *key, bool value)
{
    if (value)
        json_set_bool(object, key, true);
}

static cJSON *case_json(const compare_case *item, const cJSON *package_lists)
{
    const bench_result *result = compare_case_result(item);
    cJSON *out = cJSON_CreateObject();
    if (result->series)
        json_set_integer(out, "series", result->series);
    series_key_write(&result->key, out);
    json_set_string(out, "change", compare_change_names[item->change]);
    if (compare_case_gate(item) != GATE_PASS)
        json_set_string(out, "gate", gate_outcome_names[compare_case_gate(item)]);
    json_set(out, "ratio", isfinite(item->ratio) ? cJSON_CreateNumber(item->ratio) : NULL);
    set_side(out, "base", item->base);
    set_side(out, "head", item->head);
    if (item->paired)
        set_paired(out, item);
    if (item->accepted)
        set_accepted(json_object_at(out, "accepted"), item->accepted);
    set_if_true(out, "acceptable",
                item->paired && !item->accepted && compare_case_is_acceptable(item));
    set_if_known(out, "min_change", item->min_change);
    set_if_known(out, "threshold", item->threshold);
    if (item->noise_from)
        json_set_string(out, "noise_from", item->noise_from);
    set_if_true(out, "tolerance_loosened", compare_case_has(item, HOLDUP_LOOSENED_TOLERANCE));
    set_if_true(out, "changed_output", compare_case_has(item, HOLDUP_CHANGED_OUTPUT));
    set_if_true(out, "reference_changed", compare_case_has(item, HOLDUP_CHANGED_REFERENCE));
    set_if_true(out, "host_regressed", item->host_regressed);
    set_if_true(out, "timer_changed", item->other_timer);
    set_if_true(out, "noisy", item->noisy);
    set_if_true(out, "throttled", item->throttled);
    if (notes_blame_environment(item))
        json_set_string(out, "cause", "environment");
    char *note = notes_for_case(item);
    if (note)
        json_set_string(out, "note", note);
    free(note);
    set_if_true(out, "same_code", explanation_is_same_code(item));
    cJSON *explanation =
        explanation_between(explanation_base_of(item), item->head, item->host_regressed);
    if (explanation)
        json_set(out, "explanation", explanation);
    json_set(out, "differences",
             differences_between(item->base ? item->base : item->counterpart,
                                 item->head ? item->head : item->counterpart, package_lists));
    return out;
}

static bool is_in_view(const compare_case *item, const compare_view *view)
{
    return (!view->changes || view->changes >> item->change & 1) &&
           compare_result_matches(compare_case_result(item), view->filter);
}

static void add_holdup_counts(cJSON *report, const comparison *compared)
{
    int64_t accepted = 0, undecided = 0;
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        accepted += item->accepted != NULL;
        undecided += item->change == CHANGE_UNCHANGED && compare_case_gate(item) != GATE_PASS;
    }
    if (accepted)
        json_set_integer(report, "accepted_cases", accepted);
    if (undecided)
        json_set_integer(report, "undecided_cases", undecided);
}

static bool is_all_same_code(const comparison *compared)
{
    for (size_t i = 0; i < compared->count; i++)
        if (!explanation_is_same_code(&compared->cases[i]))
            return false;
    return compared->count > 0;
}

cJSON *compare_json(const comparison *compared, const compare_view *view)
{
    cJSON *report = cJSON_CreateObject();
    json_set_string(report, "gate", gate_outcome_names[compared->verdict.outcome]);
    set_if_true(report, "could_not_run", compared->verdict.could_not_run);
    json_set(report, "reasons", notes_reasons(compared));
    json_set(report, "notes", notes_remarks(compared));
    if (is_all_same_code(compared))
        json_append_string(json_get(report, "notes"), "in every case, " SAME_CODE_WORDS);
    json_set_number(report, "geomean_ratio", compared->geomean_ratio);
    json_set_integer(report, "geomean_cases", (int64_t)compared->geomean_cases);
    cJSON *counts = json_object_at(report, "counts");
    for (int kind = 0; kind < CHANGE_KINDS; kind++)
        json_set_integer(counts, compare_change_names[kind], (int64_t)compared->counts[kind]);
    add_holdup_counts(report, compared);
    json_set_integer(report, "left_out", (int64_t)(compared->left_out + compared->untouched));
    cJSON *items = json_array_at(report, "items");
    size_t total = 0;
    for (size_t i = 0; i < compared->count; i++) {
        if (!is_in_view(&compared->cases[i], view))
            continue;
        if (total >= view->skip && (!view->limit || total - view->skip < view->limit))
            json_append(items, case_json(&compared->cases[i], compared->package_lists));
        total++;
    }
    json_set_integer(report, "total", (int64_t)total);
    return report;
}

bool compare_item_is_notable(const cJSON *item)
{
    return !text_equal(json_string(item, "change"), "unchanged") || json_get(item, "note");
}

char *compare_side_text(const cJSON *item, const char *side)
{
    const cJSON *result = json_get(item, side);
    const char *status = json_string(result, "status"), *reason = json_string(result, "reason");
    if (!status)
        return text_dup("absent");
    const bench_result typed = result_read(result);
    if (result_kind(&typed) == OUTCOME_GOOD)
        return text_dup(quantity_text(typed.value, json_string(item, "unit")).text);
    if (text_equal(status, "measured"))
        return text_dup(json_string(result, "verdict"));
    return reason ? text_format("%s (%s)", status, reason) : text_dup(status);
}

static char *ratio_text(double ratio)
{
    if (!isfinite(ratio))
        return text_dup("");
    if (fabs(ratio - 1) < 0.0005)
        return text_dup("0.0%");
    return ratio >= 2 || ratio <= 0.1 ? text_format("%.3g×", ratio)
                                      : text_format("%+.1f%%", 100 * (ratio - 1));
}

char *compare_ratio_text(const cJSON *item)
{
    return ratio_text(json_number(item, "ratio", NAN));
}

char *compare_why_text(const cJSON *item)
{
    text_buffer out = {0};
    const char *note = json_string(item, "note");
    const char *message = json_string(json_get(item, "head"), "message");
    const cJSON *accepted = json_get(item, "accepted");
    if (accepted)
        text_appendf(&out, "accepted by %s: %s", json_string(accepted, "by"),
                     json_string(accepted, "reason"));
    const char *summary = json_string(json_get(item, "explanation"), "summary");
    if (summary)
        text_appendf(&out, "%s%s", out.length ? "; " : "", summary);
    else if (json_get(item, "same_code") && !text_equal(json_string(item, "change"), "unchanged"))
        text_appendf(&out, "%s" SAME_CODE_WORDS, out.length ? "; " : "");
    if (note)
        text_appendf(&out, "%s%s", out.length ? "; " : "", note);
    if (message)
        text_appendf(&out, "%s%s", out.length ? "; " : "", message);
    const cJSON *difference, *differences = json_get(item, "differences");
    int shown = 0;
    cJSON_ArrayForEach (difference, differences) {
        if (shown++ == DIFFERENCES_IN_A_LINE) {
            text_appendf(&out, "; and %d more", cJSON_GetArraySize(differences) - shown + 1);
            break;
        }
        char *text = difference_text(difference);
        text_appendf(&out, "%s%s", out.length ? "; " : "", text);
        free(text);
    }
    return text_take(&out);
}

char *compare_counts_text(const cJSON *report)
{
    text_buffer out = {0};
    const cJSON *count;
    cJSON_ArrayForEach (count, json_get(report, "counts")) {
        if (count->valuedouble > 0)
            text_appendf(&out, "%s%.0f %s", out.length ? ", " : "", count->valuedouble,
                         count->string);
    }
    text_appendf(&out, "%s.", out.length ? "" : "No cases");
    const double cases = json_number(report, "geomean_cases", 0);
    if (cases > 0)
        text_appendf(
            &out, " Geomean ratio %.3f (above 1 is worse) over %.0f %s good on both sides.",
            json_number(report, "geomean_ratio", NAN), cases, cases == 1 ? "case" : "cases");
    return text_take(&out);
}

char *compare_csv(const cJSON *report)
{
    static const char *const columns[] = {
        "series",      "operator",    "impl",         "params",      "device",      "timing",
        "metric",      "unit",        "better",       "change",      "ratio",       "base.value",
        "head.value",  "base.status", "base.verdict", "base.reason", "head.status", "head.verdict",
        "head.reason", "min_change",  "threshold",    "noise_from",  "note",        "differences",
        "gate",        NULL};
    text_buffer out = {0};
    csv_write_header(&out, columns);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(report, "items"))
        csv_write_row(&out, columns, item);
    return text_take(&out);
}
