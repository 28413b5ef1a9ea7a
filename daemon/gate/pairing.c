#include "gate/pairing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "gate/comparison.h"
#include "gate/pooled.h"
#include "store/runs/pairs.h"
#include "store/runs/run_log.h"
#include "suite/case.h"
#include "util/strmap.h"

/* Their ids must fit into an environment variable, and into a command for SSH. */
enum { MAX_ONLY_CALLS = 2000 };

/* The order of the sides alternates, so that going second favors neither. */
static void add_attempt(store_tx *tx, int64_t pair, int attempt, const cJSON *only_calls)
{
    store_pair_add_case(tx, pair, attempt % 2 ? SIDE_BASE : SIDE_HEAD, attempt, only_calls);
    store_pair_add_case(tx, pair, attempt % 2 ? SIDE_HEAD : SIDE_BASE, attempt, only_calls);
}

/* Whether `other` has each field of `definition`, with the same value. The commands that repeat a
 * case are left out: they name its commit, and so always differ. */
static bool covers(const cJSON *definition, const cJSON *other)
{
    const cJSON *field;
    cJSON_ArrayForEach (field, definition) {
        if (!text_ends_with(field->string, "_command") &&
            !cJSON_Compare(field, json_get(other, field->string), true))
            return false;
    }
    return true;
}

typedef struct {
    store_tx *tx;
    const store_job *job;
    const pairing_cases *cases;
    case_selection only;
    int64_t untouched;
} planning;

static void plan_pair(planning *p, const cJSON *base, const cJSON *head)
{
    const cJSON *calls = NULL;
    if (p->cases->only &&
        !case_is_selected(&p->only, head ? head : base, p->job->device_kind, &calls))
        return;
    const cJSON *paths = json_get(head, "paths");
    if (p->cases->touched && base && paths && covers(base, head) && covers(head, base) &&
        !touched_any(p->cases->touched, paths))
        p->untouched++;
    else
        add_attempt(p->tx, store_pair_plan(p->tx, p->job, base, head), 1, calls);
}

void pairing_add_first(store_tx *tx, const store_job *job, const pairing_cases *cases)
{
    planning p = {tx, job, cases, case_selection_read(cases->only), 0};
    const cJSON *definition;
    const cJSON **bases =
        (const cJSON **)alloc_zeroed((size_t)cJSON_GetArraySize(cases->base) + 1, sizeof *bases);
    strmap places = {0};
    size_t count = 0;
    cJSON_ArrayForEach (definition, cases->base) {
        strmap_put(&places, case_pairing_key(definition, job->device_kind), count);
        bases[count++] = definition;
    }
    cJSON_ArrayForEach (definition, cases->head) {
        const size_t at = strmap_take(&places, case_pairing_key(definition, job->device_kind));
        plan_pair(&p, at == STRMAP_NONE ? NULL : bases[at], definition);
        if (at != STRMAP_NONE)
            bases[at] = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (bases[i])
            plan_pair(&p, bases[i], NULL);
    }
    if (p.untouched) {
        store_pair_add_untouched(tx, job->run, p.untouched);
        store_log_line(tx, job->run, "the change touches no path of %" PRId64 " cases",
                       p.untouched);
    }
    strmap_free(&places);
    case_selection_free(&p.only);
    free((void *)bases);
}

/* `call` is empty where the pair must be run as planned. The cases of a script share one pair, and
 * `listed` has the index of each. */
static void list_pair(next_attempt *next, strmap *listed, int64_t pair, const char *call)
{
    char *key = text_format("%" PRId64, pair);
    size_t at = strmap_get(listed, key);
    if (at == STRMAP_NONE) {
        at = next->pair_count++;
        next->pairs[at] = (pair_in_doubt){pair, cJSON_CreateArray()};
    }
    strmap_put(listed, key, at);
    cJSON **calls = &next->pairs[at].only_calls;
    if (!*call || cJSON_GetArraySize(*calls) >= MAX_ONLY_CALLS) {
        cJSON_Delete(*calls);
        *calls = NULL;
    } else if (*calls) {
        json_append_string(*calls, call);
    }
}

