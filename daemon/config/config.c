#include "config/config.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "config/integrations.h"
#include "config/request_fields.h"
#include "util/cron.h"
#include "util/names.h"
#include "util/quantity.h"

enum { MAX_DEVICES = 256, MAX_SCHEDULES = 1024, LAST_PORT = 65535 };
enum { DEFAULT_BUSY_WAIT_MS = 60 * 60 * 1000, MAX_RESIDENT_PROCESSES = 1000 };

static const jsonc_field config_fields[] = {
    {"listen", JSONC_STRING, false},
    {"reads", JSONC_STRING, false},
    {"devices", JSONC_ARRAY, false},
    {"busy_wait", JSONC_STRING, false},
    {"schedules", JSONC_ARRAY, false},
    {"public_url", JSONC_STRING, false},
    {"notifications", JSONC_ARRAY, false},
    {"projects", JSONC_ARRAY, false},
    {"device_aliases", JSONC_OBJECT, false},
    {"keep_logs", JSONC_STRING, false},
    {"keep_distributions", JSONC_STRING, false},
    {"keep_code", JSONC_STRING, false},
    {0},
};

static const jsonc_field device_fields[] = {
    {"id", JSONC_STRING, true},
    {"kind", JSONC_STRING, true},
    {"uuid", JSONC_STRING, false},
    {"model", JSONC_STRING, false},
    {"memory_limit", JSONC_STRING | JSONC_INTEGER, false},
    {"launcher", JSONC_STRINGS, false},
    {"allowed_hours", JSONC_STRING | JSONC_STRINGS, false},
    {"resident_processes", JSONC_INTEGER, false},
    {"slurm", JSONC_OBJECT, false},
    {"remote", JSONC_OBJECT, false},
    {0},
};

static const jsonc_field schedule_fields[] = {
    {"cron", JSONC_STRING, true},
    {"time_zone", JSONC_STRING, false},
    REQUEST_FIELDS,
    {0},
};

bool config_parse_listen(const char *text, listen_address *address, kb_error *err)
{
    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : "";
    size_t length = colon ? (size_t)(colon - text) : 0;
    const bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    const char *host = text + bracketed;
    length -= bracketed ? 2 : 0;
    if (length == 0 || length >= sizeof address->host || !*digits ||
        digits[strspn(digits, "0123456789")] ||
        strcspn(host, bracketed ? " /[]" : " /[]:") < length)
        return error_set(
            err, ERROR_INVALID,
            "\"%.80s\" is not HOST:PORT, such as " CONFIG_DEFAULT_LISTEN " or [::1]:8470", text);
    const long port = strtol(digits, NULL, 10);
    if (port > LAST_PORT)
        return error_set(err, ERROR_INVALID, "the port must be from 0 to %d, got %.20s", LAST_PORT,
                         digits);
    text_copy(address->host, length + 1, host);
    address->port = (int)port;
    return true;
}

static bool check_length(const jsonc *doc, const cJSON *node, size_t most, kb_error *err)
{
    return !node || (node->valuestring[0] && strlen(node->valuestring) <= most) ||
           jsonc_error(doc, node, err, "must be 1 to %zu bytes long", most);
}

static bool check_device(const jsonc *doc, const cJSON *node, kb_error *err)
{
    static const char *const kinds[] = {"cuda", "host", NULL};
    if (!jsonc_check_object(doc, node, device_fields, err) ||
        !jsonc_check_choice(doc, json_get(node, "kind"), "kind", kinds, err))
        return false;
    const cJSON *id = json_get(node, "id"), *uuid = json_get(node, "uuid");
    if (!name_check(id->valuestring, err))
        return jsonc_locate(doc, id, err);
    if (text_equal(id->valuestring, "all"))
        return jsonc_error(doc, id, err, "\"all\" means every device, so it cannot be an id");
    if (uuid && text_equal(json_string(node, "kind"), "host"))
        return jsonc_error(doc, uuid, err, "only a cuda device has a UUID");
    if (uuid && !text_starts_with(uuid->valuestring, "GPU-") &&
        !text_starts_with(uuid->valuestring, "MIG-"))
        return jsonc_error(doc, uuid, err, "a UUID starts with GPU-; `kbenchd doctor` lists them");
    const cJSON *launcher = json_get(node, "launcher");
    return check_length(doc, uuid, 95, err) &&
           check_length(doc, json_get(node, "model"), 127, err) &&
           check_length(doc, launcher ? launcher->child : NULL, 4095, err);
}

