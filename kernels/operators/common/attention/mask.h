/* mask.h: which keys a query sees, for C and CUDA alike.
 *
 * The last query is aligned with the last key. A query sees from `left` keys before its own to
 * `right` keys after it, and a negative width is unbounded: (-1, -1) is no mask and (-1, 0) is
 * causal. Lengths must stay below 2^30. */
#ifndef KB_ATTENTION_MASK_H
#define KB_ATTENTION_MASK_H

#include "kbench_math.h"

/* Query i sees key j if lowest <= j - i <= highest. An unbounded side gets a limit so wide that it
 * excludes no pair. */
typedef struct {
    int32_t sq, sk, lowest, highest;
} attention_mask;

/* The half-open range [first, end), with end >= first. */
typedef struct {
    int32_t first, end;
} token_range;

KB_FUNCTION attention_mask mask_of(int64_t sq, int64_t sk, int64_t left, int64_t right)
{
    const attention_mask mask = {(int32_t)sq, (int32_t)sk,
                                 (int32_t)(left < 0 || left > sk ? -sq : sk - sq - left),
                                 (int32_t)(right < 0 || right > sq ? sk : sk - sq + right)};
    return mask;
}

/* Does not check that the query and the key are within their sequences. */
KB_FUNCTION bool mask_shows(attention_mask mask, int32_t query, int32_t key)
{
    return key - query >= mask.lowest && key - query <= mask.highest;
}

KB_FUNCTION token_range tokens_within(int32_t first, int32_t end, int32_t length)
{
    token_range range;
    range.first = first < 0 ? 0 : first < length ? first : length;
    range.end = end < range.first ? range.first : end < length ? end : length;
    return range;
}

/* The keys seen by any query in [query, query + count). Queries past sq are ignored. */
KB_FUNCTION token_range mask_keys_of(attention_mask mask, int32_t query, int32_t count)
{
    const int32_t end = query + count < mask.sq ? query + count : mask.sq;
    return tokens_within(query + mask.lowest, query < end ? end + mask.highest : 0, mask.sk);
}

/* The queries that see any key in [key, key + count). Keys past sk are ignored. */
KB_FUNCTION token_range mask_queries_of(attention_mask mask, int32_t key, int32_t count)
{
    const int32_t end = key + count < mask.sk ? key + count : mask.sk;
    return tokens_within(key - mask.highest, key < end ? end - mask.lowest : 0, mask.sq);
}

/* Whether a tile can skip masking: all its keys are below sk, and every query sees every key. */
KB_FUNCTION bool mask_shows_all(attention_mask mask, int32_t query, int32_t queries, int32_t key,
                                int32_t keys)
{
    return key + keys <= mask.sk && key - (query + queries - 1) >= mask.lowest &&
           key + keys - 1 - query <= mask.highest;
}

/* The number of unmasked (query, key) pairs in one head. */
KB_FUNCTION int64_t mask_visible_pairs(attention_mask mask)
{
    int64_t pairs = 0;
    for (int32_t query = 0; query < mask.sq; query++) {
        const token_range keys = mask_keys_of(mask, query, 1);
        pairs += keys.end - keys.first;
    }
    return pairs;
}

#endif
