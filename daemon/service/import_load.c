#include "service/import_load.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/result.h"
#include "model/run_record.h"
#include "service/service.h"
#include "store/imports/imports.h"
#include "store/imports/uploads.h"
#include "store/results/results.h"
#include "store/results/series.h"
#include "store/runs/pairs.h"
#include "util/iso_time.h"
#include "util/strmap.h"
#include "util/strv.h"

enum { MAX_INDEX_BYTES = 16 << 20, MAX_RUNS = 500000 };

typedef struct {
    batch *work;
    const load_request *request;
    hex_text digest;
    int64_t now_ms, counted_result;
    int64_t added, known, runs;
    bool uncounted;
    char other_branch[128];
    /* Caches, which may be cleared at any time: the store has the same answers. */
    strmap series_ids, run_ids;
    cJSON *warnings;
    bool is_upload;
    store_upload upload; /* its run is 0 where the store has that already */
    bool upload_is_gate;
    gate_outcome verdict;
    cJSON *new_labels; /* the upload's results whose series are shown under other names */
} loader;

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static int64_t *remembered(strmap *index, const char *key)
{
    if (index->bytes > MAX_INDEX_BYTES)
        strmap_free(index);
    return strmap_at(index, key);
}

static cJSON *identity_of(const loader *load, const bench_result *result)
{
    const series_key *shown = &result->key,
                     first = series_key_read(json_get(result->detail, "identity"));
    if (first.operator_name && first.impl)
        return catalog_identity(NULL, first.operator_name, first.impl,
                                cJSON_IsObject(first.params) ? first.params : NULL);
    const bool builtin = text_equal(shown->project, BUILTIN_PROJECT);
    return catalog_identity(builtin ? load->request->builtin : NULL, shown->operator_name,
                            shown->impl, shown->params);
}

static int64_t series_of(loader *load, store_tx *tx, const bench_result *result)
{
    /* A cache needs no sorted params, and sorting them would slow a large import. */
    char *names = series_key_text(&result->key, ~(unsigned)KEY_PARAMS);
    char *params = json_print(result->key.params), *key = text_format("%s%s", names, params);
    int64_t *id = remembered(&load->series_ids, key);
    free(names);
    free(params);
    free(key);
    if (!*id) {
        cJSON *identity = identity_of(load, result);
        *id = store_import_series(tx, identity, result->detail);
        cJSON_Delete(identity);
    }
    return *id;
}

static int64_t time_or(const char *text, int64_t fallback_ms)
{
    if (text)
        iso_time_parse(text, &fallback_ms, &(kb_error){0});
    return fallback_ms;
}

static store_new_run describe_run(const loader *load, const char *project, const result_run *run,
                                  const run_record *details)
{
    const bool is_base = run->side == SIDE_BASE;
    return (store_new_run){.purpose = run->purpose,
                           .project = project,
                           .source = "import",
                           .uuid = run->uuid,
                           .branch = run->branch,
                           .time_ms = time_or(run->time, load->now_ms),
                           .suite = details->suite,
                           .filter = details->filter,
                           .requested_by = load->request->requested_by,
                           .commit = is_base ? NULL : run->commit,
                           .subject = details->subject,
                           .author = details->author,
                           .base_commit = is_base ? run->commit : details->base,
                           .commit_time_ms = is_base ? 0 : time_or(run->commit_time, 0),
                           .commit_depth = details->commit_depth,
                           .finished = true,
                           .hidden = true};
}

/* The same file gives the same UUIDs, so the runs left from a half-deleted import are recognised.
 */
