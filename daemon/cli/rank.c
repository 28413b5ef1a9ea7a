#include "cli/rank.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "gate/ranking.h"
#include "gate/reading.h"
#include "suite/case.h"

typedef struct {
    result_list results;
    ranking_entrant entrant;
    size_t source; /* the case that measures it */
    bool is_out;   /* its last result was not good, so it is not ranked */
    ranking_place place;
    const bench_result *shown;
    double speedup;
} contender;

typedef struct {
    contender *impls;
    size_t count, capacity;
    size_t ranked; /* how many have a place */
} shape;

typedef struct {
    const cJSON *definition;
    size_t group; /* the same for cases with one operator and params */
    long draw;    /* orders it within its group */
    bool is_wanted, is_failed_script;
} planned_case;

struct rank {
    planned_case *cases;
    size_t case_count;
    shape *shapes;
    size_t shape_count, shape_capacity;
    strmap shape_at, impl_at, case_at;
    cJSON *round_cases;
    int round; /* from 1 */
    unsigned short seed[3];
};

/* The number under `key`, which becomes `next` if the map lacks it. Takes `key`. */
static size_t index_of(strmap *map, char *key, size_t next)
{
    const size_t at = strmap_get(map, key);
    strmap_put(map, key, at == STRMAP_NONE ? next : at);
    return at == STRMAP_NONE ? next : at;
}

rank *rank_new(const cJSON *cases)
{
    rank *rk = alloc_zeroed(1, sizeof *rk);
    rk->cases = alloc_zeroed((size_t)cJSON_GetArraySize(cases) + 1, sizeof *rk->cases);
    strmap groups = {0};
    for (const cJSON *definition = cases->child; definition; definition = definition->next) {
        const series_key key = series_key_read(definition);
        const size_t at = rk->case_count++;
        const size_t group =
            index_of(&groups, series_key_text(&key, KEY_OPERATOR | KEY_PARAMS), at);
        rk->cases[at] = (planned_case){definition, group, (long)at, .is_wanted = true};
        strmap_put(&rk->case_at, json_print(definition), at);
    }
    strmap_free(&groups);
    return rk;
}

static contender *find_contender(rank *rk, const series_key *key)
{
    const size_t at =
        index_of(&rk->shape_at, series_key_text(key, KEY_SHAPE | KEY_UNIT), rk->shape_count);
    if (at == rk->shape_count) {
        rk->shapes = alloc_grow(rk->shapes, at, &rk->shape_capacity, sizeof *rk->shapes);
        rk->shapes[rk->shape_count++] = (shape){0};
    }
    shape *s = &rk->shapes[at];
    const size_t own =
        index_of(&rk->impl_at, series_key_text(key, KEY_SHAPE | KEY_UNIT | KEY_IMPL), s->count);
    if (own == s->count) {
        s->impls = alloc_grow(s->impls, own, &s->capacity, sizeof *s->impls);
        s->impls[s->count++] = (contender){0};
    }
    return &s->impls[own];
}

void rank_add(rank *rk, const cJSON *definition, cJSON *json)
{
    const bench_result result = result_read(json);
    const reading_kind kind = reading_kind_of(result.outcome);
    contender *impl = find_contender(rk, &result.key);
    impl->source = strmap_take(&rk->case_at, json_print(definition));
    rk->cases[impl->source].is_failed_script |= text_equal(result.key.timing, CASE_SCRIPT_TIMING);
    if (impl->is_out || (kind == READING_CUT_SHORT && impl->results.count > 0)) {
        cJSON_Delete(json);
        return;
    }
    if (impl->results.count == 0)
        impl->entrant.min_change = ranking_min_change(result.min_change, result.tick, result.value);
    impl->is_out = kind != READING_GOOD;
    impl->entrant.rounds[rk->round - 1] =
        (side_reading){.kind = kind,
                       .level = reading_level(json_get(json, "quantiles_ns"), result.value),
                       .throttled = result.throttled};
    result_list_add(&impl->results, json);
}

static bool higher_is_better(const shape *s)
{
    return s->impls[0].results.items[0].key.higher_is_better;
}

static void judge_shape(shape *s, size_t impls_of_run)
{
    ranking_entrant *entrants = alloc_zeroed(s->count, sizeof *entrants);
    ranking_place *places = alloc_zeroed(s->count, sizeof *places);
    s->ranked = 0;
    for (size_t i = 0; i < s->count; i++) {
        if (!s->impls[i].is_out)
            entrants[s->ranked++] = s->impls[i].entrant;
    }
    ranking_judge(entrants, s->ranked, &(ranking_rules){(double)impls_of_run, higher_is_better(s)},
                  places);
    for (size_t i = 0, at = 0; i < s->count; i++)
        s->impls[i].place = s->impls[i].is_out ? (ranking_place){.settled = true} : places[at++];
    free(places);
    free(entrants);
}

static void choose_unsettled(rank *rk)
{
    for (size_t i = 0; i < rk->case_count; i++)
        rk->cases[i].is_wanted = false;
    for (shape *s = rk->shapes; s < rk->shapes + rk->shape_count; s++) {
        judge_shape(s, rk->impl_at.count);
        for (const contender *impl = s->impls; impl < s->impls + s->count; impl++) {
            planned_case *source = &rk->cases[impl->source];
            source->is_wanted |= !impl->place.settled && !source->is_failed_script;
        }
    }
}

