/* Gates the entries of a repository's merge queues. GitHub makes a branch for each, and merges it
 * once its commit has the statuses that are required. */
#include <stdlib.h>
#include <string.h>

#include "notify/github.h"
#include "notify/github_api.h"
#include "util/log.h"
#include "util/strv.h"

#define HEADS "refs/heads/"
#define QUEUE_FOLDER "gh-readonly-queue"
#define QUEUE_PREFIX QUEUE_FOLDER "/"

static const cJSON *find_ref(const cJSON *refs, const char *member, const char *value)
{
    const cJSON *ref;
    cJSON_ArrayForEach (ref, refs)
        if (text_equal(json_string(ref, member), value))
            return ref;
    return NULL;
}

/* A branch is called gh-readonly-queue/TARGET/pr-NUMBER-PARENT. An entry's commit includes the
 * entries ahead of it. To gate only its own change, its base is PARENT if that is an entry too. */
static bool read_entry(const cJSON *ref, const cJSON *refs, store_pull *entry)
{
    const char *name = json_string(ref, "ref"), *head = json_string(ref, "object.sha");
    if (!name || !text_starts_with(name, HEADS QUEUE_PREFIX) || !github_is_full_hash(head) ||
        strlen(name) >= sizeof entry->queue_branch)
        return false;
    const char *target = name + strlen(HEADS QUEUE_PREFIX), *last = strrchr(target, '/');
    char *parent = NULL;
    *entry = (store_pull){0};
    if (last && text_starts_with(last, "/pr-"))
        entry->number = strtoll(last + strlen("/pr-"), &parent, 10);
    if (entry->number <= 0 || *parent++ != '-')
        return false;
    text_copy(entry->queue_branch, sizeof entry->queue_branch, name + strlen(HEADS));
    text_copy(entry->head, sizeof entry->head, head);
    if (find_ref(refs, "object.sha", parent))
        text_copy(entry->base, sizeof entry->base, parent);
    else
        text_copy(entry->base, (size_t)(last - target) + 1, target);
    return true;
}

static bool follow_entry(destination *to, store_pull *entry, kb_error *err)
{
    store_tx *tx = store_read(to->svc->db);
    const store_pull known =
        store_pull_get(tx, to->project->name, entry->number, entry->queue_branch);
    if (!store_end(tx, err))
        return false;
    entry->run = known.run;
    return (known.handled && text_equal(known.head, entry->head)) ||
           github_start_gate(to, entry, NULL, err);
}

typedef struct {
    const cJSON *refs, *pulls;
} listings;

/* If our status is not required, an entry can be merged before its verdict. Its run is then not
 * cancelled, since that would leave an error status on the target branch's commit. */
static bool is_queued_or_merged(const void *context, const store_pull *entry)
{
    const listings *listed = context;
    char *name = text_format(HEADS "%s", entry->queue_branch);
    const bool wanted = !entry->queue_branch[0] || find_ref(listed->refs, "ref", name) ||
                        !github_find_pull(listed->pulls, entry->number);
    free(name);
    return wanted;
}

/* Listing branches needs an extra permission. Pull requests still work without it. */
static bool go_without(destination *to, const send_error *failure)
{
    if (failure->error.kind == ERROR_UNAVAILABLE)
        return false;
    if (!to->lacks_merge_queues)
        log_warning("%s: merge queues get no status unless the token may read the repository's "
                    "contents: %s",
                    to->name, failure->error.message);
    to->lacks_merge_queues = true;
    return true;
}

bool github_look_at_merge_queues(destination *to, const cJSON *pulls, send_error *failure)
{
    github_reply refs;
    if (!github_list(to, text_dup("git/matching-refs/heads/" QUEUE_FOLDER),
                     STRV("ref", "object.sha"), &refs, failure))
        return go_without(to, failure);
    bool ok = github_cancel_unwanted(to, is_queued_or_merged, &(listings){refs.body, pulls},
                                     "its removal from the merge queue", &failure->error);
    for (const cJSON *ref = refs.body->child; ok && ref; ref = ref->next) {
        store_pull entry;
        ok = !read_entry(ref, refs.body, &entry) || follow_entry(to, &entry, &failure->error);
    }
    cJSON_Delete(refs.body);
    return ok;
}