static char *derive_uuid(const loader *load, const char *project, const result_run *run)
{
    char *seed =
        text_format("%s\n%s\n%s\n%s\n%s\n%s", load->digest.text, project,
                    run_purpose_names[run->purpose], or_empty(run->branch),
                    run->side == SIDE_NONE ? or_empty(run->commit) : "", or_empty(run->time));
    const hex_text digest = digest_text(seed);
    const char *hex = digest.text;
    free(seed);
    return text_format("%.8s-%.4s-8%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

static void note_branch(loader *load, store_tx *tx, const store_new_run *run)
{
    if (run->branch && run->purpose == PURPOSE_HISTORY && !load->other_branch[0] &&
        !store_import_find_run(tx, run).on_default_branch)
        text_copy(load->other_branch, sizeof load->other_branch, run->branch);
}

static int64_t add_run(loader *load, store_tx *tx, const store_new_run *run,
                       const run_record *details)
{
    if (++load->runs > MAX_RUNS)
        store_fail(tx, ERROR_TOO_LARGE, "one import may have up to %d runs", MAX_RUNS);
    const int64_t id = store_run_add(tx, run);
    if (details->state)
        store_import_end_run(tx, id, details->state, details->message);
    note_branch(load, tx, run);
    return id;
}

/* New results must stay hidden until the import ends, so they cannot join a visible run. They go
 * to a second run that continues it. */
static int64_t continue_run(loader *load, store_tx *tx, store_new_run run,
                            const run_record *details)
{
    char *uuid = text_format("%s" CONTINUED_RUN_MARK "%" PRIx64, run.uuid, load->now_ms);
    run.uuid = uuid;
    const int64_t id = store_import_find_run(tx, &run).id;
    const int64_t continued = id ? id : add_run(load, tx, &run, details);
    free(uuid);
    return continued;
}

/* Returns 0 if the store has this result already. */
static int64_t run_of(loader *load, store_tx *tx, int64_t series, const bench_result *result,
                      const result_run *its)
{
    const char *project = result->key.project;
    char *key = text_format("%s\n%s\n%s\n%s\n%s\n%s\n%d %d", or_empty(its->uuid),
                            or_empty(its->time), or_empty(its->commit), or_empty(its->commit_time),
                            project, or_empty(its->branch), its->purpose, its->side);
    int64_t *id = remembered(&load->run_ids, key);
    free(key);
    if (*id)
        return *id;
    const run_record details = run_record_read(its->details);
    store_new_run run = describe_run(load, project, its, &details);
    char *derived = run.uuid ? NULL : derive_uuid(load, project, its);
    run.uuid = derived ? derived : run.uuid;
    const store_import_run found = store_import_find_run(tx, &run);
    int64_t target = 0;
    if (!found.visible)
        target = *id = found.id ? found.id : add_run(load, tx, &run, &details);
    else if (!store_import_has_result(tx, run.uuid, series, result->detail))
        target = continue_run(load, tx, run, &details);
    free(derived);
    return target;
}

static void count_results(loader *load)
{
    if (load->uncounted)
        store_import_count(load->work->tx, load->counted_result);
    load->uncounted = false;
}

static bool add_uploaded_run(void *context, const cJSON *json, kb_error *err)
{
    loader *load = context;
    store_tx *tx = batch_tx(load->work);
    const run_record record = run_record_read(json);
    const store_new_run run = store_upload_new_run(&record, load->request->requested_by);
    load->is_upload = true;
    if (!store_import_find_run(tx, &run).id) {
        load->upload = store_upload_begin(tx, &run, &record);
        load->upload_is_gate = run.purpose == PURPOSE_GATE;
        note_branch(load, tx, &run);
    }
    return store_ok(tx) || batch_end(load->work, err);
}

static void note_label(loader *load, store_tx *tx, int64_t series, const cJSON *result)
{
    if (load->upload_is_gate || store_series_has_label(tx, series, result))
        return;
    cJSON *label = json_append(load->new_labels, cJSON_CreateObject());
    json_copy_fields(label, result,
                     STRV("project", "operator", "impl", "params", "device", "timing", "metric"));
    json_set_integer(label, "series", series);
}

/* Only now, since a file that is refused must change nothing. */
static void finish_upload(const loader *load, store_tx *tx)
{
    if (load->upload_is_gate)
        store_pair_set_gate(tx, load->upload.run, load->verdict);
    for (const cJSON *label = load->new_labels->child; label; label = label->next)
        store_series_relabel(tx, json_integer(label, "series", 0), load->upload.run,
                             json_string(label, "project"), label);
}

/* False if the store has this result already. */
static bool store_result(loader *load, store_tx *tx, cJSON *result)
{
    if (load->is_upload && !load->upload.run)
        return false;
    const bench_result read = result_read(result);
    const int64_t series = series_of(load, tx, &read);
    if (load->is_upload) {
        note_label(load, tx, series, result);
        store_upload_add_result(tx, &load->upload, series, result);
        return true;
    }
    const result_run run = result_run_read(result);
    const store_result_origin origin = {.run = run_of(load, tx, series, &read, &run),
                                        .side = run_side_names[run.side],
                                        .attempt = run.attempt};
    cJSON_DeleteItemFromObjectCaseSensitive(result, "run_details");
    if (origin.run)
        store_result_insert(tx, &origin, series, &read);
    return origin.run != 0;
}

static bool add_result(void *context, cJSON *result, kb_error *err)
{
    loader *load = context;
    store_tx *tx = batch_tx(load->work);
    if (!load->uncounted)
        load->counted_result = store_result_last_id(tx);
    load->uncounted = true;
    const bool is_new = store_result(load, tx, result);
    load->added += is_new;
    load->known += !is_new;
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
    /* Appended only if given, so that stored digests of imports without it stay valid. */
    text_appendf(&all, "%s", or_empty(given->columns));
    const hex_text digest = digest_text(all.data);
    free(all.data);
    return digest;
}

/* M and m may be two params, and Triton and triton two impls, so they are not merged. Nor
 * are "4096" and 4096. */
static void warn_of_twins(loader *load)
{
    char *new_name, *old_name;
    const int64_t count = store_import_case_twins(batch_tx(load->work), &new_name, &old_name);
    if (!count)
        return;
    char *warning = text_format(
        "%s sets %" PRId64 " new series apart from earlier ones, such as `%s` from "
        "`%s`; if they are the same, delete this import and send it with the earlier spelling",
        strcasecmp(new_name, old_name) == 0
            ? "letter case alone"
            : "a param that is text in place of a number, or the reverse,",
        count, new_name, old_name);
    json_append_string(load->warnings, warning);
    free(warning);
    free(new_name);
    free(old_name);
}

static void add_warnings(loader *load)
{
    warn_of_twins(load);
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
    import_defaults defaults = load->request->defaults;
    defaults.visit_run = add_uploaded_run;
    /* The writer is not held while a large file is searched for its first result. */
    if (!batch_end(work, err) || !import_read(file->bytes, file->length, &defaults, add_result,
                                              load, load->warnings, found, err))
        return false;
    count_results(load);
    while (store_import_make_points(batch_tx(work), &cursor)) {
        if (batch_is_due(work) && !batch_end(work, err))
            return false;
    }
    return store_ok(work->tx) || batch_end(work, err);
}

/* A comparison can take seconds, so it does not hold the writer. */
static bool judge_upload(loader *load, kb_error *err)
{
    if (!load->upload_is_gate)
        return true;
    if (!batch_end(load->work, err))
        return false;
    store_tx *tx = store_read(load->work->db);
    load->verdict = load->request->judge(tx, load->upload.run);
    return store_end(tx, err);
}

int64_t load_file(batch *work, const load_request *request, bool *is_repeat, kb_error *err)
{
    const import_defaults *given = &request->defaults;
    const hex_text body = spool_digest(request->file);
    /* A renamed file counts as the same import, unless its results depend on its name. */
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
                   .warnings = cJSON_CreateArray(),
                   .new_labels = cJSON_CreateArray()};
    import_findings found;
    if (write_hidden(&load, &found, err) && judge_upload(&load, err)) {
        add_warnings(&load);
        /* Results that an earlier import holds may be deleted with that import. With no digest
         * stored, this file can then be sent again. */
        const bool is_partly_known = load.known || (load.is_upload && !load.upload.run);
        const char *digest = is_partly_known ? NULL : found.used_name ? named.text : unnamed.text;
        *is_repeat = load.added == 0 && !load.upload.run;
        const store_new_import import = {
            digest, found.format, given->name, request->requested_by, load.added, load.warnings};
        id = store_import_show(batch_tx(work), &import);
        finish_upload(&load, work->tx);
    } else if (work->tx) {
        store_fail(work->tx, ERROR_INVALID, "rolled back");
        batch_end(work, &(kb_error){0});
    }
    store_upload_free(&load.upload);
    strmap_free(&load.series_ids);
    strmap_free(&load.run_ids);
    cJSON_Delete(load.warnings);
    cJSON_Delete(load.new_labels);
    return id;
}