static bool read_sharing(const jsonc *doc, config_device *dev, kb_error *err)
{
    const cJSON *hours = json_get(dev->node, "allowed_hours");
    const bool is_list = cJSON_IsArray(hours);
    if (is_list && !hours->child)
        return jsonc_error(doc, hours, err, "lists no hours; leave it out to allow all");
    for (const cJSON *one = is_list ? hours->child : hours; one; one = is_list ? one->next : NULL) {
        if (!hours_add(&dev->allowed_hours, one->valuestring, err))
            return jsonc_locate(doc, one, err);
    }
    const cJSON *resident = json_get(dev->node, "resident_processes");
    if (resident && !text_equal(dev->kind, "cuda"))
        return jsonc_error(doc, resident, err, "applies only to a cuda device");
    if (resident && (resident->valueint < 0 || resident->valueint > MAX_RESIDENT_PROCESSES))
        return jsonc_error(doc, resident, err, "must be from 0 to %d", MAX_RESIDENT_PROCESSES);
    dev->resident_processes = resident ? resident->valueint : 0;
    return true;
}

static bool read_device(config *cfg, const cJSON *node, kb_error *err)
{
    if (!check_device(cfg->doc, node, err))
        return false;
    const cJSON *launcher = json_get(node, "launcher"), *limit = json_get(node, "memory_limit");
    config_device *dev = &cfg->devices[cfg->device_count++];
    *dev = (config_device){
        .id = json_string(node, "id"),
        .kind = json_string(node, "kind"),
        .uuid = json_string(node, "uuid"),
        .model = json_string(node, "model"),
        .launcher = alloc_zeroed((size_t)cJSON_GetArraySize(launcher) + 1, sizeof(char *)),
        .node = node,
    };
    size_t count = 0;
    for (const cJSON *word = launcher ? launcher->child : NULL; word; word = word->next)
        dev->launcher[count++] = word->valuestring;
    if (limit && !jsonc_size(cfg->doc, limit, &dev->memory_limit_bytes, err))
        return false;
    if (limit && dev->memory_limit_bytes == 0)
        return jsonc_error(cfg->doc, limit, err, "must be above zero; leave it out for no limit");
    for (const config_device *other = cfg->devices; other < dev; other++) {
        if (text_equal(other->id, dev->id))
            return jsonc_error(cfg->doc, json_get(node, "id"), err, "\"%s\" is used twice",
                               dev->id);
        if (dev->uuid && text_equal(other->uuid, dev->uuid))
            return jsonc_error(cfg->doc, json_get(node, "uuid"), err,
                               "this GPU is already the device \"%s\"", other->id);
    }
    return read_sharing(cfg->doc, dev, err) &&
           config_remote_device_read(&dev->remote_device, cfg->doc, node, err);
}

static bool read_schedule(config *cfg, const cJSON *node, kb_error *err)
{
    if (!jsonc_check_object(cfg->doc, node, schedule_fields, err))
        return false;
    if (!cron_parse(json_string(node, "cron"), &(cron_spec){0}, err))
        return jsonc_locate(cfg->doc, json_get(node, "cron"), err);
    if (!cron_parse_zone(json_string(node, "time_zone"), &(cron_zone){0}, err))
        return jsonc_locate(cfg->doc, json_get(node, "time_zone"), err);
    if (!config_project_find(&cfg->projects, json_string(node, "project"), err))
        return jsonc_locate(cfg->doc, json_get(node, "project"), err);
    config_schedule *schedule = &cfg->schedules[cfg->schedule_count++];
    *schedule = (config_schedule){
        .suite = json_string(node, "suite"),
        .cron = json_string(node, "cron"),
        .time_zone = json_string(node, "time_zone"),
        .request = json_copy(node),
        .node = node,
    };
    cJSON_DeleteItemFromObjectCaseSensitive(schedule->request, "cron");
    cJSON_DeleteItemFromObjectCaseSensitive(schedule->request, "time_zone");
    return true;
}

static bool read_aliases(config *cfg, const cJSON *root, kb_error *err)
{
    const cJSON *alias;
    cfg->device_aliases = json_get(root, "device_aliases");
    cJSON_ArrayForEach (alias, cfg->device_aliases) {
        if (!jsonc_check_type(cfg->doc, alias, JSONC_STRING, err))
            return false;
        if (!*alias->valuestring || json_get(cfg->device_aliases, alias->valuestring))
            return jsonc_error(cfg->doc, alias, err, "must be a model that is not itself an alias");
    }
    return true;
}

static bool read_age(const jsonc *doc, const cJSON *node, int64_t *age_ms, kb_error *err)
{
    if (node && !quantity_parse_duration(node->valuestring, age_ms, err))
        return jsonc_locate(doc, node, err);
    return !node || *age_ms > 0 ||
           jsonc_error(doc, node, err, "must be above zero; leave it out to keep them for ever");
}

bool config_check_reads(const char *text, kb_error *err)
{
    return !text || text_equal(text, "public") || text_equal(text, "private") ||
           error_set(err, ERROR_INVALID, "must be public or private, got \"%s\"", text);
}

