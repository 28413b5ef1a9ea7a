#include "compare/notes.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/quantity.h"

static const struct {
    const char *counted; /* follows "3 cases" */
    const char *note;    /* for one case; NULL where it is worded elsewhere */
} holdup_words[HOLDUP_KINDS] = {
    [HOLDUP_MISSING] = {"went missing", NULL},
    [HOLDUP_OMITTED] = {"went missing from a script's results",
                        "its script no longer reports it; accept that if it is meant"},
    [HOLDUP_OTHER_TIMING] = {"had different timing methods on the two sides", NULL},
    [HOLDUP_OTHER_DEVICE] = {"ran on different device models", NULL},
    [HOLDUP_OTHER_UNIT] = {"had different units on the two sides", NULL},
    [HOLDUP_OTHER_TIMER] =
        {"measured slower with another version of the timer; measure the base again", NULL},
    [HOLDUP_FAILS_ON_BOTH] = {"failed on both sides",
                              "it fails on both sides, so the head is not shown to be right"},
    [HOLDUP_LOOSENED_TOLERANCE] = {"had a tolerance loosened by the head",
                                   "the head loosened the tolerance"},
    [HOLDUP_CHANGED_REFERENCE] = {"had a reference changed by the head",
                                  "the head changed the reference or its inputs: on one seed, the "
                                  "two sides expect different answers"},
    [HOLDUP_GAINED_FLAG] = {"gained a flag that puts the head's time in doubt", NULL},
    [HOLDUP_THROTTLED] = {"ran slower while throttled; measure again", NULL},
    [HOLDUP_UNSETTLED] = {"could not be measured often enough",
                          "it has not been measured often enough to tell"},
    [HOLDUP_MAYBE_SLOWER] = {"may be over 5% slower, with too much noise to tell",
                             "it may be over 5% slower, but is too noisy to tell"},
    [HOLDUP_HOST_MAYBE_SLOWER] = {"may cost the CPU more per call, with too much noise to tell",
                                  "a call may cost the CPU more, but that is too noisy to tell"},
    [HOLDUP_NO_BASE] = {"had no measurement on the base to compare with",
                        "the base has no measurement for it"},
    [HOLDUP_CHANGED_OUTPUT] =
        {"gave another output on the head than on the base",
         "changed_output: the head's output differs from the base's; accept that if it is meant"},
};

bool notes_blame_environment(const compare_case *item)
{
    return item->moved_with_baseline && item->change != CHANGE_UNCHANGED;
}

static bool is_only_noisy(const compare_case *item)
{
    return item->noisy && !compare_case_has(item, HOLDUP_MAYBE_SLOWER);
}

static bool failed_on_head(const compare_case *item)
{
    return item->paired && item->paired->verdict.head_failures;
}

static bool failed_on_base(const compare_case *item)
{
    return item->paired && item->paired->verdict.base_failures;
}

static bool has_varying_outputs(const compare_case *item)
{
    return item->paired && item->paired->verdict.outputs == OUTPUTS_VARY;
}

static bool may_be_renamed(const compare_case *item)
{
    return item->renamed && result_kind(item->renamed) == OUTCOME_GOOD &&
           result_kind(compare_case_result(item)) == OUTCOME_GOOD;
}

static bool may_be_a_new_name(const compare_case *item)
{
    return item->head && may_be_renamed(item);
}

static bool is_less_accurate(const compare_case *item)
{
    return item->less_accurate;
}

static bool is_accepted_slowdown(const compare_case *item)
{
    return item->accepted && item->change == CHANGE_REGRESSED;
}

static bool is_accepted_holdup(const compare_case *item)
{
    return item->accepted && item->change != CHANGE_REGRESSED;
}

static bool was_never_measured(const compare_case *item)
{
    return item->change == CHANGE_UNCHANGED && result_kind(item->head) == OUTCOME_NONE;
}

__attribute__((format(printf, 2, 3))) static void add_note(text_buffer *out, const char *format,
                                                           ...)
{
    va_list args;
    va_start(args, format);
    char *note = text_vformat(format, args);
    va_end(args);
    text_appendf(out, "%s%s", out->length ? "; " : "", note);
    free(note);
}

static void note_rename(text_buffer *out, const compare_case *item)
{
    const bench_result *before = item->head ? item->renamed : item->base;
    const bench_result *after = item->head ? item->head : item->renamed;
    add_note(out, "it may have been renamed from %s (%s) to %s (%s)", before->key.operator_name,
             quantity_text(before->value, before->key.unit).text, after->key.operator_name,
             quantity_text(after->value, after->key.unit).text);
}

