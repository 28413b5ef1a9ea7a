/* pytest-benchmark's JSON. Its statistics are seconds for one call. */
#include <stdlib.h>
#include <string.h>

#include "import/reader.h"
#include "model/result.h"

static bool is_json(const cJSON *first)
{
    const cJSON *benchmarks = json_get(first, "benchmarks");
    return cJSON_IsArray(benchmarks) &&
           (json_get(first, "machine_info") || json_get(benchmarks->child, "stats"));
}

/* A param that is a Python object is saved as its repr, whose address differs in every run. The
 * test's id stands in for it. */
static void add_params(cJSON *result, const cJSON *params, const char *id)
{
    bool whole = cJSON_IsObject(params) && params->child;
    for (const cJSON *param = whole ? params->child : NULL; param; param = param->next) {
        char *text = json_print(param);
        if (strstr(text, "UNSERIALIZABLE[") || strstr(text, " at 0x") || strlen(text) > 500)
            whole = false;
        else
            json_set(json_get(result, "params"), param->string, json_copy(param));
        free(text);
    }
    if (!whole)
        import_set_param(result, "test_id", id);
}

static void add_commit(cJSON *result, const cJSON *info)
{
    const char *id = json_string(info, "id"), *branch = json_string(info, "branch");
    if (!id || text_equal(id, "unversioned") || text_equal(id, "unknown"))
        return;
    import_set_text(result, "commit", id);
    import_set_text(result, "commit_time", json_string(info, "time"));
    if (branch && *branch != '(' && !text_equal(branch, "HEAD")) /* "(detached head)" */
        import_set_text(result, "branch", branch);
    if (json_bool(info, "dirty", false))
        result_add_flag(result, "dirty", "the working tree differed from the commit");
}

static cJSON *result_of(const cJSON *root, const cJSON *benchmark)
{
    const char *name =
        json_string(benchmark, json_string(benchmark, "fullname") ? "fullname" : "name");
    char *test = text_dup(name ? name : ""), *id = NULL;
    const char *function = strstr(test, "::");
    if (text_ends_with(test, "]") && (id = strchr(function ? function : test, '['))) {
        test[strlen(test) - 1] = '\0';
        *id++ = '\0';
    }
    cJSON *result = import_result(test, NULL);
    add_params(result, json_get(benchmark, "params"), id);
    free(test);
    add_commit(result, json_get(root, "commit_info"));
    import_set_text(result, "name", name);
    import_set_text(result, "time", json_string(root, "datetime"));
    import_set_text(result, "label", json_string(benchmark, "group"));
    const cJSON *stats = json_get(benchmark, "stats"), *extra = json_get(benchmark, "extra_info");
    if (extra && extra->child)
        json_set(result, "extra_info", json_copy(extra));
    import_read_figure(result, NULL, json_get(stats, "median"), "s");
    json_set_number(result, "samples", import_number(json_get(stats, "rounds")));
    return result;
}

static void read_json(import_job *job, cJSON *root)
{
    const cJSON *benchmarks = json_get(root, "benchmarks"), *benchmark;
    if (!cJSON_IsArray(benchmarks))
        import_fail(job, ERROR_INVALID, "benchmarks: must be a list");
    cJSON_ArrayForEach (benchmark, benchmarks)
        import_emit(job, result_of(root, benchmark));
}

const import_format pytest_benchmark_format = {
    .id = "pytest-benchmark", .is_json = is_json, .read_json = read_json};
