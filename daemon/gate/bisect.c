#include "gate/bisect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "store/alerts/investigations.h"
#include "util/git_history.h"

enum { MAX_CANDIDATES_NAMED = 20 };

static void enter_state(bisection *bis, bisect_state state, char *summary)
{
    bis->state = state;
    free(bis->summary);
    bis->summary = summary;
}

void bisect_end(bisection *bis, bisect_outcome outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    enter_state(bis, BISECT_DONE, text_vformat(format, args));
    va_end(args);
    bis->outcome = outcome;
}

static const char *commit_at(const bisection *bis, int index)
{
    return index < 0 ? bis->good : bis->commits.items[index];
}

wanted_run bisect_next_run(const bisection *bis)
{
    switch (bis->state) {
    case BISECT_CONFIRMING:
        return (wanted_run){&bis->cases, PURPOSE_CONFIRM, bis->good, bis->bad, 0};
    case BISECT_BISECTING:
        return (wanted_run){&bis->cases, PURPOSE_BISECT, bis->good, commit_at(bis, bis->tried),
                            bis->lead};
    case BISECT_VERIFYING:
        return (wanted_run){&bis->cases, PURPOSE_BISECT, commit_at(bis, bis->last_good),
                            commit_at(bis, bis->first_bad), 0};
    default:
        return (wanted_run){0};
    }
}

/* Returns the subject that regressed most, or NULL, and counts those that regressed. */
static const compare_case *worst_regressed(const bisection *bis, const gate_comparison *run,
                                           int *count)
{
    const compare_case *worst = NULL;
    for (size_t i = 0; i < bis->cases.subject_count; i++) {
        const compare_case *item = remeasure_find_case(run, bis->cases.subjects[i].series);
        if (!item || item->change != CHANGE_REGRESSED)
            continue;
        ++*count;
        if (!worst || item->worsening > worst->worsening)
            worst = item;
    }
    return worst;
}

static void end_unmeasured(bisection *bis, const gate_comparison *run)
{
    const char *why = run->stored.compared->verdict.unfinished, *cause = run->pair.message;
    bisect_end(bis, BISECT_FAILED, "The two commits could not be compared: %s%s%.*s.",
               why ? why : "the case is not good on both", cause ? ": " : "",
               cause ? (int)strcspn(cause, "\n") : 0, cause ? cause : "");
}

static void explain_no_difference(bisection *bis, const gate_comparison *run)
{
    const subject *worst = &bis->cases.subjects[0];
    const compare_case *item = remeasure_find_case(run, worst->series);
    if (!item) {
        end_unmeasured(bis, run);
        return;
    }
    const subject_level level = remeasure_level_of(item, worst);
    if (level == LEVEL_OLD)
        bisect_end(bis, BISECT_NOISE,
                   "Both commits now measure at the old level: it was noise, or has passed.");
    else if (level == LEVEL_NEW)
        bisect_end(
            bis, BISECT_ENVIRONMENT,
            "Both commits now measure at the new level: the environment changed, not the code.");
    else
        bisect_end(
            bis, BISECT_UNCLEAR,
            "A paired run did not confirm it, nor put both commits at one of the two levels.");
}

static void name_culprit(bisection *bis, const gate_comparison *run, const git_repo *repo)
{
    const compare_case *worst = worst_regressed(bis, run, &bis->cases_explained);
    const int low = bis->last_good, high = bis->first_bad;
    const char *commit = commit_at(bis, high);
    if (!worst && run->stored.compared->verdict.unfinished) {
        end_unmeasured(bis, run);
        return;
    }
    if (!worst) {
        bisect_end(bis, BISECT_GRADUAL,
                   "The slowdown is real, but no one commit shows it: half of it is already "
                   "present at %.12s.",
                   commit);
        return;
    }
    bis->commit_ratio = worst->ratio;
    if (high - low > 1) {
        for (int index = low + 1; index <= high && index <= low + MAX_CANDIDATES_NAMED; index++)
            strv_add(&bis->candidates, commit_at(bis, index));
        bisect_end(
            bis, BISECT_FOUND_RANGE,
            "It is one of the %d commits up to %.12s; the others cannot be built or measured.",
            high - low, commit);
        return;
    }
    git_commit described;
    bis->commit = text_dup(commit);
    if (git_describe(repo, commit, &described, &(kb_error){0})) {
        bis->commit_subject = text_dup(described.subject);
        bis->commit_author = text_dup(described.author);
    }
    bisect_end(bis, BISECT_FOUND_COMMIT,
               "%.12s is worse than the commit before it in %d of %zu cases measured.", commit,
               bis->cases_explained, bis->cases.subject_count);
}

