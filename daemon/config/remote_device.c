#include "config/remote_device.h"

#include <string.h>

#include "base/text.h"
#include "util/quantity.h"
#include "util/strv.h"

enum { MAX_POOL_JOBS = 64, MINUTE_MS = 60000 };

static const jsonc_field slurm_fields[] = {
    {"partition", JSONC_STRING, false},
    {"gres", JSONC_STRING, false},
    {"jobs", JSONC_INTEGER, false},
    {"time_limit", JSONC_STRING, false},
    {"options", JSONC_STRINGS, false},
    {"kbenchd", JSONC_STRING, false},
    {0},
};

static const jsonc_field remote_fields[] = {
    {"launcher", JSONC_STRINGS, true},
    {"kbenchd", JSONC_STRING, false},
    {"folder", JSONC_STRING, false},
    {0},
};

static bool check_texts(const jsonc *doc, const cJSON *object, kb_error *err)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        if (cJSON_IsString(member) && !member->valuestring[0])
            return jsonc_error(doc, member, err, "is empty; leave it out for the default");
        if (cJSON_IsString(member) && member->valuestring[0] == '~')
            return jsonc_error(doc, member, err, "no shell expands \"~\" here; leave it out");
    }
    return true;
}

/* Those that we set, and those that would take srun's streams or the job out of our reach. */
static bool check_srun_option(const jsonc *doc, const cJSON *node, kb_error *err)
{
    const char *const *reserved =
        STRV("job-name", "jobid", "nodes", "ntasks", "chdir", "partition", "gres", "time",
             "clusters", "input", "output", "error", "label", "pty", "unbuffered", "test-only");
    const char *word = node->valuestring;
    if (!text_starts_with(word, "--") || !word[2])
        return jsonc_error(doc, node, err, "must be one long option, such as --account=lab");
    const size_t length = strcspn(word + 2, "=");
    for (; *reserved; reserved++) {
        if (strlen(*reserved) == length && strncmp(word + 2, *reserved, length) == 0)
            return jsonc_error(doc, node, err, "--%s is not for \"options\" to set", *reserved);
    }
    return true;
}

static bool read_slurm(config_remote_device *where, const jsonc *doc, const cJSON *device,
                       kb_error *err)
{
    const cJSON *slurm = where->slurm, *option;
    if (!jsonc_check_object(doc, slurm, slurm_fields, err) || !check_texts(doc, slurm, err))
        return false;
    if (!json_get(device, "model"))
        return jsonc_error(doc, slurm, err,
                           "a pool needs a \"model\" beside its \"id\": the product name of "
                           "what it hands out");
    if (text_equal(json_string(device, "kind"), "cuda") && !json_get(slurm, "gres"))
        return jsonc_error(doc, slurm, err, "a pool of GPUs needs \"gres\", such as \"gpu:1\"");
    for (const char *const *key = STRV("uuid", "resident_processes"); *key; key++) {
        if (json_get(device, *key))
            return jsonc_error(doc, json_get(device, *key), err,
                               "does not apply to a pool, whose GPUs Slurm hands out");
    }
    const int64_t jobs = json_integer(slurm, "jobs", 1);
    if (jobs < 1 || jobs > MAX_POOL_JOBS)
        return jsonc_error(doc, json_get(slurm, "jobs"), err, "must be from 1 to %d",
                           MAX_POOL_JOBS);
    where->jobs = (int)jobs;
    const cJSON *limit = json_get(slurm, "time_limit");
    if (limit && !quantity_parse_duration(limit->valuestring, &where->time_limit_ms, err))
        return jsonc_locate(doc, limit, err);
    if (limit && (where->time_limit_ms <= 0 || where->time_limit_ms % MINUTE_MS != 0))
        return jsonc_error(doc, limit, err, "must be whole minutes, and at least one");
    cJSON_ArrayForEach (option, json_get(slurm, "options")) {
        if (!check_srun_option(doc, option, err))
            return false;
    }
    return true;
}

static bool read_remote(const cJSON *remote, const jsonc *doc, kb_error *err)
{
    if (!jsonc_check_object(doc, remote, remote_fields, err) || !check_texts(doc, remote, err))
        return false;
    const cJSON *launcher = json_get(remote, "launcher");
    return (launcher->child && launcher->child->valuestring[0]) ||
           jsonc_error(doc, launcher, err, "needs a command, such as [\"ssh\", \"box\"]");
}

bool config_remote_device_read(config_remote_device *where, const jsonc *doc, const cJSON *device,
                               kb_error *err)
{
    *where = (config_remote_device){.slurm = json_get(device, "slurm"),
                                    .remote = json_get(device, "remote")};
    where->kbenchd = json_string(where->slurm ? where->slurm : where->remote, "kbenchd");
    if (where->slurm && where->remote)
        return jsonc_error(doc, where->remote, err, "does not go with \"slurm\"");
    if (where->slurm)
        return read_slurm(where, doc, device, err);
    return !where->remote || read_remote(where->remote, doc, err);
}
