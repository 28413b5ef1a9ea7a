#include "service/import_load.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "service/service.h"
#include "store/imports/imports.h"
#include "store/results/results.h"
#include "util/iso_time.h"
#include "util/strmap.h"

enum { MAX_INDEX_BYTES = 16 << 20, MAX_RUNS = 500000 };

typedef struct {
    batch *work;
    const load_request *request;
    hex_text digest;
    int64_t now_ms, counted_result;
    int64_t added, known, runs;
    bool uncounted;
    char other_branch[128];
    /* Only shortcuts: the store can answer for either once it has been cleared. */
    strmap series_ids, run_ids;
    text_buffer key;
    cJSON *warnings;
} loader;

static void add_to_key(loader *load, const char *text)
{
    text_append(&load->key, text ? text : "", text ? strlen(text) : 0);
    text_append(&load->key, "\n", 1);
}

static void start_key(loader *load, const cJSON *result, const char *const *fields)
{
    load->key.length = 0;
    for (; *fields; fields++)
        add_to_key(load, json_string(result, *fields));
}

static int64_t *remembered(strmap *index, const char *key)
{
    if (index->bytes > MAX_INDEX_BYTES)
        strmap_free(index);
    return strmap_at(index, key);
}

static cJSON *identity_of(const loader *load, const cJSON *result)
{
    const cJSON *names = json_get(result, "identity");
    if (json_string(names, "operator") && json_string(names, "impl"))
        return catalog_identity(NULL, json_string(names, "operator"), json_string(names, "impl"),
                                json_object_at((cJSON *)names, "params"));
    const bool builtin = text_equal(json_string(result, "project"), BUILTIN_PROJECT);
    return catalog_identity(builtin ? load->request->builtin : NULL,
                            json_string(result, "operator"), json_string(result, "impl"),
                            json_get(result, "params"));
}

static int64_t series_of(loader *load, store_tx *tx, const cJSON *result)
{
    static const char *const fields[] = {"operator", "impl", "project", "device", "timing",
                                         "metric",   "unit", "better",  NULL};
    start_key(load, result, fields);
    char *params = json_print(json_get(result, "params"));
    add_to_key(load, params);
    free(params);
    int64_t *id = remembered(&load->series_ids, load->key.data);
    if (!*id) {
        cJSON *identity = identity_of(load, result);
        *id = store_import_series(tx, identity, result);
        cJSON_Delete(identity);
    }
    return *id;
}

static int64_t time_of(const cJSON *result, const char *key, int64_t fallback_ms)
{
    if (json_string(result, key))
        iso_time_parse(json_string(result, key), &fallback_ms, &(kb_error){0});
    return fallback_ms;
}

static store_new_run describe_run(const loader *load, const cJSON *result)
{
    const cJSON *details = json_get(result, "run_details");
    const bool is_base = text_equal(json_string(result, "side"), "base");
    const char *commit = json_string(result, "commit"), *purpose = json_string(result, "purpose");
    return (store_new_run){.purpose = run_purpose_parse(purpose),
                           .project = json_string(result, "project"),
                           .source = "import",
                           .uuid = json_string(result, "run_uuid"),
                           .branch = json_string(result, "branch"),
                           .time_ms = time_of(result, "time", load->now_ms),
                           .suite = json_string(details, "suite"),
                           .filter = json_string(details, "filter"),
                           .requested_by = load->request->requested_by,
                           .commit = is_base ? NULL : commit,
                           .subject = json_string(details, "subject"),
                           .author = json_string(details, "author"),
                           .base_commit = is_base ? commit : json_string(details, "base"),
                           .commit_time_ms = is_base ? 0 : time_of(result, "commit_time", 0),
                           .commit_depth = json_integer(details, "commit_depth", 0),
                           .finished = true,
                           .hidden = true};
}

