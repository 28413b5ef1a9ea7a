#include "gate/outputs.h"

#include <math.h>

#include "base/alloc.h"
#include "util/strmap.h"

/* A first call that autotunes may differ from all later ones, so the base gets a third try. */
enum { MAX_BASE_TRIES = 3 };

/* If the base's own variation is just within the tolerance, identical code would often fall just
 * outside it. So the head must also be this many times further from the base than the base's
 * attempts are from each other. */
static const double MIN_EXCESS = 3;

output_sketches outputs_read(const cJSON *list)
{
    output_sketches all = {.is_known = true};
    size_t capacity = 0;
    const cJSON *json, *number;
    cJSON_ArrayForEach (json, list) {
        all.items = alloc_grow(all.items, all.count, &capacity, sizeof *all.items);
        output_sketch *one = &all.items[all.count++];
        *one = (output_sketch){.identity = strmap_hash(json_string(json, "name")) +
                                           (uint64_t)json_integer(json, "elements", 0),
                               .norm = json_number(json, "norm", 0),
                               .tolerance = json_number(json, "tolerance", 0)};
        size_t count = 0;
        cJSON_ArrayForEach (number, json_get(json, "projections")) {
            if (count < SKETCH_PROJECTIONS)
                one->projections[count++] = number->valuedouble;
        }
    }
    return all;
}

/* The distance to the same output among `others`; infinite if they lack it. */
static double distance(const output_sketch *one, const output_sketches *others)
{
    for (size_t i = 0; i < others->count; i++) {
        if (others->items[i].identity != one->identity)
            continue;
        double length = 0;
        for (size_t at = 0; at < SKETCH_PROJECTIONS; at++)
            length = hypot(length, one->projections[at] - others->items[i].projections[at]);
        return length;
    }
    return INFINITY;
}

/* `one` is an output of the base in attempt `own`. The base's tolerance applies, so that a head
 * cannot excuse itself with a coarser dtype. */
static outputs_finding judge_output(const output_sketch *one, const attempt_outputs *attempts,
                                    size_t count, size_t own)
{
    const double allowed = one->tolerance * one->norm;
    const double to_head = distance(one, &attempts[own].sides[SIDE_HEAD]);
    if (to_head <= allowed)
        return OUTPUTS_ALIKE;
    double to_itself = INFINITY;
    size_t tries = 1;
    for (size_t i = 0; i < count; i++) {
        if (i != own && attempts[i].sides[SIDE_BASE].is_known) {
            to_itself = fmin(to_itself, distance(one, &attempts[i].sides[SIDE_BASE]));
            tries++;
        }
    }
    if (to_itself <= allowed && to_head > MIN_EXCESS * to_itself)
        return OUTPUTS_CHANGED;
    return tries < MAX_BASE_TRIES ? OUTPUTS_IN_DOUBT : OUTPUTS_VARY;
}

outputs_finding outputs_judge(const attempt_outputs *attempts, size_t count)
{
    outputs_finding worst = OUTPUTS_ALIKE;
    for (size_t i = 0; i < count; i++) {
        const output_sketches *base = &attempts[i].sides[SIDE_BASE];
        for (size_t at = 0; attempts[i].sides[SIDE_HEAD].is_known && at < base->count; at++) {
            const outputs_finding found = judge_output(&base->items[at], attempts, count, i);
            worst = found > worst ? found : worst;
        }
    }
    return worst;
}
