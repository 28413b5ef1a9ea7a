#include "compare/evidence.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "util/strv.h"

static bool is_same_launch(const call_launch *a, const call_launch *b)
{
    for (const char *const *key = STRV("grid", "block", "cluster", "shared_bytes", "bytes"); *key;
         key++) {
        const cJSON *ours = json_get(a->json, *key), *theirs = json_get(b->json, *key);
        if ((ours || theirs) && !cJSON_Compare(ours, theirs, true))
            return false;
    }
    return a->is_kernel ? a->code_hash && text_equal(a->code_hash, b->code_hash)
                        : text_equal(a->name, b->name);
}

static bool has_same_name(const call_launch *a, const call_launch *b)
{
    return text_equal(a->name, b->name);
}

static bool does_same_job(const call_launch *a, const call_launch *b)
{
    return a->is_copy == b->is_copy;
}

static bool is_same_template(const call_launch *a, const call_launch *b)
{
    return does_same_job(a, b) && text_equal(evidence_name(a).text, evidence_name(b).text);
}

static bool is_same_kind(const call_launch *a, const call_launch *b)
{
    return a->is_kernel == b->is_kernel;
}

static size_t next_unpaired(const call_record *call, size_t from)
{
    while (from < call->launch_count && call->launches[from].partner != NO_PARTNER)
        from++;
    return from;
}

/* Pairs the remaining launches in order, but only if every pair is alike. Durations are a poor
 * guide here, since one of them has changed. */
static void pair_in_order(evidence *seen, bool (*alike)(const call_launch *, const call_launch *))
{
    call_record *base = &seen->base, *head = &seen->head;
    size_t i = 0, j = 0;
    for (;; i++, j++) {
        i = next_unpaired(base, i);
        j = next_unpaired(head, j);
        if (i == base->launch_count || j == head->launch_count ||
            !alike(&base->launches[i], &head->launches[j]))
            break;
    }
    if (i < base->launch_count || j < head->launch_count)
        return;
    for (i = j = 0; (i = next_unpaired(base, i)) < base->launch_count;) {
        j = next_unpaired(head, j);
        base->launches[i].partner = j;
        head->launches[j].partner = i;
    }
}

/* Pairs each remaining launch of the base with the alike launch of the head that is nearest in
 * duration. */
static void pair_up(evidence *seen, bool (*alike)(const call_launch *, const call_launch *))
{
    call_launch *ours = seen->base.launches, *theirs = seen->head.launches;
    for (size_t i = 0; i < seen->base.launch_count; i++) {
        size_t best = NO_PARTNER;
        for (size_t j = 0; ours[i].partner == NO_PARTNER && j < seen->head.launch_count; j++) {
            if (theirs[j].partner == NO_PARTNER &&
                (best == NO_PARTNER ||
                 fabs(log(theirs[j].ns / ours[i].ns)) < fabs(log(theirs[best].ns / ours[i].ns))) &&
                alike(&ours[i], &theirs[j]))
                best = j;
        }
        if (best != NO_PARTNER) {
            ours[i].partner = best;
            theirs[best].partner = i;
        }
    }
}

static void pair_launches(evidence *seen)
{
    call_launch *ours = seen->base.launches, *theirs = seen->head.launches;
    bool in_step = seen->base.launch_count == seen->head.launch_count;
    seen->same_launches = in_step;
    for (size_t i = 0; in_step && i < seen->base.launch_count; i++) {
        const bool same = is_same_launch(&ours[i], &theirs[i]);
        seen->same_launches &= same;
        in_step = same || has_same_name(&ours[i], &theirs[i]);
    }
    for (size_t i = 0; in_step && i < seen->base.launch_count; i++)
        ours[i].partner = theirs[i].partner = i;
    pair_up(seen, is_same_launch);
    pair_up(seen, has_same_name);
    pair_in_order(seen, is_same_template);
    pair_up(seen, is_same_template);
    pair_in_order(seen, is_same_kind);
    pair_up(seen, does_same_job);
}

static void find_slowed_kernel(evidence *seen)
{
    double most_ns = 0;
    seen->before = seen->after = launch_read(NULL, NULL);
    for (size_t i = 0; i < seen->head.launch_count; i++) {
        const call_launch *after = &seen->head.launches[i];
        if (after->partner == NO_PARTNER || !after->is_kernel)
            continue;
        const call_launch *before = &seen->base.launches[after->partner];
        seen->kernel_slowdown_ns += after->ns - before->ns;
        if (after->ns - before->ns > most_ns) {
            most_ns = after->ns - before->ns;
            seen->before = *before;
            seen->after = *after;
        }
    }
}

static double unpaired_ns(const call_record *call)
{
    double ns = 0;
    for (size_t i = 0; i < call->launch_count; i++)
        ns += call->launches[i].partner == NO_PARTNER ? call->launches[i].ns : 0;
    return ns;
}

bool evidence_read(evidence *seen, const bench_result *base, const bench_result *head, bool on_cpu)
{
    *seen = (evidence){0};
    if (!call_record_read(&seen->base, base) || !call_record_read(&seen->head, head)) {
        evidence_free(seen);
        return false;
    }
    seen->sm = seen->head.sm;
    const char *commit = seen->base.commit;
    seen->same_commit =
        commit && !text_ends_with(commit, "-dirty") && text_equal(commit, seen->head.commit);
    seen->on_cpu = on_cpu;
    seen->slowdown_ns = on_cpu ? head->host.ns - base->host.ns : head->value - base->value;
    pair_launches(seen);
    find_slowed_kernel(seen);
    seen->base.unpaired_ns = unpaired_ns(&seen->base);
    seen->head.unpaired_ns = unpaired_ns(&seen->head);
    /* Counters cover the whole call, so those of added launches would be blamed on the others. */
    if (seen->base.unpaired_ns + seen->head.unpaired_ns > fabs(seen->kernel_slowdown_ns) / 2)
        seen->base.counters = seen->head.counters = counters_read(NULL);
    return true;
}

void evidence_free(evidence *seen)
{
    call_record_free(&seen->base);
    call_record_free(&seen->head);
}

short_name evidence_name(const call_launch *launch)
{
    static const char anonymous[] = "(anonymous namespace)::", type_end[] = ">::type ";
    const char *name = launch->name + (text_starts_with(launch->name, "void ") ? 5 : 0);
    if (text_starts_with(name, "std::enable_if<") && strstr(name, type_end))
        name = strstr(name, type_end) + strlen(type_end);
    size_t length = strcspn(name, "<(");
    if (text_starts_with(name + length, anonymous)) {
        name += length + strlen(anonymous);
        length = strcspn(name, "<(");
    }
    short_name brief;
    text_copy(brief.text, length < sizeof brief.text ? length + 1 : sizeof brief.text, name);
    return brief;
}
