#include "gate/bisect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gate/pairing.h"

enum { MAX_RETRIES = 2, CANDIDATES_NAMED = 20 };

void bisect_end(const bisection *bis, const char *outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *summary = text_vformat(format, args);
    va_end(args);
    json_set_string(bis->finding, "state", "done");
    json_set_string(bis->finding, "outcome", outcome);
    json_set_string(bis->finding, "summary", summary);
    cJSON_DeleteItemFromObjectCaseSensitive(bis->finding, "commits_left");
    free(summary);
}

void investigation_ask_for_run(cJSON *search, const char *purpose, const char *base,
                               const char *head, int64_t series)
{
    cJSON *next = json_set(search, "next", cJSON_CreateObject());
    json_set_string(next, "purpose", purpose);
    if (base)
        json_set_string(next, "base", base);
    if (head)
        json_set_string(next, "commit", head);
    const cJSON *subject, *subjects = json_get(search, "subjects");
    cJSON_ArrayForEach (subject, subjects) {
        if (!series || json_integer(subject, "series", 0) == series)
            json_append_string(json_array_at(next, "only"), json_string(subject, "key"));
    }
}

static void ask_for_run(const bisection *bis, const char *state, const char *base, const char *head,
                        int64_t series)
{
    json_set_string(bis->finding, "state", state);
    investigation_ask_for_run(bis->search, text_equal(state, "confirming") ? "confirm" : "bisect",
                              base, head, series);
}

/* A run has one suite and one device, so the worst series chooses which others come along. */
int64_t bisect_begin(const bisection *bis, const cJSON *subjects)
{
    const cJSON *worst = cJSON_GetArrayItem(subjects, 0), *subject;
    if (!worst) {
        bisect_end(bis, "dropped", "The alert has no case left to measure.");
        return 0;
    }
    int64_t paired_run = json_integer(worst, "paired_run", 0);
    json_copy_fields(bis->search, worst,
                     (const char *const[]){"suite", "device", "device_id", NULL});
    cJSON *kept = json_array_at(bis->search, "subjects");
    cJSON_ArrayForEach (subject, subjects) {
        if (!text_equal(json_string(subject, "suite"), json_string(worst, "suite")) ||
            !text_equal(json_string(subject, "device"), json_string(worst, "device")))
            continue;
        if (json_integer(subject, "paired_run", 0) != paired_run)
            paired_run = 0;
        cJSON *brief = json_append(kept, cJSON_CreateObject());
        json_copy_fields(brief, subject, (const char *const[]){"series", "before", "after", NULL});
        char *key =
            pairing_key(json_get(subject, "definition"), json_string(subject, "device_kind"));
        json_set_string(brief, "key", key);
        free(key);
    }
    json_set_integer(bis->finding, "cases", cJSON_GetArraySize(kept));
    json_set_string(bis->finding, "summary",
                    "The last good commit and the first bad one are being measured in turns.");
    ask_for_run(bis, "confirming", bis->good, bis->bad, 0);
    return paired_run;
}

/* NULL unless it was good on both sides. */
static const compare_case *find_case(const stored_comparison *run, int64_t series)
{
    for (size_t i = 0; i < run->compared->count; i++) {
        const compare_case *item = &run->compared->cases[i];
        if (!item->head || item->head->series != series)
            continue;
        const bool settled = item->pooled ? item->pooled->verdict.settled : !run->pair;
        return settled && !isnan(item->min_change) ? item : NULL;
    }
    return NULL;
}

const compare_case *investigation_find_case(const stored_comparison *run, const cJSON *subject)
{
    return find_case(run, json_integer(subject, "series", 0));
}

void investigation_note_confirmed(cJSON *search, const cJSON *subject, double ratio, bool paired)
{
    cJSON *confirmed = json_append(json_array_at(search, "confirmed"), cJSON_CreateObject());
    json_set_integer(confirmed, "series", json_integer(subject, "series", 0));
    json_set_number(confirmed, "ratio", ratio);
    json_set_bool(confirmed, "paired", paired);
}

void investigation_note_regressed(cJSON *search, const stored_comparison *run)
{
    const cJSON *subject, *subjects = json_get(search, "subjects");
    cJSON_ArrayForEach (subject, subjects) {
        const compare_case *item = investigation_find_case(run, subject);
        if (item && item->change == CHANGE_REGRESSED)
            investigation_note_confirmed(search, subject, item->ratio, true);
    }
}