char *notes_for_case(const compare_case *item)
{
    text_buffer out = {0};
    if (item->host_regressed)
        add_note(&out, "it is CPU-bound, and the CPU's time per call rose by %.0f%%",
                 100 * (item->head->host.ns / item->base->host.ns - 1));
    if (item->other_timer)
        add_note(&out, "the timer changed between the two sides, so the change is not judged");
    if (item->counterpart)
        add_note(&out, "the two sides were not measured alike, so they are not compared");
    for (int holdup = 0; holdup < HOLDUP_KINDS; holdup++) {
        if (compare_case_has(item, holdup) && holdup_words[holdup].note)
            add_note(&out, "%s", holdup_words[holdup].note);
    }
    for (int flag = 0; flag < FLAG_KINDS; flag++) {
        if (item->gained_flags >> flag & 1)
            add_note(&out, "the head gained the flag %s", result_flag_names[flag]);
    }
    if (item->throttled)
        add_note(&out, "the GPU was throttled, so the change is not judged");
    if (may_be_renamed(item))
        note_rename(&out, item);
    if (item->less_accurate)
        add_note(&out, "it uses %.3g%% of its tolerance, up from %.3g%%",
                 100 * item->tolerance_used[SIDE_HEAD], 100 * item->tolerance_used[SIDE_BASE]);
    if (is_only_noisy(item))
        add_note(&out, "it may have changed, but is too noisy to tell");
    if (has_varying_outputs(item))
        add_note(&out,
                 "the base's output varies from run to run, so the head's is not compared with it");
    if (failed_on_head(item))
        add_note(&out, "the head failed in an attempt, and was good in the others");
    if (failed_on_base(item))
        add_note(&out, "the base failed in some attempts");
    if (notes_blame_environment(item))
        add_note(&out, "its baseline moved as much: the environment changed rather than the code");
    return out.data;
}

static void add_sentence(cJSON *list, size_t count, const char *rest)
{
    if (!count)
        return;
    char *text = text_format("%zu %s %s", count, count == 1 ? "case" : "cases", rest);
    json_append_string(list, text);
    free(text);
}

cJSON *notes_reasons(const comparison *compared)
{
    size_t regressed = 0, host_regressed = 0, holdups[HOLDUP_KINDS] = {0};
    for (size_t i = 0; i < compared->count; i++) {
        const compare_case *item = &compared->cases[i];
        regressed += item->change == CHANGE_REGRESSED && !item->host_regressed && !item->accepted;
        host_regressed += item->host_regressed && !item->accepted;
        for (int holdup = 0; holdup < HOLDUP_KINDS; holdup++)
            holdups[holdup] += compare_case_has(item, holdup) && !item->accepted;
    }
    cJSON *reasons = cJSON_CreateArray();
    const char *unfinished = compared->verdict.unfinished;
    if (unfinished) {
        json_append_string(reasons, unfinished);
        holdups[HOLDUP_UNSETTLED] = 0;
    }
    add_sentence(reasons, compared->counts[CHANGE_BROKEN], "broke");
    add_sentence(reasons, regressed, "regressed");
    add_sentence(reasons, host_regressed, "regressed in the CPU's time per call");
    if (!compared->good_pairs)
        holdups[HOLDUP_NO_BASE] = 0;
    for (int holdup = 0; holdup < HOLDUP_KINDS; holdup++)
        add_sentence(reasons, holdups[holdup], holdup_words[holdup].counted);
    if (!compared->good_pairs && !unfinished && compared->verdict.outcome != GATE_PASS)
        json_append_string(reasons, "no case is good on both sides");
    return reasons;
}

cJSON *notes_remarks(const comparison *compared)
{
    static const struct {
        bool (*applies)(const compare_case *item);
        const char *counted;
    } remarks[] = {
        {is_accepted_slowdown, "regressed, which was accepted"},
        {is_accepted_holdup, "could not be judged, which was accepted"},
        {may_be_a_new_name, "may have been renamed, and so not compared"},
        {is_less_accurate, "used much more of the tolerance than before"},
        {is_only_noisy, "may have changed, but with too much noise to tell"},
        {has_varying_outputs, "had outputs that vary too much to compare"},
        {failed_on_head, "failed once on the head"},
        {failed_on_base, "failed now and then on the base"},
        {was_never_measured, "had no measurement on either side"},
        {notes_blame_environment,
         "moved as much as the baseline: the environment changed rather than the code"},
    };
    cJSON *notes = cJSON_CreateArray();
    for (size_t i = 0; i < COUNT_OF(remarks); i++) {
        size_t count = 0;
        for (size_t at = 0; at < compared->count; at++)
            count += remarks[i].applies(&compared->cases[at]);
        add_sentence(notes, count, remarks[i].counted);
    }
    add_sentence(notes, compared->untouched,
                 "not measured, for `paths` that the change does not touch");
    add_sentence(notes, compared->left_out, "left out of one side by its filter or its devices");
    return notes;
}