static int by_group_and_draw(const void *left, const void *right)
{
    const planned_case *a = left, *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return (a->draw > b->draw) - (a->draw < b->draw);
}

/* A shape's impls run back to back. Each even round reverses the order of the round before, so any
 * two impls take turns to go first. Odd rounds are shuffled, so no impl is always first or last. */
const cJSON *rank_next_round(rank *rk)
{
    if (rk->round == MAX_ATTEMPTS)
        return NULL;
    if (rk->round++ > 0)
        choose_unsettled(rk);
    planned_case *wanted = alloc_zeroed(rk->case_count + 1, sizeof *wanted);
    size_t count = 0;
    for (planned_case *item = rk->cases; item < rk->cases + rk->case_count; item++) {
        if (rk->round > 1)
            item->draw = rk->round % 2 ? nrand48(rk->seed) : -item->draw;
        if (item->is_wanted)
            wanted[count++] = *item;
    }
    qsort(wanted, count, sizeof *wanted, by_group_and_draw);
    cJSON_Delete(rk->round_cases);
    rk->round_cases = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++)
        json_append(rk->round_cases, json_copy(wanted[i].definition));
    free(wanted);
    if (count && rk->round > 1)
        fprintf(stderr, "round %d, in a fresh process: %zu of %zu cases\n", rk->round, count,
                rk->case_count);
    return count ? rk->round_cases : NULL;
}

static int by_value(const void *left, const void *right)
{
    const bench_result *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

/* The result that disqualified the impl, or else that of its median round. */
static const bench_result *choose_shown(contender *impl)
{
    result_list *results = &impl->results;
    if (impl->is_out)
        return &results->items[results->count - 1];
    qsort(results->items, results->count, sizeof *results->items, by_value);
    return &results->items[results->count / 2];
}

/* The suite's baseline if that is ranked, else the slowest impl. NULL if no impl is ranked. */
static const contender *choose_baseline(const shape *s)
{
    const contender *slowest = NULL;
    for (const contender *impl = s->impls; impl < s->impls + s->count; impl++) {
        const bench_result *own = impl->shown;
        if (impl->is_out)
            continue;
        if (own->baseline && text_equal(own->baseline, own->key.impl))
            return impl;
        if (!slowest || (own->value > slowest->shown->value) != higher_is_better(s))
            slowest = impl;
    }
    return slowest;
}

static int by_place(const void *left, const void *right)
{
    const contender *a = left, *b = right;
    if (a->is_out != b->is_out)
        return a->is_out - b->is_out;
    if (a->place.best != b->place.best)
        return a->place.best < b->place.best ? -1 : 1;
    if (a->place.worst != b->place.worst)
        return a->place.worst < b->place.worst ? -1 : 1;
    return (a->speedup < b->speedup) - (a->speedup > b->speedup);
}

static shape_outcome outcome_of(const shape *s)
{
    if (s->ranked < 2)
        return SHAPE_UNRANKED;
    if (s->impls[0].place.worst == 1)
        return SHAPE_WINNER;
    for (size_t i = 0; i < s->ranked; i++) {
        if (s->impls[i].place.best == 1 && s->impls[i].place.undecided)
            return SHAPE_UNDECIDED;
    }
    return s->impls[1].place.best == 1 ? SHAPE_TIE : SHAPE_UNDECIDED;
}

static void report_shape(shape *s, report *rep)
{
    for (size_t i = 0; i < s->count; i++)
        s->impls[i].shown = choose_shown(&s->impls[i]);
    const contender *baseline = s->ranked > 1 ? choose_baseline(s) : NULL;
    const bench_result *shown_of_baseline = baseline ? baseline->shown : NULL;
    for (contender *impl = s->impls; impl < s->impls + s->count; impl++)
        impl->speedup =
            baseline && !impl->is_out
                ? ranking_speedup(&impl->entrant, &baseline->entrant, higher_is_better(s))
                : NAN;
    qsort(s->impls, s->count, sizeof *s->impls, by_place);
    report_row *rows = alloc_zeroed(s->count, sizeof *rows);
    for (size_t i = 0; i < s->count; i++) {
        const contender *impl = &s->impls[i];
        rows[i] = (report_row){.result = impl->shown,
                               .best_place = baseline ? impl->place.best : 0,
                               .worst_place = impl->place.worst,
                               .rounds = impl->results.count,
                               .speedup = impl->speedup,
                               .is_baseline = impl->shown == shown_of_baseline};
    }
    report_add_shape(rep, rows, s->count, outcome_of(s));
    free(rows);
}

void rank_finish(rank *rk, report *rep)
{
    for (shape *s = rk->shapes; s < rk->shapes + rk->shape_count; s++) {
        judge_shape(s, rk->impl_at.count);
        report_shape(s, rep);
        for (size_t i = 0; i < s->count; i++)
            result_list_free(&s->impls[i].results);
        free(s->impls);
    }
    strmap_free(&rk->shape_at);
    strmap_free(&rk->impl_at);
    strmap_free(&rk->case_at);
    cJSON_Delete(rk->round_cases);
    free(rk->shapes);
    free(rk->cases);
    free(rk);
}
