/* config.h: the configuration file (docs/reference/configuration.md), checked. It never changes, so
 * threads may share it. All that it points to ends with it. config_free() accepts NULL. */
#pragma once

#include "config/projects.h"
#include "config/remote_device.h"
#include "util/hours.h"
#include "util/jsonc.h"

#define CONFIG_DEFAULT_LISTEN "127.0.0.1:8470"

typedef struct {
    const char *id, *kind;      /* kind is "host" or "cuda" */
    const char *uuid, *model;   /* NULL where not given */
    int64_t memory_limit_bytes; /* 0 for none */
    const char **launcher;      /* ends with NULL, and may be empty */
    config_remote_device remote_device;
    weekly_hours allowed_hours;
    int resident_processes; /* that are always on the GPU, and are not somebody using it */
    const cJSON *node;      /* for jsonc_error() */
} config_device;

typedef struct {
    const char *suite, *cron;
    const char *time_zone; /* NULL where not given */
    cJSON *request;        /* the body of its POST runs: all but `cron` and `time_zone` */
    const cJSON *node;     /* the raw object, for jsonc_error() */
} config_schedule;

typedef struct {
    jsonc *doc;
    char *path;             /* absolute; NULL where there is no file */
    const char *listen;     /* never NULL */
    const char *reads;      /* "public" or "private"; or NULL */
    config_device *devices; /* none means all that are found, unless `only_keeps_results` */
    size_t device_count;
    bool only_keeps_results; /* "devices": [] */
    int64_t busy_wait_ms;    /* how long a job waits for a GPU that somebody else is using */
    int64_t keep_logs_ms, keep_distributions_ms, keep_code_ms; /* 0 for ever */
    config_schedule *schedules;
    size_t schedule_count;
    const cJSON *device_aliases; /* from each other name to its model; or NULL */
    config_projects projects;
    const char *public_url;     /* where people reach the dashboard; or NULL */
    const cJSON *notifications; /* checked; or NULL */
} config;

config *config_read(const char *path, kb_error *err); /* a NULL path gives the defaults */
config *config_from_jsonc(jsonc *doc, kb_error *err); /* takes `doc`, even on failure */
void config_free(config *cfg);

bool config_check_reads(const char *text, kb_error *err); /* accepts NULL */

/* "HOST:PORT" or "[IPV6]:PORT". The host, without brackets, is not resolved. */
typedef struct {
    char host[256];
    int port;
} listen_address;
bool config_parse_listen(const char *text, listen_address *address, kb_error *err);
