#include "base/seed.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int64_t seed_new(void)
{
    uint32_t seed;
    if (getentropy(&seed, sizeof seed) != 0)
        abort();
    return seed;
}

bool seed_parse(const char *text, int64_t *seed, kb_error *err)
{
    *seed = text ? strtoll(text, NULL, 10) : seed_new();
    return !text || (*text && !text[strspn(text, "0123456789")] && *seed <= MAX_SEED) ||
           error_set(err, ERROR_INVALID,
                     "the seed must be a whole number from 0 to %lld, not \"%.40s\"",
                     (long long)MAX_SEED, text);
}