static void list_unsettled(const pooled_cases *pooled, next_attempt *next)
{
    strmap listed = {0};
    next->cases = pooled->count;
    next->pairs = alloc_zeroed(SIDES * pooled->count + 1, sizeof *next->pairs);
    for (size_t i = 0; i < pooled->count; i++) {
        const pooled_case *item = &pooled->cases[i];
        if (item->verdict.settled)
            continue;
        next->unsettled_cases++;
        if (item->pairs[SIDE_HEAD])
            list_pair(next, &listed, item->pairs[SIDE_HEAD], item->call);
        if (item->pairs[SIDE_BASE] && item->pairs[SIDE_BASE] != item->pairs[SIDE_HEAD])
            list_pair(next, &listed, item->pairs[SIDE_BASE], item->call);
    }
    strmap_free(&listed);
}

/* Slowdowns come before speed-ups, and among each the largest comes first. */
static int by_importance(const void *left, const void *right)
{
    const pooled_case *a = left, *b = right;
    if (a->verdict.direction != b->verdict.direction)
        return b->verdict.direction;
    const double ours = a->levels[SIDE_HEAD] * b->levels[SIDE_BASE],
                 theirs = b->levels[SIDE_HEAD] * a->levels[SIDE_BASE];
    return a->verdict.direction * ((ours < theirs) - (ours > theirs));
}

static void keep_changed(pooled_cases *pooled)
{
    size_t kept = 0;
    for (size_t i = 0; i < pooled->count; i++) {
        if (pooled->cases[i].verdict.direction && !pooled->cases[i].rules.higher_is_better)
            pooled->cases[kept++] = pooled->cases[i];
    }
    pooled->count = kept;
    if (kept)
        qsort(pooled->cases, kept, sizeof *pooled->cases, by_importance);
}

static bool has_other_open_job(store_tx *tx, const store_job *job)
{
    const int64_t first = store_job_next_open(tx, job->run, 0).id;
    return first != job->id || store_job_next_open(tx, job->run, first).id;
}

/* Counters take seconds, which a gate that passes must not pay. While another device's job is
 * open, its unsettled cases make any gate look inconclusive, so only a failure counts. */
static bool needs_explaining(store_tx *tx, const store_job *job)
{
    if (job->purpose != PURPOSE_GATE)
        return true;
    gate_comparison gate = gate_compare_ahead(tx, job->run, NULL);
    const gate_outcome outcome = gate.stored.compared->verdict.outcome;
    gate_comparison_free(&gate);
    return outcome == GATE_FAIL || (outcome != GATE_PASS && !has_other_open_job(tx, job));
}

bool pairing_find_next(store *db, const store_job *job, next_attempt *next, kb_error *err)
{
    store_tx *tx = store_read(db);
    *next = (next_attempt){.attempt = store_pair_last_attempt(tx, job) + 1};
    pooled_cases pooled =
        next->attempt > 1 ? pooled_of_job(tx, job->run, job->id) : (pooled_cases){0};
    if (next->attempt <= MAX_ATTEMPTS)
        list_unsettled(&pooled, next);
    if (next->unsettled_cases)
        pooled.count = 0;
    keep_changed(&pooled);
    if (pooled.count && !needs_explaining(tx, job))
        pooled.count = 0;
    next->changed = pooled;
    if (store_end(tx, err))
        return true;
    pairing_free_next(next);
    *next = (next_attempt){0};
    return false;
}

bool pairing_add_next(store_tx *tx, const store_job *job, const next_attempt *next)
{
    if (!next->unsettled_cases || store_job_get(tx, job->id).ended)
        return false;
    for (size_t i = 0; i < next->pair_count; i++)
        add_attempt(tx, next->pairs[i].pair, next->attempt, next->pairs[i].only_calls);
    store_pair_share_failing_seeds(tx, job);
    store_log_line(tx, job->run,
                   "attempt %d, in fresh processes: %zu of %zu cases may have changed",
                   next->attempt, next->unsettled_cases, next->cases);
    return true;
}

void pairing_free_next(next_attempt *next)
{
    for (size_t i = 0; i < next->pair_count; i++)
        cJSON_Delete(next->pairs[i].only_calls);
    free(next->pairs);
    free(next->changed.cases);
}
