#include "gate/recheck.h"

#include <math.h>
#include <stdlib.h>

#include "gate/bisect.h"
#include "gate/pairing.h"
#include "store/alerts/investigations.h"
#include "store/alerts/rechecks.h"

enum {
    /* With the history run, that makes the three results that detection asks of a new level. */
    UNPAIRED_RUNS = 2,
    EARLIER_FIGURES = 5,
    MIN_STEADY_FIGURES = 3,
};

/* A busy neighbour slows a CPU by a third, for long enough to spoil several runs in a row. So
 * plain repeats on a wall clock confirm only a slowdown of at least this factor. */
static const double MIN_WALL_CLOCK_FACTOR = 2;

static stored_comparison compare_runs(store_tx *tx, int64_t base, int64_t head)
{
    return compare_stored(tx, &(store_side){.run = base}, &(store_side){.run = head}, 0);
}

static bool lists(const cJSON *numbers, int64_t wanted)
{
    const cJSON *number;
    cJSON_ArrayForEach (number, numbers) {
        if ((int64_t)number->valuedouble == wanted)
            return true;
    }
    return false;
}

/* Unless two commits differ in a paired run, the old level is known only from history. One lucky
 * figure is no level: all but one of the last few must be nearer `before` than `after`. */
static bool was_steady(const cJSON *earlier, double before, double after)
{
    int near = 0;
    const cJSON *value;
    cJSON_ArrayForEach (value, earlier)
        near += (value->valuedouble - before) / (after - before) < 0.5;
    return near >= MIN_STEADY_FIGURES && near >= cJSON_GetArraySize(earlier) - 1;
}

static bool repeats_can_confirm(const compare_case *item)
{
    return !text_equal(item->head->key.timing, "wall") ||
           item->worsening >= log(MIN_WALL_CLOCK_FACTOR);
}

static void add_subject(store_tx *tx, cJSON *due, const compare_case *item, bool paired)
{
    const double before = item->base->value, after = item->head->value;
    cJSON *found =
        store_recheck_case(tx, json_integer(due, "job", 0), item->head->id, EARLIER_FIGURES);
    const bool by_repeats =
        repeats_can_confirm(item) && was_steady(json_get(found, "earlier"), before, after);
    if (found && (paired || by_repeats)) {
        cJSON *subject =
            json_append(json_array_at(json_get(due, "search"), "subjects"), cJSON_CreateObject());
        char *key = pairing_key(json_get(found, "definition"), json_string(due, "device_kind"));
        json_set_integer(subject, "series", item->head->series);
        json_set_number(subject, "before", before);
        json_set_number(subject, "after", after);
        json_set_bool(subject, "by_repeats", by_repeats);
        json_set_string(subject, "key", key);
        free(key);
    }
    cJSON_Delete(found);
}

static void ask_for_run(cJSON *due)
{
    cJSON *search = json_get(due, "search");
    if (cJSON_GetArraySize(json_get(search, "subjects")) > 0)
        investigation_ask_for_run(search, "confirm", json_string(search, "good"),
                                  json_string(due, "commit"), 0);
}

/* Compares the job with the next earlier run, and asks for a run if any case looks worse. */
static void begin(store_tx *tx, cJSON *due, bool can_pair)
{
    cJSON *search = json_set(due, "search", cJSON_CreateObject());
    cJSON *base = store_recheck_next_base(tx, json_integer(due, "job", 0),
                                          json_integer(due, "last_good_run", 0));
    json_set_integer(due, "last_good_run", json_integer(base, "run", 0));
    if (!base)
        return;
    const char *good = json_string(base, "commit");
    const bool paired = can_pair && good && !text_equal(good, json_string(due, "commit"));
    if (paired)
        json_set_string(search, "good", good);
    json_copy_fields(search, due, (const char *const[]){"suite", "device", "device_id", NULL});
    stored_comparison stored =
        compare_runs(tx, json_integer(base, "run", 0), json_integer(due, "history_run", 0));
    for (size_t i = 0; i < stored.compared->count &&
                       cJSON_GetArraySize(json_get(search, "subjects")) < MAX_SUBJECTS;
         i++) {
        const compare_case *item = &stored.compared->cases[i];
        const bool looks_worse =
            item->change == CHANGE_REGRESSED || (item->noisy && item->worsening > 0);
        if (looks_worse && lists(json_get(base, "series"), item->head->series))
            add_subject(tx, due, item, paired);
    }
    ask_for_run(due);
    stored_comparison_free(&stored);
    cJSON_Delete(base);
}

/* Where both commits are now slow the regression is real too, though no commit is its cause. */
static void learn_from_paired(cJSON *search, const stored_comparison *run)
{
    investigation_note_regressed(search, run);
    const cJSON *subject, *subjects = json_get(search, "subjects");
    cJSON_ArrayForEach (subject, subjects) {
        const compare_case *item = investigation_find_case(run, subject);
        if (item && json_bool(subject, "by_repeats", false) &&
            investigation_level_of(item, subject) == LEVEL_NEW)
            investigation_note_confirmed(
                search, subject, item->head->value / json_number(subject, "before", NAN), false);
    }
}

/* Only the cases that are worse again go on to the next run. */
static void learn_from_unpaired(cJSON *due, const stored_comparison *run)
{
    cJSON *search = json_get(due, "search"), *left = cJSON_CreateArray();
    const int64_t runs = json_integer(search, "runs", 0) + 1;
    json_set_integer(search, "runs", runs);
    const cJSON *subject, *subjects = json_get(search, "subjects");
    cJSON_ArrayForEach (subject, subjects) {
        const compare_case *item = investigation_find_case(run, subject);
        if (!item || item->change != CHANGE_REGRESSED || !repeats_can_confirm(item))
            continue;
        if (runs < UNPAIRED_RUNS)
            json_append(left, json_copy(subject));
        else
            investigation_note_confirmed(search, subject, item->ratio, false);
    }
    json_set(search, "subjects", left);
    ask_for_run(due);
}

static void learn(store_tx *tx, cJSON *due)
{
    cJSON *search = json_get(due, "search");
    const int64_t run = json_integer(due, "run", 0);
    const bool paired = json_get(search, "good");
    stored_comparison stored = paired
                                   ? compare_paired_run(tx, run)
                                   : compare_runs(tx, json_integer(due, "last_good_run", 0), run);
    const bool unmeasured = !paired && (stored.compared->counts[CHANGE_MISSING] ||
                                        text_equal(json_string(due, "run_state"), "failed"));
    if (!investigation_retries(search, unmeasured || investigation_had_mishap(&stored))) {
        cJSON_DeleteItemFromObjectCaseSensitive(search, "next");
        if (paired)
            learn_from_paired(search, &stored);
        else
            learn_from_unpaired(due, &stored);
    }
    stored_comparison_free(&stored);
}

void recheck_step(store_tx *tx, cJSON *due, bool can_pair)
{
    if (json_get(due, "run") && !text_equal(json_string(due, "run_state"), "cancelled"))
        learn(tx, due);
    else
        begin(tx, due, can_pair);
}
