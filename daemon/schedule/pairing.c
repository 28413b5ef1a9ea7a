#include "schedule/pairing.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "suite/case.h"
#include "util/index.h"

static char *key_of(const cJSON *definition, const store_job *job)
{
    char *identity = json_print(json_get(definition, "identity"));
    char *key = text_format("%s %s", identity, case_timing(definition, job->device_kind).text);
    free(identity);
    return key;
}

/* The side that goes first takes turns, so that going second is no advantage to either. */
static void add_pair(store_tx *tx, const store_job *job, const cJSON *base, const cJSON *head,
                     int attempt)
{
    if (base && attempt % 2 == 1)
        store_case_add(tx, job->id, base, "base", attempt);
    if (head)
        store_case_add(tx, job->id, head, "head", attempt);
    if (base && attempt % 2 == 0)
        store_case_add(tx, job->id, base, "base", attempt);
}

void pairing_add_first(store_tx *tx, const store_job *job, const cJSON *base_cases,
                       const cJSON *head_cases)
{
    const cJSON **bases =
        (const cJSON **)alloc_zeroed((size_t)cJSON_GetArraySize(base_cases) + 1, sizeof *bases);
    text_index places = {0};
    size_t count = 0;
    const cJSON *definition;
    cJSON_ArrayForEach (definition, base_cases) {
        index_put(&places, key_of(definition, job), count);
        bases[count++] = definition;
    }
    cJSON_ArrayForEach (definition, head_cases) {
        const size_t at = index_take(&places, key_of(definition, job));
        add_pair(tx, job, at == INDEX_NONE ? NULL : bases[at], definition, 1);
        if (at != INDEX_NONE)
            bases[at] = NULL;
    }
    for (size_t i = 0; i < count; i++)
        add_pair(tx, job, bases[i], NULL, 1);
    index_free(&places);
    free((void *)bases);
}