/* The same file gives the same UUIDs, so what is left of a half-deleted import is recognised. */
static char *derive_uuid(const loader *load, const store_new_run *run, const cJSON *result)
{
    const char *commit = json_get(result, "side") ? NULL : run->commit;
    const char *time = json_string(result, "time");
    char *seed = text_format("%s\n%s\n%s\n%s\n%s\n%s", load->digest.text, run->project,
                             run_purpose_names[run->purpose], run->branch ? run->branch : "",
                             commit ? commit : "", time ? time : "");
    const hex_text digest = digest_text(seed);
    const char *hex = digest.text;
    free(seed);
    return text_format("%.8s-%.4s-8%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

static int64_t add_run(loader *load, store_tx *tx, const store_new_run *run, const cJSON *result)
{
    if (++load->runs > MAX_RUNS)
        store_fail(tx, ERROR_TOO_LARGE, "one import may have up to %d runs", MAX_RUNS);
    const int64_t id = store_run_add(tx, run);
    const cJSON *details = json_get(result, "run_details");
    if (json_string(details, "state"))
        store_import_end_run(tx, id, json_string(details, "state"),
                             json_string(details, "message"));
    if (run->branch && run->purpose == PURPOSE_HISTORY && !load->other_branch[0] &&
        !store_import_find_run(tx, run).on_default_branch)
        text_copy(load->other_branch, sizeof load->other_branch, run->branch);
    return id;
}

/* A run that is shown already cannot grow unseen, so what it lacks goes to one that continues it.
 */
static int64_t continue_run(loader *load, store_tx *tx, store_new_run run, const cJSON *result)
{
    char *uuid = text_format("%s" CONTINUED_RUN_MARK "%" PRIx64, run.uuid, load->now_ms);
    run.uuid = uuid;
    const int64_t id = store_import_find_run(tx, &run).id;
    const int64_t continued = id ? id : add_run(load, tx, &run, result);
    free(uuid);
    return continued;
}

/* 0 where the store has this result already. */
static int64_t run_of(loader *load, store_tx *tx, int64_t series, const cJSON *result)
{
    static const char *const fields[] = {"run_uuid", "time",    "commit", "commit_time", "project",
                                         "branch",   "purpose", "side",   NULL};
    start_key(load, result, fields);
    int64_t *id = remembered(&load->run_ids, load->key.data);
    if (*id)
        return *id;
    store_new_run run = describe_run(load, result);
    char *derived = run.uuid ? NULL : derive_uuid(load, &run, result);
    run.uuid = derived ? derived : run.uuid;
    const store_import_run found = store_import_find_run(tx, &run);
    int64_t target = 0;
    if (!found.visible)
        target = *id = found.id ? found.id : add_run(load, tx, &run, result);
    else if (!store_import_has_result(tx, run.uuid, series, result))
        target = continue_run(load, tx, run, result);
    free(derived);
    return target;
}

static void count_results(loader *load)
{
    if (load->uncounted)
        store_import_count(load->work->tx, load->counted_result);
    load->uncounted = false;
}

static bool add_result(void *context, cJSON *result, kb_error *err)
{
    loader *load = context;
    store_tx *tx = batch_tx(load->work);
    if (!load->uncounted)
        load->counted_result = store_result_last_id(tx);
    load->uncounted = true;
    const int64_t series = series_of(load, tx, result);
    const store_result_origin origin = {.run = run_of(load, tx, series, result),
                                        .side = json_string(result, "side"),
                                        .attempt = (int)json_integer(result, "attempt", 0)};
    cJSON_DeleteItemFromObjectCaseSensitive(result, "run_details");
    if (origin.run)
        store_result_insert(tx, &origin, series, result);
    load->added += origin.run != 0;
    load->known += origin.run == 0;
    if (!batch_is_due(load->work))
        return true;
    count_results(load);
    spool_shed(load->request->file);
    return batch_end(load->work, err);
}

static hex_text digest_of(const hex_text *body, const import_defaults *given, const char *name)
{
    const char *const parts[] = {body->text,
                                 given->project,
                                 given->operator,
                                 given->commit,
                                 given->branch,
                                 given->device,
                                 given->time,
                                 given->unit,
                                 given->better,
                                 given->params,
                                 given->format,
                                 name};
    text_buffer all = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        text_appendf(&all, "%zu:%s", parts[i] ? strlen(parts[i]) : 0, parts[i] ? parts[i] : "");
    const hex_text digest = digest_text(all.data);
    free(all.data);
    return digest;
}

/* M and m may be two params, and Triton and triton two impls, so they are not merged. */
static void warn_of_letter_case(loader *load)
{
    char *new_name, *old_name;
    const int64_t count = store_import_case_twins(batch_tx(load->work), &new_name, &old_name);
    if (!count)
        return;
    char *warning = text_format(
        "letter case alone sets %" PRId64 " new series apart from earlier ones, such as `%s` from "
        "`%s`; if they are the same, delete this import and send it with the earlier spelling",
        count, new_name, old_name);
    json_append_string(load->warnings, warning);
    free(warning);
    free(new_name);
    free(old_name);
}

static void add_warnings(loader *load)
{
    warn_of_letter_case(load);
    char *known = text_format("%" PRId64 " of the results are here already, in the same runs, and "
                              "were not added again",
                              load->known);
    char *branch = text_format("\"%s\" is not the project's default branch, so its results raise "
                               "no alerts and stay out of the overview",
                               load->other_branch);
    if (load->known)
        json_append_string(load->warnings, known);
    if (load->other_branch[0])
        json_append_string(load->warnings, branch);
    free(known);
    free(branch);
}

static bool write_hidden(loader *load, import_findings *found, kb_error *err)
{
    batch *work = load->work;
    const spool *file = load->request->file;
    store_import_cursor cursor = {.first_result = store_result_last_id(batch_tx(work))};
    /* The writer is not held while a large file is searched for its first result. */
    if (!batch_end(work, err) ||
        !import_examine(file->bytes, file->length, &load->request->defaults, add_result, load,
                        load->warnings, found, err))
        return false;
    count_results(load);
    while (store_import_make_points(batch_tx(work), &cursor)) {
        if (batch_is_due(work) && !batch_end(work, err))
            return false;
    }
    return store_ok(work->tx) || batch_end(work, err);
}

int64_t load_file(batch *work, const load_request *request, bool *is_repeat, kb_error *err)
{
    const import_defaults *given = &request->defaults;
    const hex_text body = spool_digest(request->file);
    /* Under another name a file is still the same one, unless its name is all that tells. */
    const hex_text named = digest_of(&body, given, given->name ? given->name : "/");
    const hex_text unnamed = digest_of(&body, given, NULL);
    int64_t id = store_import_by_digest(batch_tx(work), unnamed.text);
    if (!id)
        id = store_import_by_digest(batch_tx(work), named.text);
    *is_repeat = id != 0;
    if (id)
        return id;

    loader load = {.work = work,
                   .request = request,
                   .digest = named,
                   .now_ms = clock_epoch_ms(),
                   .warnings = cJSON_CreateArray()};
    import_findings found;
    if (write_hidden(&load, &found, err)) {
        add_warnings(&load);
        /* What was left to an earlier import may be deleted with it, and then be sent again. */
        const char *digest = load.known ? NULL : found.used_name ? named.text : unnamed.text;
        *is_repeat = load.added == 0;
        const store_new_import import = {
            digest, found.format, given->name, request->requested_by, load.added, load.warnings};
        id = store_import_show(batch_tx(work), &import);
    } else if (work->tx) {
        store_fail(work->tx, ERROR_INVALID, "rolled back");
        batch_end(work, &(kb_error){0});
    }
    strmap_free(&load.series_ids);
    strmap_free(&load.run_ids);
    free(load.key.data);
    cJSON_Delete(load.warnings);
    return id;
}