investigation_level investigation_level_of(const compare_case *item, const cJSON *subject)
{
    if (item->change != CHANGE_UNCHANGED || item->throttled || item->pooled->verdict.noisy)
        return LEVEL_UNCLEAR;
    const double before = json_number(subject, "before", NAN),
                 after = json_number(subject, "after", NAN);
    /* 0 is the old level and 1 the new. */
    const double good = (item->base->value - before) / (after - before);
    const double bad = (item->head->value - before) / (after - before);
    return fmax(good, bad) < 1.0 / 3   ? LEVEL_OLD
           : fmin(good, bad) > 2.0 / 3 ? LEVEL_NEW
                                       : LEVEL_UNCLEAR;
}

/* Gives how many subjects regressed, and the worst of them. */
static int count_regressed(const bisection *bis, const stored_comparison *run,
                           const compare_case **worst)
{
    int count = 0;
    const cJSON *subject, *subjects = json_get(bis->search, "subjects");
    cJSON_ArrayForEach (subject, subjects) {
        const compare_case *item = find_case(run, json_integer(subject, "series", 0));
        if (!item || item->change != CHANGE_REGRESSED)
            continue;
        if (!count++ || item->worsening > (*worst)->worsening)
            *worst = item;
    }
    return count;
}

static void end_unmeasured(const bisection *bis, const stored_comparison *run)
{
    const char *why = run->compared->verdict.unfinished, *cause = json_string(run->pair, "message");
    bisect_end(bis, "failed", "The two commits could not be compared: %s%s%.*s.",
               why ? why : "the case is not good on both", cause ? ": " : "",
               cause ? (int)strcspn(cause, "\n") : 0, cause ? cause : "");
}

static void explain_no_difference(const bisection *bis, const stored_comparison *run)
{
    const cJSON *subject = json_get(bis->search, "subjects")->child;
    const compare_case *item = find_case(run, json_integer(subject, "series", 0));
    if (!item) {
        end_unmeasured(bis, run);
        return;
    }
    const investigation_level level = investigation_level_of(item, subject);
    if (level == LEVEL_OLD)
        bisect_end(bis, "noise",
                   "Both commits now measure at the old level: it was noise, or has passed.");
    else if (level == LEVEL_NEW)
        bisect_end(
            bis, "environment",
            "Both commits now measure at the new level: the environment changed, not the code.");
    else
        bisect_end(
            bis, "unclear",
            "A paired run did not confirm it, nor put both commits at one of the two levels.");
}

/* The search has the `commits` after the good one, and the places among them of the last known to
 * be good and the first known to be bad. The place -1 is the good one itself. */
static int place_of(const bisection *bis, const char *which)
{
    return (int)json_integer(bis->search, which, -1);
}

static const char *commit_at(const bisection *bis, int place)
{
    return place < 0 ? bis->good
                     : cJSON_GetArrayItem(json_get(bis->search, "commits"), place)->valuestring;
}

static bool is_skipped(const bisection *bis, int place)
{
    const char *commit = commit_at(bis, place);
    const cJSON *skipped, *all = json_get(bis->finding, "skipped");
    cJSON_ArrayForEach (skipped, all) {
        if (text_equal(skipped->valuestring, commit))
            return true;
    }
    return false;
}

static void name_culprit(const bisection *bis, const stored_comparison *run)
{
    const compare_case *worst = NULL;
    const int explained = count_regressed(bis, run, &worst);
    const int low = place_of(bis, "last_good"), high = place_of(bis, "first_bad");
    const char *commit = commit_at(bis, high);
    if (!explained && run->compared->verdict.unfinished) {
        end_unmeasured(bis, run);
        return;
    }
    if (!explained) {
        bisect_end(
            bis, "gradual",
            "The slowdown is real, but no one commit shows it: half of it is there by %.12s.",
            commit);
        return;
    }
    json_set_integer(bis->finding, "cases_explained", explained);
    json_set_number(bis->finding, "commit_ratio", worst->ratio);
    if (high - low > 1) {
        for (int place = low + 1; place <= high && place <= low + CANDIDATES_NAMED; place++)
            json_append_string(json_array_at(bis->finding, "candidates"), commit_at(bis, place));
        bisect_end(
            bis, "range",
            "It is one of the %d commits up to %.12s; the others cannot be built or measured.",
            high - low, commit);
        return;
    }
    git_commit described;
    json_set_string(bis->finding, "commit", commit);
    if (git_describe(bis->repo, commit, &described, &(kb_error){0})) {
        json_set_string(bis->finding, "subject", described.subject);
        json_set_string(bis->finding, "author", described.author);
    }
    bisect_end(bis, "commit",
               "%.12s is worse than the commit before it in %d of %d cases measured.", commit,
               explained, (int)json_integer(bis->finding, "cases", 0));
}