static bool check_nothing_runs(const config *cfg, const cJSON *schedules, kb_error *err)
{
    const cJSON *found = cJSON_GetArraySize(schedules) > 0 ? schedules : NULL;
    for (size_t i = 0; !found && i < cfg->projects.count; i++) {
        const config_project *project = &cfg->projects.items[i];
        found = project->follow_count > 0 ? json_get(project->node, "follow")
                                          : json_get(project->node, "github");
    }
    return !found || jsonc_error(cfg->doc, found, err, "needs a device, and `devices` lists none");
}

static bool read_all(config *cfg, const cJSON *root, kb_error *err)
{
    if (!jsonc_check_object(cfg->doc, root, config_fields, err) || !read_aliases(cfg, root, err) ||
        !read_age(cfg->doc, json_get(root, "keep_logs"), &cfg->keep_logs_ms, err) ||
        !read_age(cfg->doc, json_get(root, "keep_distributions"), &cfg->keep_distributions_ms,
                  err) ||
        !read_age(cfg->doc, json_get(root, "keep_code"), &cfg->keep_code_ms, err) ||
        !config_projects_read(&cfg->projects, cfg->doc, json_get(root, "projects"), err))
        return false;
    cfg->public_url = json_string(root, "public_url");
    cfg->notifications = json_get(root, "notifications");
    if (!config_check_url(cfg->doc, json_get(root, "public_url"), err) ||
        !config_check_notifications(cfg->doc, cfg->notifications, err))
        return false;
    const cJSON *listen = json_get(root, "listen"), *devices = json_get(root, "devices"),
                *schedules = json_get(root, "schedules");
    if (listen && !config_parse_listen(listen->valuestring, &(listen_address){0}, err))
        return jsonc_locate(cfg->doc, listen, err);
    if (listen)
        cfg->listen = listen->valuestring;
    cfg->reads = json_string(root, "reads");
    if (!config_check_reads(cfg->reads, err))
        return jsonc_locate(cfg->doc, json_get(root, "reads"), err);
    const cJSON *busy_wait = json_get(root, "busy_wait");
    if (busy_wait && !quantity_parse_duration(busy_wait->valuestring, &cfg->busy_wait_ms, err))
        return jsonc_locate(cfg->doc, busy_wait, err);

    const int device_count = cJSON_GetArraySize(devices);
    if (device_count > MAX_DEVICES)
        return jsonc_error(cfg->doc, devices, err, "the limit is %d devices", MAX_DEVICES);
    cfg->only_keeps_results = devices && device_count == 0;
    if (cfg->only_keeps_results && !check_nothing_runs(cfg, schedules, err))
        return false;
    cfg->devices = alloc_zeroed((size_t)device_count + 1, sizeof *cfg->devices);
    for (const cJSON *node = devices ? devices->child : NULL; node; node = node->next) {
        if (!read_device(cfg, node, err))
            return false;
    }

    const int schedule_count = cJSON_GetArraySize(schedules);
    if (schedule_count > MAX_SCHEDULES)
        return jsonc_error(cfg->doc, schedules, err, "the limit is %d schedules", MAX_SCHEDULES);
    cfg->schedules = alloc_zeroed((size_t)schedule_count + 1, sizeof *cfg->schedules);
    for (const cJSON *node = schedules ? schedules->child : NULL; node; node = node->next) {
        if (!read_schedule(cfg, node, err))
            return false;
    }
    return true;
}

config *config_from_jsonc(jsonc *doc, kb_error *err)
{
    config *cfg = alloc_zeroed(1, sizeof *cfg);
    *cfg =
        (config){.doc = doc, .listen = CONFIG_DEFAULT_LISTEN, .busy_wait_ms = DEFAULT_BUSY_WAIT_MS};
    if (read_all(cfg, jsonc_root(doc), err))
        return cfg;
    config_free(cfg);
    return NULL;
}

config *config_read(const char *path, kb_error *err)
{
    jsonc *doc = path ? jsonc_read(path, err) : jsonc_parse("defaults", "{}", 2, err);
    config *cfg = doc ? config_from_jsonc(doc, err) : NULL;
    if (cfg && path)
        cfg->path = realpath(path, NULL);
    return cfg;
}

void config_free(config *cfg)
{
    if (!cfg)
        return;
    for (size_t i = 0; i < cfg->device_count; i++) {
        free((void *)cfg->devices[i].launcher);
        config_remote_device_free(&cfg->devices[i].remote_device);
    }
    for (size_t i = 0; i < cfg->schedule_count; i++)
        cJSON_Delete(cfg->schedules[i].request);
    config_projects_free(&cfg->projects);
    free(cfg->path);
    free(cfg->devices);
    free(cfg->schedules);
    jsonc_free(cfg->doc);
    free(cfg);
}
