/* One whole run, as `--upload` sends it: a line {"upload": RUN}, and then its results in the native
 * form. Each has `in_job`, which says where the run's plan had it. */
#include <inttypes.h>

#include "import/reader.h"
#include "model/run_record.h"

static bool is_json(const cJSON *first)
{
    return json_get(json_get(first, "upload"), "uuid") != NULL;
}

static bool read_run(import_job *job, const cJSON *value, kb_error *err)
{
    if (job->kept->child)
        return error_set(err, ERROR_INVALID, "a second run starts here; send each file by itself");
    cJSON *run = json_append(job->kept, json_copy(json_get(value, "upload")));
    if (!run_record_check(run, err))
        return error_prefix(err, "upload");
    job->has_run = job->defaults->visit_run != NULL;
    return !job->has_run || job->defaults->visit_run(job->context, run, err);
}

static bool take_result(const cJSON *run, cJSON *result, kb_error *err)
{
    const cJSON *in_job = json_get(result, "in_job");
    if (!run || !in_job)
        return error_set(err, ERROR_INVALID, "this is neither an uploaded run nor a result of one");
    json_copy_fields(result, run, STRV("project", "purpose"));
    /* The run's `commit`, `branch` and `time` are what is stored. Copying them here makes the
     * import's own options of those names count as unused. */
    for (const char *const *key = STRV("commit", "branch", "time"); *key; key++) {
        if (!json_get(result, *key))
            json_copy_fields(result, run, STRV(*key));
    }
    return job_place_check(in_job, err) || error_prefix(err, "in_job");
}

static void read_json(import_job *job, cJSON *value)
{
    kb_error err = {0};
    if (!(is_json(value) ? read_run(job, value, &err) : take_result(job->kept->child, value, &err)))
        job->error = err;
    else if (!is_json(value))
        import_visit(job, value);
}

/* A file that was cut at the end of a line would show a verdict without its evidence. */
static void finish(import_job *job)
{
    const int64_t count = json_integer(job->kept->child, "results", 0);
    if (count != (int64_t)job->emitted)
        import_fail(job, ERROR_INVALID, "the run has %" PRId64 " results, but the file holds %zu",
                    count, job->emitted);
}

const import_format upload_format = {
    .id = "upload",
    .is_json = is_json,
    .read_json = read_json,
    .finish = finish,
    .is_native = true,
};