/* Tries the commit nearest the middle. With none left, the verdict is checked on every subject. */
static void narrow_down(const bisection *bis)
{
    const int low = place_of(bis, "last_good"), high = place_of(bis, "first_bad");
    json_set_integer(bis->finding, "commits_left", high - low);
    json_set_format(bis->finding, "summary",
                    "A paired run confirmed it. Commits that could be the cause: %d.", high - low);
    for (int step = 0; step <= high - low; step++) {
        const int place = low + (high - low) / 2 + (step % 2 ? (step + 1) / 2 : -step / 2);
        if (place <= low || place >= high || is_skipped(bis, place))
            continue;
        json_set_integer(bis->search, "tried", place);
        ask_for_run(bis, "bisecting", bis->good, commit_at(bis, place),
                    json_integer(bis->search, "lead", 0));
        return;
    }
    ask_for_run(bis, "verifying", commit_at(bis, low), commit_at(bis, high), 0);
}

static void learn_from_confirming(const bisection *bis, const stored_comparison *run)
{
    const compare_case *worst = NULL;
    if (!count_regressed(bis, run, &worst)) {
        explain_no_difference(bis, run);
        return;
    }
    investigation_note_regressed(bis->search, run);
    json_set_number(bis->finding, "ratio", worst->ratio);
    json_set_integer(bis->search, "lead", worst->pooled->series);
    json_set_number(bis->search, "worsening", worst->worsening);
    kb_error err;
    cJSON *commits = git_commits_between(bis->repo, bis->good, bis->bad, &err);
    const int count = cJSON_GetArraySize(commits);
    json_set(bis->search, "commits", commits);
    json_set_integer(bis->search, "first_bad", count - 1);
    if (count == 0)
        bisect_end(bis, "failed",
                   "A paired run confirmed it, but git has no line of commits from the good "
                   "one to the bad one.");
    else if (count == 1)
        name_culprit(bis, run);
    else
        narrow_down(bis);
}

static void learn_from_bisecting(const bisection *bis, const stored_comparison *run)
{
    const compare_case *item = find_case(run, json_integer(bis->search, "lead", 0));
    const int tried = place_of(bis, "tried");
    /* Only the commit's own fault is a reason to step over it. */
    if (run->compared->verdict.unfinished &&
        !text_equal(json_string(run->pair, "unbuilt_side"), "head")) {
        end_unmeasured(bis, run);
        return;
    }
    if (!item || item->throttled) {
        json_append_string(json_array_at(bis->finding, "skipped"), commit_at(bis, tried));
    } else {
        /* A smaller slowdown on the way is not the one that is sought. */
        const double half = json_number(bis->search, "worsening", NAN) / 2;
        const bool bad = isnan(half + item->worsening) ? item->change == CHANGE_REGRESSED
                                                       : item->worsening >= half;
        json_set_integer(bis->search, bad ? "first_bad" : "last_good", tried);
    }
    narrow_down(bis);
}

bool investigation_had_mishap(const stored_comparison *run)
{
    return run->compared->verdict.unfinished && !json_get(run->pair, "unbuilt_side");
}

bool investigation_retries(cJSON *search, bool by_mishap)
{
    const int64_t retries = json_integer(search, "retries", 0);
    const bool again = by_mishap && retries < MAX_RETRIES;
    json_set_integer(search, "retries", again ? retries + 1 : 0);
    return again;
}

void bisect_learn(const bisection *bis, const stored_comparison *last_run)
{
    const char *state = json_string(bis->finding, "state");
    const bool again = investigation_retries(bis->search, investigation_had_mishap(last_run));
    if (!last_run->pair || text_equal(json_string(last_run->pair, "state"), "cancelled"))
        bisect_end(bis, "cancelled", "One of its runs was cancelled.");
    else if (again)
        return;
    else if (text_equal(state, "confirming"))
        learn_from_confirming(bis, last_run);
    else if (text_equal(state, "bisecting"))
        learn_from_bisecting(bis, last_run);
    else
        name_culprit(bis, last_run);
}
