/* libFuzzer's own changes mostly break JSON's syntax, and so seldom reach the code that reads its
 * meaning. Every other change is therefore a whole value, swapped for an odd one. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"

// NOLINTBEGIN: libFuzzer's names
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
// NOLINTEND

static const char *const odd_values[] = {
    "null",  "true",   "0",      "-1",         "0.5",        "65535",       "2147483648",
    "1e15",  "1e19",   "1e308",  "-1e308",     "1e999",      "5e-324",      "\"\"",
    "\"a\"", "\"1\"",  "\"-1\"", "\"1e999\"",  "\"nan\"",    "\"\\u00e9\"", "[]",
    "[1]",   "[null]", "[[]]",   "[\"a\", 1]", "[{}, null]", "{}",          "{\"a\":1,\"a\":[]}",
};

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    char *text = (char *)data, *start = text + (size_t)rand_r(&seed) % (size + 1);
    while (start < text + size && !strchr(":[", *start++))
        continue;
    const char *end = NULL, *odd = odd_values[(size_t)rand_r(&seed) % COUNT_OF(odd_values)];
    cJSON *old = rand_r(&seed) % 2
                     ? cJSON_ParseWithLengthOpts(start, (size_t)(text + size - start), &end, false)
                     : NULL;
    const bool found = old != NULL;
    cJSON_Delete(old);
    const size_t length = strlen(odd);
    if (!found || size + length > capacity)
        return LLVMFuzzerMutate(data, size, capacity);
    const size_t rest = (size_t)(text + size - end);
    memmove(start + length, end, rest);
    memcpy(start, odd, length); // NOLINT(bugprone-not-null-terminated-result)
    return (size_t)(start - text) + length + rest;
}