/* Tries the commit nearest the middle that has not been skipped. With none left, the suspected
 * commit is verified on every subject. */
static void narrow_down(bisection *bis)
{
    const int low = bis->last_good, high = bis->first_bad;
    bisect_state state = BISECT_VERIFYING;
    for (int step = 0; step <= high - low && state == BISECT_VERIFYING; step++) {
        bis->tried = low + (high - low) / 2 + (step % 2 ? (step + 1) / 2 : -step / 2);
        if (bis->tried > low && bis->tried < high &&
            !strv_has(&bis->skipped, commit_at(bis, bis->tried)))
            state = BISECT_BISECTING;
    }
    enter_state(
        bis, state,
        text_format("A paired run confirmed it. Commits that could be the cause: %d.", high - low));
}

static void learn_from_confirming(bisection *bis, const gate_comparison *run, const git_repo *repo)
{
    const compare_case *worst = worst_regressed(bis, run, &(int){0});
    if (!worst) {
        explain_no_difference(bis, run);
        return;
    }
    remeasure_confirm_regressed(&bis->cases, run);
    bis->ratio = worst->ratio;
    bis->lead = worst->head->series;
    bis->worsening = worst->worsening;
    cJSON *commits = git_commits_between(repo, bis->good, bis->bad, &(kb_error){0});
    strv_add_json(&bis->commits, commits);
    cJSON_Delete(commits);
    bis->last_good = -1;
    bis->first_bad = (int)bis->commits.count - 1;
    if (bis->commits.count == 0)
        bisect_end(bis, BISECT_FAILED,
                   "A paired run confirmed it, but git lists no commits between the good one and "
                   "the bad one.");
    else if (bis->commits.count == 1)
        name_culprit(bis, run, repo);
    else
        narrow_down(bis);
}

static void learn_from_bisecting(bisection *bis, const gate_comparison *run)
{
    const compare_case *item = remeasure_find_case(run, bis->lead);
    /* A commit is skipped only for a fault of its own, not for one of the machine. */
    if (run->stored.compared->verdict.unfinished && run->pair.unbuilt_side != SIDE_HEAD) {
        end_unmeasured(bis, run);
        return;
    }
    if (!item || item->throttled) {
        strv_add(&bis->skipped, commit_at(bis, bis->tried));
    } else {
        /* A commit with less than half of the slowdown counts as good. */
        const double half = bis->worsening / 2;
        const bool bad = isnan(half + item->worsening) ? item->change == CHANGE_REGRESSED
                                                       : item->worsening >= half;
        *(bad ? &bis->first_bad : &bis->last_good) = bis->tried;
    }
    narrow_down(bis);
}

static void learn(bisection *bis, const gate_comparison *run, const git_repo *repo)
{
    if (!run->pair.run || run->pair.state == STATE_CANCELLED)
        bisect_end(bis, BISECT_CANCELLED, "One of its runs was cancelled.");
    else if (remeasure_should_retry(&bis->cases, run, false))
        return;
    else if (bis->state == BISECT_CONFIRMING)
        learn_from_confirming(bis, run, repo);
    else if (bis->state == BISECT_BISECTING)
        learn_from_bisecting(bis, run);
    else
        name_culprit(bis, run, repo);
}

/* A recheck may already have paired these commits on these cases. Its run then serves as the
 * confirming run. */
static void begin(bisection *bis, store_tx *tx)
{
    bis->run = store_investigation_subjects(tx, bis->alert, &bis->cases);
    if (bis->run)
        bisection_add_run(bis, bis->run);
    if (bis->cases.subject_count)
        enter_state(
            bis, BISECT_CONFIRMING,
            text_dup("The last good commit and the first bad one are being measured in turns."));
    else
        bisect_end(bis, BISECT_DROPPED, "The alert has no case left to measure.");
}

bool bisect_step(bisection *bis, store *db, const git_repo *repo, kb_error *err)
{
    if (!bis->wanted) {
        bisect_end(bis, BISECT_DROPPED, "The alert was closed first.");
        return true;
    }
    store_tx *tx = store_read(db);
    if (bis->state == BISECT_NEW)
        begin(bis, tx);
    if (!bis->run)
        return store_end(tx, err);
    gate_comparison run = gate_compare_run(tx, bis->run);
    const bool ok = store_end(tx, err);
    if (ok)
        learn(bis, &run, repo);
    gate_comparison_free(&run);
    return ok;
}
