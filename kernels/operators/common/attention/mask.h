/* mask.h: which keys a query sees, for C and CUDA alike.
 *
 * The last query is aligned with the last key. A query sees from `left` keys before its own to
 * `right` keys after it, and a negative width is unbounded: (-1, -1) is no mask and (-1, 0) is
 * causal. Lengths must stay below 2^30. */
#ifndef KB_ATTENTION_MASK_H
#define KB_ATTENTION_MASK_H

#include "kbench_math.h"

/* Query i sees key j if lowest <= j - i <= highest. An unbounded side is one that no pair meets. */
typedef struct {
    int32_t sq, sk, lowest, highest;
} attention_mask;

/* From `first` up to but not including `end`, which is never below it. */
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

/* It does not ask whether the query and the key exist. */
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

/* The keys that any of `count` queries from `query` on sees. Those past the last are ignored. */
KB_FUNCTION token_range mask_keys_of(attention_mask mask, int32_t query, int32_t count)
{
    const int32_t end = query + count < mask.sq ? query + count : mask.sq;
    return tokens_within(query + mask.lowest, query < end ? end + mask.highest : 0, mask.sk);
}

/* The queries that see any of `count` keys from `key` on. Those past the last are ignored. */
KB_FUNCTION token_range mask_queries_of(attention_mask mask, int32_t key, int32_t count)
{
    const int32_t end = key + count < mask.sk ? key + count : mask.sk;
    return tokens_within(key - mask.highest, key < end ? end - mask.lowest : 0, mask.sq);
}

/* Whether a tile needs no masking: its keys all exist, and each of its queries sees each. */
KB_FUNCTION bool mask_shows_all(attention_mask mask, int32_t query, int32_t queries, int32_t key,
                                int32_t keys)
{
    return key + keys <= mask.sk && key - (query + queries - 1) >= mask.lowest &&
           key + keys - 1 - query <= mask.highest;
}

/* Of one head. */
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
