#include "config/remote_device.h"

#include <string.h>

#include "base/text.h"
#include "util/quantity.h"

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

/* Refuses the options that we set, and those that redirect srun's streams or move the job. */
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
            return jsonc_error(doc, node, err, "--%s cannot be set in \"options\"", *reserved);
    }
    return true;
}

static bool read_slurm(config_slurm *pool, const jsonc *doc, const cJSON *slurm,
                       const cJSON *device, kb_error *err)
{
    const cJSON *option;
    if (!jsonc_check_object(doc, slurm, slurm_fields, err) || !check_texts(doc, slurm, err))
        return false;
    if (!json_get(device, "model"))
        return jsonc_error(
            doc, slurm, err,
            "a pool needs a \"model\" beside its \"id\": the product name of its GPUs");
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
    pool->jobs = (int)jobs;
    pool->partition = json_string(slurm, "partition");
    pool->gres = json_string(slurm, "gres");
    const cJSON *limit = json_get(slurm, "time_limit");
    if (limit && !quantity_parse_duration(limit->valuestring, &pool->time_limit_ms, err))
        return jsonc_locate(doc, limit, err);
    if (limit && (pool->time_limit_ms <= 0 || pool->time_limit_ms % MINUTE_MS != 0))
        return jsonc_error(doc, limit, err, "must be whole minutes, and at least one");
    cJSON_ArrayForEach (option, json_get(slurm, "options")) {
        if (!check_srun_option(doc, option, err))
            return false;
        strv_add(&pool->options, option->valuestring);
    }
    return true;
}

static bool read_ssh(config_ssh *ssh, const jsonc *doc, const cJSON *remote, kb_error *err)
{
    if (!jsonc_check_object(doc, remote, remote_fields, err) || !check_texts(doc, remote, err))
        return false;
    const cJSON *launcher = json_get(remote, "launcher");
    strv_add_json(&ssh->launcher, launcher);
    ssh->folder = json_string(remote, "folder");
    return (launcher->child && launcher->child->valuestring[0]) ||
           jsonc_error(doc, launcher, err, "needs a command, such as [\"ssh\", \"HOST\"]");
}

bool config_remote_device_read(config_remote_device *where, const jsonc *doc, const cJSON *device,
                               kb_error *err)
{
    const cJSON *slurm = json_get(device, "slurm"), *remote = json_get(device, "remote");
    *where = (config_remote_device){.kbenchd = json_string(slurm ? slurm : remote, "kbenchd")};
    if (slurm && remote)
        return jsonc_error(doc, remote, err, "does not go with \"slurm\"");
    if (slurm) {
        where->transport = TRANSPORT_SLURM;
        return read_slurm(&where->slurm, doc, slurm, device, err);
    }
    if (remote) {
        where->transport = TRANSPORT_SSH;
        return read_ssh(&where->ssh, doc, remote, err);
    }
    return true;
}

void config_remote_device_free(config_remote_device *where)
{
    strv_free(&where->slurm.options);
    strv_free(&where->ssh.launcher);
}
