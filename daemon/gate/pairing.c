#include "gate/pairing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "compare/stored.h"
#include "store/runs/pairs.h"
#include "store/runs/run_log.h"
#include "suite/case.h"
#include "util/strmap.h"

char *pairing_key(const cJSON *definition, const char *device_kind)
{
    const char *script = json_string(json_get(definition, "script"), "name");
    if (script)
        return text_format("script %s", script);
    char *identity = json_print(json_get(definition, "identity"));
    char *key = text_format("%s %s", identity, case_timing(definition, device_kind).text);
    free(identity);
    return key;
}

/* The side that goes first takes turns, so that going second is no advantage to either. */
static void add_attempt(store_tx *tx, int64_t pair, int attempt)
{
    store_pair_add_case(tx, pair, attempt % 2 ? "base" : "head", attempt);
    store_pair_add_case(tx, pair, attempt % 2 ? "head" : "base", attempt);
}

/* The commands that repeat a case name its commit, and so always differ. */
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
    strmap only;
    int64_t untouched;
} planning;

static void plan_pair(planning *p, const cJSON *base, const cJSON *head)
{
    if (p->cases->only &&
        strmap_take(&p->only, pairing_key(head ? head : base, p->job->device_kind)) == STRMAP_NONE)
        return;
    const cJSON *paths = json_get(head, "paths");
    if (p->cases->touched && base && paths && covers(base, head) && covers(head, base) &&
        !touched_any(p->cases->touched, paths))
        p->untouched++;
    else
        add_attempt(p->tx, store_pair_plan(p->tx, p->job, base, head), 1);
}

void pairing_add_first(store_tx *tx, const store_job *job, const pairing_cases *cases)
{
    planning p = {tx, job, cases, {0}, 0};
    const cJSON *key, *definition;
    cJSON_ArrayForEach (key, cases->only)
        strmap_put(&p.only, text_dup(key->valuestring), 0);
    const cJSON **bases =
        (const cJSON **)alloc_zeroed((size_t)cJSON_GetArraySize(cases->base) + 1, sizeof *bases);
    strmap places = {0};
    size_t count = 0;
    cJSON_ArrayForEach (definition, cases->base) {
        strmap_put(&places, pairing_key(definition, job->device_kind), count);
        bases[count++] = definition;
    }
    cJSON_ArrayForEach (definition, cases->head) {
        const size_t at = strmap_take(&places, pairing_key(definition, job->device_kind));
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
    strmap_free(&p.only);
    free((void *)bases);
}

bool pairing_add_next(store_tx *tx, const store_job *job)
{
    const int attempt = store_pair_last_attempt(tx, job) + 1;
    if (attempt == 1 || attempt > MAX_ATTEMPTS || store_job_get(tx, job->id).ended)
        return false;
    pooled_cases pooled = pooled_of_job(tx, job->run, job->id);
    strmap added = {0}; /* the rows of a script share a pair */
    size_t unsettled = 0;
    for (const pooled_case *item = pooled.cases; item && item < pooled.cases + pooled.count;
         item++) {
        unsettled += !item->verdict.settled;
        for (int side = 0; !item->verdict.settled && side < SIDES; side++) {
            char *key = text_format("%" PRId64, item->pairs[side]);
            if (item->pairs[side] && strmap_get(&added, key) == STRMAP_NONE)
                add_attempt(tx, item->pairs[side], attempt);
            strmap_put(&added, key, 0);
        }
    }
    if (unsettled)
        store_log_line(tx, job->run,
                       "attempt %d, in fresh processes: %zu of %zu cases may have changed", attempt,
                       unsettled, pooled.count);
    strmap_free(&added);
    free(pooled.cases);
    return unsettled > 0;
}

void pairing_record_gate(store_tx *tx, int64_t run)
{
    cJSON *pair = store_pair_get(tx, run);
    if (text_equal(json_string(pair, "state"), "done")) {
        stored_comparison stored = compare_paired_run(tx, run);
        store_pair_set_gate(tx, run, gate_outcome_names[stored.compared->verdict.outcome]);
        stored_comparison_free(&stored);
    }
    cJSON_Delete(pair);
}
